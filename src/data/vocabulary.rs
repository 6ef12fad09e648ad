//! Numbering or hashing a category's values, so that spellings of one value share a number.

use string_interner::{DefaultStringInterner, Symbol};

use super::cell::{is_missing, normalize, whole_digits};
use super::column::Column;
use super::ngrams::mix;
use super::short::Short;

/// With more values than this that differ only in case, the case is no slip but part of the value.
pub(super) const MAX_CASE_SLIPS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Vocabulary {
    pub keys: DefaultStringInterner,
    pub keeps_case: bool,
}

impl Vocabulary {
    /// Numbers distinct `values` in order of first appearance, leaving out the missing ones.
    pub fn fit<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Self {
        let values = values.filter(|value| !is_missing(value));
        let folded = Self::new(values.clone(), false);
        if values.clone().count() - folded.len() <= MAX_CASE_SLIPS {
            return folded;
        }
        let cased = Self::new(values, true);
        if cased.len() - folded.len() > MAX_CASE_SLIPS {
            cased
        } else {
            folded
        }
    }

    /// The same values, numbered in the order of `values`.
    pub fn reordered<'a>(&self, values: impl Iterator<Item = &'a str>) -> Self {
        Self::new(values, self.keeps_case)
    }

    /// Numbers `values` in their order.
    pub fn new<'a>(values: impl Iterator<Item = &'a str>, keeps_case: bool) -> Self {
        let keys = DefaultStringInterner::new();
        let mut vocabulary = Self { keys, keeps_case };
        vocabulary.extend(values);
        vocabulary
    }

    /// Numbers those of `values` that are new.
    pub fn extend<'a>(&mut self, values: impl Iterator<Item = &'a str>) {
        let mut buffer = String::new();
        for value in values {
            self.keys
                .get_or_intern(spelling(value, self.keeps_case, &mut buffer));
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The number of `value`. `buffer` is scratch space that saves an allocation.
    pub fn find(&self, value: &str, buffer: &mut String) -> Option<u32> {
        let symbol = self.keys.get(spelling(value, self.keeps_case, buffer))?;
        Some(symbol.to_usize() as u32)
    }
}

/// Hashes a column's values. Saved models hold the hashes, so a change needs a new format version.
#[derive(Clone, Debug)]
pub(super) struct Keying {
    /// Sets one column's keys apart from another's.
    seed: u64,
    pub keeps_case: bool,
}

impl Keying {
    pub fn new(column: &str, keeps_case: bool) -> Self {
        let seed = hash(1, column);
        Self { seed, keeps_case }
    }

    pub fn fit(column: Column) -> Self {
        // A sample has too few pairs that differ only in case to go by, but in ids whose case
        // matters, capitals also follow small letters.
        let is_mixed = |value: &&str| {
            let mut pairs = value.as_bytes().windows(2);
            pairs.any(|pair| pair[1].is_ascii_uppercase() && pair[0].is_ascii_lowercase())
        };
        let mixed = column.values().filter(is_mixed).count();
        Self::new(column.name, 10 * mixed > column.values().count())
    }

    #[inline]
    pub fn key(&self, value: &str, buffer: &mut String) -> i64 {
        hash(self.seed, spelling(value, self.keeps_case, buffer)) as i64
    }

    /// The same key, for a value that is in its normal spelling.
    #[inline(always)]
    pub fn short_key(&self, value: Short) -> u64 {
        match value.fills_word() {
            true => mix(absorb(self.seed, value.word), 0),
            false => mix(self.seed, value.word),
        }
    }
}

#[inline]
fn hash(seed: u64, text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks();
    let last = rest
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte));
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    mix(words.fold(seed, absorb), last)
}

#[inline]
fn absorb(hash: u64, word: u64) -> u64 {
    let hash = mix(hash, word);
    mix(hash, hash >> 32)
}

/// The one spelling that stands for all of a value's.
#[inline]
fn spelling<'a>(mut value: &'a str, keeps_case: bool, buffer: &'a mut String) -> &'a str {
    let may_change = |byte: u8| !byte.is_ascii() | byte.is_ascii_uppercase();
    if value.bytes().any(may_change) {
        normalize(value, keeps_case, buffer);
        value = buffer;
    }
    whole_digits(value).unwrap_or(value)
}
