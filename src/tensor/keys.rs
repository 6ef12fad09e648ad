//! The index of a keyed table, which gives keys their slots in order of arrival.
//!
//! It lives in one run of words: the slots in use, the slots taken so far in this step, each slot's
//! key, and then a hash table with linear probing. A cell there is a key and one more than its slot.
//! A probe starts at the start of a cache line, so most keys are found by comparing one line whole.

use super::random::mix;
use crate::device::{Span, prefetch};

pub(crate) const HEADER_WORDS: usize = 2;
pub(crate) const USED: usize = 0;
pub(crate) const TAKEN: usize = 1;

/// What a key that has no row is looked up as.
pub(crate) const NO_SLOT: i64 = -1;

/// The words in a cache line.
const LINE: usize = 8;

/// Spreads a hash evenly over `0..count`.
#[inline(always)]
fn scaled(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

#[derive(Clone, Copy)]
pub(crate) struct KeyIndex<'a> {
    header: Span<'a, i64>,
    keys: Span<'a, i64>,
    cells: Span<'a, i64>,
}

impl<'a> KeyIndex<'a> {
    /// A third of the cells stay empty, so that probes are short and always end.
    pub(crate) fn words(capacity: usize) -> usize {
        capacity.saturating_mul(4).saturating_add(3 * LINE)
    }

    /// Zeroed words are an empty index.
    pub(crate) fn new(words: Span<'a, i64>) -> Self {
        let capacity = (words.len() - Self::words(0)) / 4;
        let cells = words.skip((HEADER_WORDS + capacity).next_multiple_of(LINE));
        Self {
            header: words.part(0, HEADER_WORDS),
            keys: words.part(HEADER_WORDS, capacity),
            cells: cells.part(0, cells.len() / LINE * LINE),
        }
    }

    pub(crate) fn used(self) -> usize {
        self.header.get(USED) as usize
    }

    pub(crate) fn taken(self) -> usize {
        self.header.get(TAKEN) as usize
    }

    /// Where the probe for `key` starts.
    #[inline(always)]
    fn home(self, key: i64) -> usize {
        LINE * scaled(mix(key as u64), self.cells.len() / LINE)
    }

    /// Asks for the lines that a probe is likely to reach.
    #[inline(always)]
    fn prefetch(self, home: usize) {
        prefetch(self.cells.as_ptr().wrapping_add(home));
        prefetch(self.cells.as_ptr().wrapping_add(home + LINE));
    }

    /// The slot of `key`, if its cell is in the first line of its probe. This never branches.
    #[inline(always)]
    fn slot_at_home(self, key: i64, home: usize) -> i64 {
        let cells = self.cells.part(home, LINE).as_slice().as_chunks().0;
        let matching = |[held, slot]: &[i64; 2]| slot & -i64::from(*held == key);
        cells.iter().map(matching).sum::<i64>() + NO_SLOT
    }

