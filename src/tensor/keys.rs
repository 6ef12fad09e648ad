//! The index of a keyed table, which gives keys their slots in order of arrival.
//!
//! It lives in one run of words: the slots in use, the slots taken so far in this step, each slot's
//! key, and then a hash table of buckets. A key goes to the first bucket with room, from its home on.
//! A bucket holds only a byte of the key's hash beside its slot, so the slot's key has the last word.

use bytemuck::{Pod, Zeroable};

use super::random::mix;
use crate::device::{Span, prefetch};

pub(crate) const HEADER_WORDS: usize = 2;
pub(crate) const USED: usize = 0;
pub(crate) const TAKEN: usize = 1;

/// What a key that has no row is looked up as.
pub(crate) const NO_SLOT: i64 = -1;

/// A bucket holds a slot in 32 bits.
pub(crate) const MAX_CAPACITY: usize = u32::MAX as usize;

/// The words in a cache line.
const LINE: usize = 8;

/// The keys whose memory is on its way at once.
const STRETCH: usize = 64;

/// Spreads a hash evenly over `0..count`, or its first 2^32. Vectors have no wider product.
#[inline(always)]
fn scaled(hash: u64, count: usize) -> usize {
    (((hash >> 32) * (count as u64).min(u32::MAX.into())) >> 32) as usize
}

/// Half a cache line. Its cells fill from the first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    /// Zero for an empty cell, and for the last two, which have no slot.
    tags: [u8; 8],
    slots: [u32; Bucket::CELLS],
}

impl Bucket {
    const CELLS: usize = 6;

    /// The top bit of the byte of each cell with this tag. This never branches.
    #[inline(always)]
    fn cells_with(&self, tag: u8) -> u64 {
        const ONES: u64 = u64::MAX / 0xff >> 8 * (8 - Bucket::CELLS);
        let differences = u64::from_le_bytes(self.tags) ^ (ONES * u64::from(tag));
        !(((differences & ONES * 0x7f) + ONES * 0x7f) | differences) & ONES << 7
    }

    /// The first cell with this tag, or else the last cell.
    #[inline(always)]
    fn first_with(&self, tag: u8) -> usize {
        (self.cells_with(tag) | 1 << (8 * Self::CELLS - 1)).trailing_zeros() as usize / 8
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.tags[Self::CELLS - 1] != 0
    }
}

/// Keys that are looked up together.
struct Stretch {
    homes: [u32; STRETCH],
    tags: [u8; STRETCH],
    /// A bit for each key whose slot was guessed wrongly.
    missed: u64,
}

impl Stretch {
    const EMPTY: Self = Self {
        homes: [0; STRETCH],
        tags: [0; STRETCH],
        missed: 0,
    };
}

/// The positions of the ones, from the lowest.
#[inline(always)]
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        at
    })
}

#[derive(Clone, Copy)]
pub(crate) struct KeyIndex<'a> {
    header: Span<'a, i64>,
    keys: Span<'a, i64>,
    buckets: Span<'a, Bucket>,
}

impl<'a> KeyIndex<'a> {
    /// A third of the cells stay empty, so that probes are short and always end.
    pub(crate) const BYTES_PER_KEY: usize = 16;

    pub(crate) fn words(capacity: usize) -> usize {
        capacity
            .saturating_mul(Self::BYTES_PER_KEY / 8)
            .saturating_add(3 * LINE)
    }

    fn capacity(words: usize) -> usize {
        (words - Self::words(0)) / (Self::BYTES_PER_KEY / 8)
    }

    /// The word at which the buckets start, in an index of so many.
    pub(crate) fn first_bucket(words: usize) -> usize {
        (HEADER_WORDS + Self::capacity(words)).next_multiple_of(LINE)
    }

    /// Zeroed words are an empty index.
    pub(crate) fn new(bytes: Span<'a, u8>) -> Self {
        let words = bytes.cast::<i64>();
        Self {
            header: words.part(0, HEADER_WORDS),
            keys: words.part(HEADER_WORDS, Self::capacity(words.len())),
            buckets: bytes.skip(8 * Self::first_bucket(words.len())).cast(),
        }
    }

    pub(crate) fn used(self) -> usize {
        self.header.get(USED) as usize
    }

    #[inline(always)]
    pub(crate) fn taken(self) -> usize {
        self.header.get(TAKEN) as usize
    }

    #[inline(always)]
    pub(crate) fn key(self, slot: usize) -> i64 {
        self.keys.get(slot)
    }

    /// The bucket at which the probe for `key` starts, and its tag.
    #[inline(always)]
    fn home(self, key: i64) -> (usize, u8) {
        let hash = mix(key as u64);
        (scaled(hash, self.buckets.len()), (hash as u8).max(1))
    }

