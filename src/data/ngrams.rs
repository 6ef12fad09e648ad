//! Cutting a text into hashed n-grams, or a list into hashed items.
//!
//! Saved models hold bucket numbers, so any change here needs a new format version.

use unicode_segmentation::UnicodeSegmentation;

use super::cell::normalize;
use super::{Kind, lists};

const BUCKET_BITS: u32 = 18;
pub(super) const BUCKETS: usize = 1 << BUCKET_BITS;

/// The n-grams of one text at a time, in buffers that are used again for the next.
#[derive(Default)]
pub(super) struct Ngrams {
    normal: String,
    letters: Vec<char>,
    /// A bucket for each word and each pair of neighbouring words, or for each item.
    pub words: Vec<u32>,
    /// A bucket for each run of three or four characters, with one space around every word.
    pub characters: Vec<u32>,
}

impl Ngrams {
    pub fn cut(&mut self, text: &str, kind: Kind) {
        normalize(text, false, &mut self.normal);
        self.words.clear();
        self.characters.clear();
        if kind == Kind::List {
            let items = lists::items(&self.normal);
            return self.words.extend(items.map(|item| bucket(hash_word(item))));
        }

        let mut previous = None;
        for word in self.normal.unicode_words() {
            let hash = hash_word(word);
            self.words.push(bucket(hash));
            self.words
                .extend(previous.map(|previous| bucket(mix(mix(2, previous), hash))));
            previous = Some(hash);
        }

        self.letters.clear();
        self.letters.push(' ');
        for token in self.normal.split_whitespace() {
            self.letters.extend(token.chars().chain([' ']));
        }
        for (start, three) in self.letters.windows(3).enumerate() {
            let hash = three.iter().fold(3, |hash, &c| mix(hash, c.into()));
            self.characters.push(bucket(hash));
            let fourth = self.letters.get(start + 3);
            self.characters
                .extend(fourth.map(|&c| bucket(mix(hash, c.into()))));
        }
    }
}

fn hash_word(word: &str) -> u64 {
    word.chars().fold(1, |hash, c| mix(hash, c.into()))
}

/// One round of a multiplicative hash. Unlike the standard hasher's, its values never change.
pub(super) fn mix(hash: u64, item: u64) -> u64 {
    (hash.rotate_left(26) ^ item).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn bucket(hash: u64) -> u32 {
    (hash >> (u64::BITS - BUCKET_BITS)) as u32
}