    /// The cell that holds `key`, or else the empty one that would.
    #[inline(always)]
    fn cell(self, key: i64, mut home: usize) -> Span<'a, i64> {
        loop {
            let cells = self.cells.part(home, LINE).as_slice().as_chunks().0;
            let ends = |[held, slot]: &[i64; 2]| u32::from((*slot == 0) | (*held == key));
            let ends = cells
                .iter()
                .rev()
                .fold(0, |mask, cell| mask << 1 | ends(cell));
            if ends != 0 {
                return self
                    .cells
                    .part(home + 2 * ends.trailing_zeros() as usize, 2);
            }
            home = self.next(home + LINE - 2);
        }
    }

    #[inline(always)]
    fn next(self, at: usize) -> usize {
        if at + 2 == self.cells.len() {
            0
        } else {
            at + 2
        }
    }

    #[inline(always)]
    pub(crate) fn key(self, slot: usize) -> i64 {
        self.keys.get(slot)
    }

    /// The key's slot. A key that has none takes the next free one, if it `is_admitted`.
    #[inline(always)]
    fn slot(self, key: i64, home: usize, is_admitted: impl FnOnce() -> bool) -> i64 {
        let cell = self.cell(key, home);
        if cell.get(1) == 0 && self.taken() < self.keys.len() && is_admitted() {
            let slot = self.taken();
            self.keys.set(slot, key);
            self.header.set(TAKEN, slot as i64 + 1);
            cell.set(0, key);
            cell.set(1, slot as i64 + 1);
        }
        cell.get(1) + NO_SLOT
    }

    /// Tells `found` the slot at each position of `keys`, perhaps after first telling it [`NO_SLOT`].
    /// Keys that have none take the next free ones in order, if they are admitted.
    #[inline(always)]
    pub(crate) fn find_all(
        self,
        keys: &[i64],
        padding: Option<i64>,
        is_admitted: impl Fn(i64) -> bool,
        mut found: impl FnMut(usize, i64),
    ) {
        // One stretch is fetched while the one before it is read, so that cache misses overlap.
        const STRETCH: usize = 64;
        let (mut homes, mut later, mut missed) = ([0; STRETCH], [0; STRETCH], [0; STRETCH]);
        for (home, key) in homes.iter_mut().zip(keys) {
            *home = self.home(*key);
            self.prefetch(*home);
        }
        for (stretch, first) in keys.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
            for (home, key) in later.iter_mut().zip(&keys[first + stretch.len()..]) {
                *home = self.home(*key);
            }
            // Which keys are new is unpredictable, so they are only listed here.
            let mut misses = 0;
            for (at, &key) in stretch.iter().enumerate() {
                self.prefetch(later[at]);
                let is_padding = Some(key) == padding;
                let slot = self.slot_at_home(key, homes[at]);
                found(first + at, if is_padding { NO_SLOT } else { slot });
                missed[misses % STRETCH] = at;
                misses += usize::from((slot == NO_SLOT) & !is_padding);
            }
            for &at in &missed[..misses] {
                let key = stretch[at];
                found(first + at, self.slot(key, homes[at], || is_admitted(key)));
            }
            homes = later;
        }
    }

    pub(crate) fn keep_taken(self) {
        self.header.set(USED, self.header.get(TAKEN));
    }

    /// Frees the slots from `count` on. No older key's probe crosses their cells. Their own probes
    /// pass over holes, since a GPU inserts a step's keys in any order.
    pub(crate) fn truncate(self, count: usize) {
        for slot in count..self.taken() {
            let mut at = self.home(self.key(slot));
            while self.cells.get(at + 1) + NO_SLOT != slot as i64 {
                at = self.next(at);
            }
            self.cells.set(at + 1, 0);
        }
        self.header.into_mut_slice().fill(count as i64);
    }
}

/// Counts keys that have no row. A key has four counters, and is as frequent as the least of them.
#[derive(Clone, Copy)]
pub(crate) struct Sightings<'a>(pub Span<'a, u8>);

impl<'a> Sightings<'a> {
    /// A key's counters share a cache line.
    const LINE: usize = 64;

    pub(crate) fn bytes(capacity: usize) -> usize {
        capacity.div_ceil(4).max(64).saturating_mul(Self::LINE)
    }

    #[inline(always)]
    fn counters(self, key: i64) -> [usize; 4] {
        let hash = mix(!key as u64);
        let line = Self::LINE * scaled(hash, self.0.len() / Self::LINE);
        [0, 1, 2, 3].map(|quarter| line + 16 * quarter + (hash >> (4 * quarter)) as usize % 16)
    }

    #[inline(always)]
    pub(crate) fn count(self, key: i64) -> u8 {
        self.counters(key)
            .into_iter()
            .fold(u8::MAX, |least, at| least.min(self.0.get(at)))
    }

    /// Raises only the counters that would otherwise be too low.
    pub(crate) fn add(self, key: i64) {
        let count = self.count(key).saturating_add(1);
        for at in self.counters(key) {
            self.0.set(at, self.0.get(at).max(count));
        }
    }
}