    #[inline(always)]
    fn bucket(self, at: usize) -> &'a Bucket {
        &self.buckets.as_slice()[at]
    }

    #[inline(always)]
    fn next(self, at: usize) -> usize {
        if at + 1 == self.buckets.len() {
            0
        } else {
            at + 1
        }
    }

    #[inline(always)]
    fn prefetch(self, at: usize) {
        prefetch(self.buckets.as_ptr().wrapping_add(at));
    }

    /// The key's slot. A key that has none takes the next free one, if it `is_admitted`.
    #[inline(always)]
    fn slot(self, key: i64, mut at: usize, tag: u8, is_admitted: impl FnOnce() -> bool) -> i64 {
        let free = loop {
            let bucket = self.bucket(at);
            for bit in ones(bucket.cells_with(tag)) {
                if self.key(bucket.slots[bit / 8] as usize) == key {
                    return bucket.slots[bit / 8].into();
                }
            }
            if !bucket.is_full() {
                break bucket.first_with(0);
            }
            at = self.next(at);
        };
        let slot = self.taken();
        if slot == self.keys.len() || !is_admitted() {
            return NO_SLOT;
        }
        let bucket = &mut self.buckets.part(at, 1).into_mut_slice()[0];
        (bucket.tags[free], bucket.slots[free]) = (tag, slot as u32);
        self.keys.set(slot, key);
        self.header.set(TAKEN, slot as i64 + 1);
        slot as i64
    }

    /// Writes the slot of each of `keys`. Those that have none take the next free ones in order, if
    /// they are admitted.
    ///
    /// A stretch of keys is hashed, guessed, checked and then probed where a guess was wrong. Each
    /// stage comes a turn after its memory was asked for, so that all cache misses overlap.
    #[inline(always)]
    pub(crate) fn find_all(
        self,
        keys: &[i64],
        slots: &mut [i64],
        is_admitted: impl Fn(i64) -> bool,
    ) {
        let mut stretches = [Stretch::EMPTY; 4];
        let [mut hashed, mut guessed, mut checked, mut probed] = stretches.each_mut();
        for turn in 0..keys.len().div_ceil(STRETCH) + 3 {
            let [to_hash, to_guess, to_check, to_probe] = [0, 1, 2, 3].map(
                #[inline(always)]
                |age| {
                    let start = |turn: usize| (turn.saturating_sub(age) * STRETCH).min(keys.len());
                    start(turn)..start(turn + 1)
                },
            );
            for ((home, tag), key) in hashed
                .homes
                .iter_mut()
                .zip(&mut hashed.tags)
                .zip(&keys[to_hash])
            {
                let both = self.home(*key);
                (*home, *tag) = (both.0 as u32, both.1);
            }
            if turn == 0 {
                for home in hashed.homes.iter().take(keys.len()) {
                    self.prefetch(*home as usize);
                }
            }
            self.guess(guessed, &mut slots[to_guess], &hashed.homes);
            self.check(checked, &keys[to_check.clone()], &slots[to_check]);
            let (keys, slots) = (&keys[to_probe.clone()], &mut slots[to_probe]);
            for at in ones(probed.missed) {
                let (key, home) = (keys[at], probed.homes[at] as usize);
                slots[at] = self.slot(key, home, probed.tags[at], || is_admitted(key));
            }
            (hashed, guessed, checked, probed) = (probed, hashed, guessed, checked);
        }
    }

    /// Most keys are the first at home with their tag. Asking for the `later` buckets between the
    /// guesses is faster than asking for them all at once.
    #[inline(always)]
    fn guess(self, stretch: &Stretch, slots: &mut [i64], later: &[u32; STRETCH]) {
        let homes = stretch.homes.iter().zip(&stretch.tags);
        for ((slot, (home, tag)), later) in slots.iter_mut().zip(homes).zip(later) {
            self.prefetch(*later as usize);
            let bucket = self.bucket(*home as usize);
            *slot = bucket.slots[bucket.first_with(*tag)].into();
            prefetch(self.keys.as_ptr().wrapping_add(*slot as usize));
        }
    }

    /// Which guesses are wrong is unpredictable, so they are only listed here.
    #[inline(always)]
    fn check(self, stretch: &mut Stretch, keys: &[i64], slots: &[i64]) {
        let known = self.keys.part(0, self.taken()).as_slice();
        let is_wrong = |(key, slot): (&i64, &i64)| known.get(*slot as usize) != Some(key);
        stretch.missed = keys
            .iter()
            .zip(slots)
            .rfold(0, |later, both| later << 1 | u64::from(is_wrong(both)));
        for home in ones(stretch.missed).map(|at| stretch.homes[at] as usize) {
            self.prefetch(home + usize::from(self.bucket(home).is_full()));
        }
    }

    /// Gives slots to those of `keys` that have none.
    pub(crate) fn insert_all(self, keys: &[i64]) {
        let mut slots = [0; 64 * STRETCH];
        for keys in keys.chunks(slots.len()) {
            self.find_all(keys, &mut slots, |_| true);
        }
    }

    pub(crate) fn keep_taken(self) {
        self.header.set(USED, self.header.get(TAKEN));
    }

    /// Frees the slots from `count` on. No older key's probe crosses their cells. Their own probes
    /// pass over holes, since a GPU inserts a step's keys in any order.
    pub(crate) fn truncate(self, count: usize) {
        let buckets = self.buckets.into_mut_slice();
        for slot in count..self.taken() {
            let (mut at, tag) = self.home(self.key(slot));
            loop {
                let Bucket { tags, slots } = &mut buckets[at];
                let mut cells = tags.iter_mut().zip(*slots);
                if let Some((own, _)) = cells.find(|cell| (*cell.0, cell.1) == (tag, slot as u32)) {
                    *own = 0;
                    break;
                }
                at = self.next(at);
            }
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
