//! A worker's planned working memory, which a tile carves up in place of allocating.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use bytemuck::Pod;

use crate::device::{ALIGNMENT, Span};

/// Numbers and other values come from two separate regions, so
/// that a value's padding is never read as a number.
pub(crate) struct Scratch<'a> {
    numbers: &'a mut [u8],
    values: &'a mut [MaybeUninit<u128>],
}

/// How much of each region a tile takes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ScratchSize {
    pub number_bytes: usize,
    pub value_words: usize,
}

impl ScratchSize {
    pub(crate) fn numbers<T>(count: usize) -> Self {
        Self {
            number_bytes: (count * size_of::<T>()).next_multiple_of(ALIGNMENT),
            value_words: 0,
        }
    }

    pub(crate) fn values<T>(count: usize) -> Self {
        Self {
            number_bytes: 0,
            value_words: (count * size_of::<T>()).div_ceil(size_of::<u128>()),
        }
    }

    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            number_bytes: self.number_bytes.max(other.number_bytes),
            value_words: self.value_words.max(other.value_words),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.number_bytes + self.value_words * size_of::<u128>()
    }
}

impl std::ops::Add for ScratchSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            number_bytes: self.number_bytes + other.number_bytes,
            value_words: self.value_words + other.value_words,
        }
    }
}

impl<'a> Scratch<'a> {
    pub(crate) fn new(numbers: &'a mut [u8], values: &'a mut [MaybeUninit<u128>]) -> Self {
        Self { numbers, values }
    }

    /// What is left, to be carved up for a while.
    pub(super) fn reborrow(&mut self) -> Scratch<'_> {
        Scratch::new(self.numbers, self.values)
    }

    /// Aligned numbers, left over from earlier tiles.
    #[inline]
    pub(super) fn numbers<T: Pod>(&mut self, count: usize) -> Span<'a, T> {
        let bytes = ScratchSize::numbers::<T>(count).number_bytes;
        let taken = self
            .numbers
            .split_off_mut(..bytes)
            .expect("scratch is planned");
        Span::writable(&mut bytemuck::cast_slice_mut(taken)[..count])
    }

    /// A list whose entries are made by `value`.
    #[inline(always)]
    pub(super) fn values<T: Copy>(
        &mut self,
        count: usize,
        mut value: impl FnMut(usize) -> T,
    ) -> &'a mut [T] {
        const { assert!(align_of::<T>() <= align_of::<u128>()) };
        let words = ScratchSize::values::<T>(count).value_words;
        let taken = self
            .values
            .split_off_mut(..words)
            .expect("scratch is planned");
        let start = taken.as_mut_ptr().cast::<T>();
        // SAFETY: `taken` is ours alone, aligned and large enough, and each entry is written first.
        unsafe {
            for index in 0..count {
                start.add(index).write(value(index));
            }
            std::slice::from_raw_parts_mut(start, count)
        }
    }
}
