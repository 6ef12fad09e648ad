//! Cells of up to eight bytes, each held in one word.
//!
//! Most cells of a log are a small integer or a short id. Their lengths are unpredictable, so a
//! loop over their bytes mostly waits on wrong guesses of where it ends. These tests have no loop
//! and no branch, so they run on vectors of cells. They only ever say that a cell needs none of the general rules.

use super::bins::Bins;
use super::encoder::{FIRST_BIN, FIRST_VALUE};
use super::vocabulary::{Keying, Vocabulary};
use crate::device::Span;
use crate::tensor::keys::{KeyIndex, NO_SLOT};

const ONES: u64 = u64::MAX / 0xff;
const TOPS: u64 = ONES << 7;

#[derive(Clone, Copy)]
pub(super) struct Short {
    /// The first byte is the lowest, and zeros follow the last.
    pub word: u64,
    /// The bits above the last byte.
    spare: u64,
}

/// The cells of one column, each as the eight bytes from its start and its length.
pub(super) struct Shorts {
    pub words: [u64; Self::CELLS],
    /// Zero for a cell whose bytes could not be read at once.
    pub lengths: [u64; Self::CELLS],
    pub count: usize,
}

/// One column of a matrix of examples.
pub(super) struct Output<'a, T> {
    values: &'a mut [T],
    width: usize,
}

impl<'a, T> Output<'a, T> {
    pub fn new(matrix: &'a mut [T], width: usize, column: usize) -> Self {
        let values = &mut matrix[column..];
        Self { values, width }
    }

    /// A row's values, from this column on.
    #[inline(always)]
    fn row<const N: usize>(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.width..row * self.width + N]
    }
}

impl Shorts {
    pub const CELLS: usize = 64;
    pub const NONE: Self = Self {
        words: [0; Self::CELLS],
        lengths: [0; Self::CELLS],
        count: 0,
    };

    /// Writes each cell's key. Returns a bit for each cell that needs the general rules instead.
    #[inline(always)]
    pub fn write_keys(&self, keying: &Keying, mut to: Output<i64>) -> u64 {
        let (keys, is_read) = self.read(
            #[inline(always)]
            |short| (keying.short_key(short), short.is_normal()),
        );
        for (at, key) in keys[..self.count].iter().enumerate() {
            to.row::<1>(at)[0] = *key as i64;
        }
        !is_read
    }

    /// The same for each cell's place in a vocabulary.
    #[inline(always)]
    pub fn write_values(&self, index: &ShortIndex, mut to: Output<u32>) -> u64 {
        let (words, mut is_read) = self.read(
            #[inline(always)]
            |short| (short.word, short.is_normal()),
        );
        let mut places = [NO_SLOT; Self::CELLS];
        if is_read != 0 {
            let (index, words) = (
                KeyIndex::new(Span::read_only(bytemuck::cast_slice(&index.0))),
                bytemuck::cast_slice(&words[..self.count]),
            );
            index.find_all(words, &mut places, |_| false);
        }
        for (at, &place) in places[..self.count].iter().enumerate() {
            to.row::<1>(at)[0] = FIRST_VALUE.wrapping_add(place as u32);
            is_read &= !(u64::from(place == NO_SLOT) << at);
        }
        !is_read
    }

    /// The same for each cell's bin and numbers.
    #[inline(always)]
    pub fn write_numbers(&self, bins: &Bins, ids: Output<u32>, numbers: Output<f32>) -> u64 {
        let (integers, is_read) = self.read(Short::integer);
        !write_integers(&integers[..self.count], is_read, bins, ids, numbers)
    }

    /// What `read` makes of each cell, and a bit for each that is ASCII, fits its word and suits `read`.
    #[inline(always)]
    fn read(&self, read: impl Fn(Short) -> (u64, bool)) -> ([u64; Self::CELLS], u64) {
        let (mut values, mut is_read) = ([0; Self::CELLS], 0);
        for (at, value) in values.iter_mut().enumerate() {
            let length = self.lengths[at];
            let spare = (length.wrapping_neg() % 8) * 8;
            let word = self.words[at] & u64::MAX >> spare;
            let is_usual;
            (*value, is_usual) = read(Short { word, spare });
            is_read |=
                u64::from(is_usual & (length.wrapping_sub(1) < 8) & (word & TOPS == 0)) << at;
        }
        (values, is_read)
    }
}

/// Returns `is_read`, less those that have no bin. As a function, it has the registers to itself.
#[inline(never)]
fn write_integers(
    integers: &[u64],
    mut is_read: u64,
    bins: &Bins,
    mut ids: Output<u32>,
    mut numbers: Output<f32>,
) -> u64 {
    for (at, integer) in integers.iter().enumerate() {
        if is_read >> at & 1 == 1
            && let Some((bin, pair)) = bins.encode_whole(*integer as u32)
        {
            ids.row::<1>(at)[0] = FIRST_BIN + bin;
            numbers.row::<2>(at).copy_from_slice(&pair);
        } else {
            is_read &= !(1 << at);
        }
    }
    is_read
}

/// Finds a vocabulary's short values by their words, many at a time, so that cache misses overlap.
#[derive(Clone, Debug)]
pub(super) struct ShortIndex(Vec<i64>);

impl ShortIndex {
    pub fn of(vocabulary: &Vocabulary) -> Self {
        // A value's slot is its place. So any other value takes one too, with a word that is not ASCII.
        let word = |(place, value): (i64, &str)| {
            let is_short =
                value.len() <= 8 && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
            let bytes = value.bytes().rev().filter(|_| is_short);
            bytes
                .map(i64::from)
                .reduce(|word, byte| word << 8 | byte)
                .unwrap_or(i64::MIN | place)
        };
        let words = Vec::from_iter(
            (0..)
                .zip(vocabulary.keys.iter().map(|(_, value)| value))
                .map(word),
        );
        let mut index = vec![0; KeyIndex::words(words.len())];
        KeyIndex::new(Span::writable(bytemuck::cast_slice_mut(&mut index))).insert_all(&words);
        Self(index)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl Short {
    #[inline(always)]
    pub fn fills_word(self) -> bool {
        self.spare == 0
    }

    /// Its value, and whether it is only digits.
    #[inline(always)]
    fn integer(self) -> (u64, bool) {
        // With the last digit in the top byte, neighbours join into 2, 4 and then 8 digits.
        let digits = (self.word & (ONES * 0xf)) << self.spare;
        let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        let value = (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff;
        (value, self.between(b'0', b'9') == self.all())
    }

    /// Whether it is surely a value in its normal spelling: small letters and digits that are
    /// neither a word for missing, such as `nan`, nor a number with zeros in front.
    #[inline(always)]
    fn is_normal(self) -> bool {
        let (letters, first) = (self.between(b'a', b'z'), self.word & 0xff);
        let may_be_missing = (first == u64::from(b'n')) & (letters == self.all());
        let is_padded = (first == u64::from(b'0')) & (letters == 0) & (self.word > first);
        (letters | self.between(b'0', b'9') == self.all()) & !may_be_missing & !is_padded
    }

    /// The top bit of each byte that lies from `low` to `high`.
    #[inline(always)]
    fn between(self, low: u8, high: u8) -> u64 {
        let at_least = |byte: u8| self.word.wrapping_add(ONES * u64::from(0x80 - byte));
        at_least(low) & !at_least(high + 1) & TOPS
    }

    #[inline(always)]
    fn all(self) -> u64 {
        TOPS >> self.spare
    }
}

/// Runs an `#[inline(always)]` closure with the processor's widest instructions.
#[inline(always)]
pub(super) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}
