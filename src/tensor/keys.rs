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

/// Spreads a hash evenly over `0..count`, or over at most 2^32 of it: vectors have no wider product.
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

    #[inline(always)]
    fn tags(&self) -> Tags {
        Tags(u64::from_le_bytes(self.tags))
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.tags[Self::CELLS - 1] != 0
    }
}

/// A bucket's tags in one word, which is searched with no branch.
#[derive(Clone, Copy)]
struct Tags(u64);

impl Tags {
    /// The top bit of the byte of each cell with this tag.
    #[inline(always)]
    fn cells_with(self, tag: u8) -> u64 {
        const ONES: u64 = (u64::MAX / 0xff) >> (8 * (8 - Bucket::CELLS));
        const LOW_BITS: u64 = ONES * 0x7f;
        let differences = self.0 ^ (ONES * u64::from(tag));
        !(((differences & LOW_BITS) + LOW_BITS) | differences) & (ONES << 7)
    }

    /// The first cell with this tag, or else the last cell.
    #[inline(always)]
    fn first_with(self, tag: u8) -> usize {
        (self.cells_with(tag) | 1 << (8 * Bucket::CELLS - 1)).trailing_zeros() as usize / 8
    }
}

/// Keys that are looked up together. Loops of a fixed length, each with one job, are the fastest, so
/// the last stretch is filled up with old keys.
#[derive(Clone, Copy, Zeroable)]
struct Stretch {
    keys: [i64; STRETCH],
    slots: [i64; STRETCH],
    homes: [u32; STRETCH],
    tags: [u8; STRETCH],
    /// A bit for each key whose slot is still to be found.
    unsettled: u64,
}

/// Copies as much as both have room for, which is at most a stretch, and returns how much.
#[inline(always)]
fn copy_stretch(from: &[i64], to: &mut [i64]) -> usize {
    let count = from.len().min(to.len());
    match (from.first_chunk::<STRETCH>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) => *to = *from,
        _ => to[..count].copy_from_slice(&from[..count]),
    }
    count
}

/// The positions of the ones, from the lowest.
#[inline(always)]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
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
    /// A key, and a quarter of a bucket. So a third of the cells stay empty, and probes are short.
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
            for bit in ones(bucket.tags().cells_with(tag)) {
                if self.key(bucket.slots[bit / 8] as usize) == key {
                    return bucket.slots[bit / 8].into();
                }
            }
            if !bucket.is_full() {
                break bucket.tags().first_with(0);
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
        if self.keys.len() == 0 {
            return slots.fill(NO_SLOT);
        }
        let mut stretches = [Stretch::zeroed(); 4];
        let [mut hashed, mut guessed, mut checked, mut probed] = stretches.each_mut();
        let count = keys.len().div_ceil(STRETCH);
        let mut results = slots[..keys.len()].chunks_mut(STRETCH);
        for turn in 0..count + 3 {
            if turn < count {
                self.hash(hashed, &keys[turn * STRETCH..]);
            }
            if turn == 0 {
                for home in hashed.homes.iter().take(keys.len()) {
                    self.prefetch(*home as usize);
                }
            }
            if (1..count + 1).contains(&turn) {
                self.guess(guessed, &hashed.homes);
            }
            if (2..count + 2).contains(&turn) {
                self.check(checked);
            }
            if turn >= 3
                && let Some(slots) = results.next()
            {
                for at in ones(probed.unsettled) {
                    let (key, home) = (probed.keys[at], probed.homes[at] as usize);
                    probed.slots[at] = self.slot(key, home, probed.tags[at], || is_admitted(key));
                }
                copy_stretch(&probed.slots, slots);
            }
            (hashed, guessed, checked, probed) = (probed, hashed, guessed, checked);
        }
    }

    /// Starts a stretch with the first of `keys`.
    #[inline(always)]
    fn hash(self, stretch: &mut Stretch, keys: &[i64]) {
        // Keys often come from another core.
        Span::read_only(keys).prefetch(8 * STRETCH, STRETCH);
        let count = copy_stretch(keys, &mut stretch.keys);
        stretch.unsettled = u64::MAX >> (STRETCH - count);
        for at in 0..STRETCH {
            let (home, tag) = self.home(stretch.keys[at]);
            (stretch.homes[at], stretch.tags[at]) = (home as u32, tag);
        }
    }

    /// Most keys are the first at home with their tag. Asking for the `later` buckets between the
    /// reads is faster than asking for them all at once.
    #[inline(always)]
    fn guess(self, stretch: &mut Stretch, later: &[u32; STRETCH]) {
        const WORDS: usize = size_of::<Bucket>() / 4;
        let (mut tags, mut cells) = ([Tags(0); STRETCH], [0; STRETCH]);
        for at in 0..STRETCH {
            self.prefetch(later[at] as usize);
            tags[at] = self.bucket(stretch.homes[at] as usize).tags();
        }
        for at in 0..STRETCH {
            let first = WORDS * stretch.homes[at] as usize + WORDS - Bucket::CELLS;
            cells[at] = first + tags[at].first_with(stretch.tags[at]);
        }
        let words: &[u32] = bytemuck::cast_slice(self.buckets.as_slice());
        for (slot, cell) in stretch.slots.iter_mut().zip(cells) {
            *slot = words[cell].into();
            prefetch(self.keys.as_ptr().wrapping_add(*slot as usize));
        }
    }

    /// Which guesses are wrong is unpredictable, so they are only listed here.
    #[inline(always)]
    fn check(self, stretch: &mut Stretch) {
        let (keys, taken) = (self.keys.as_slice(), self.taken() as i64);
        let (mut found, mut wrong) = ([0; STRETCH], 0);
        for (found, slot) in found.iter_mut().zip(&stretch.slots) {
            *found = keys[*slot as usize];
        }
        for (at, found) in found.iter().enumerate() {
            wrong |= u64::from((*found != stretch.keys[at]) | (stretch.slots[at] >= taken)) << at;
        }
        stretch.unsettled &= wrong;
        for home in ones(stretch.unsettled).map(|at| stretch.homes[at] as usize) {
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
