//! A slice that several workers can hold at once.
#![allow(unsafe_code)]

use std::marker::PhantomData;

/// Bounds-checked access to memory that may be aliased, as a tensor updated in place is, and that
/// other threads may be writing in other positions.
///
/// Bounds are checked here. The rest is the crate's invariant, which is why this type is private:
/// no element is written while another thread uses it (the executor's dependencies order tasks, and
/// a task's tiles write disjoint elements), a span made from a shared slice is only read, bytes
/// are read as `bool` only where they were written as `bool`, and a GPU's memory is only cut up and
/// given to its driver.
pub(crate) struct Span<'a, T> {
    start: *mut T,
    length: usize,
    memory: PhantomData<&'a [T]>,
}

// SAFETY: the invariant above rules out data races.
unsafe impl<T: Send + Sync> Send for Span<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Span<'_, T> {}

impl<T> Clone for Span<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<'_, T> {}

impl<'a, T: Copy> Span<'a, T> {
    #[inline(always)]
    fn from_parts(start: *mut T, length: usize) -> Self {
        Self {
            start,
            length,
            memory: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn writable(slice: &'a mut [T]) -> Self {
        Self::from_parts(slice.as_mut_ptr(), slice.len())
    }

    #[inline(always)]
    pub(crate) fn read_only(slice: &'a [T]) -> Self {
        Self::from_parts(slice.as_ptr().cast_mut(), slice.len())
    }

    /// # Safety
    ///
    /// The result must not be used after the memory's real borrow ends.
    pub(crate) unsafe fn unbound<'b>(self) -> Span<'b, T> {
        Span::from_parts(self.start, self.length)
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut T {
        self.start
    }

    #[inline(always)]
    pub(crate) fn part(self, start: usize, length: usize) -> Self {
        assert!(start <= self.length && length <= self.length - start);
        Self::from_parts(self.start.wrapping_add(start), length)
    }

    #[inline(always)]
    pub(crate) fn try_part(self, start: usize, length: usize) -> Option<Self> {
        let fits = start.checked_add(length)? <= self.length;
        fits.then(|| Self::from_parts(self.start.wrapping_add(start), length))
    }

    /// All from `start` on. An empty tensor's view may start past the end, which gives nothing.
    #[inline(always)]
    pub(crate) fn skip(self, start: usize) -> Self {
        let start = start.min(self.length);
        self.part(start, self.length - start)
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> T {
        // SAFETY: `part` checks the bounds.
        unsafe { self.part(index, 1).start.read() }
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, value: T) {
        // SAFETY: `part` checks the bounds.
        unsafe { self.part(index, 1).start.write(value) }
    }

    /// The two spans have one length, and may overlap.
    #[inline(always)]
    pub(crate) fn copy_from(self, source: Span<T>) {
        assert_eq!(self.length, source.length);
        // SAFETY: both spans hold `length` elements.
        unsafe { self.start.copy_from(source.start, self.length) }
    }

    /// For memory that nobody writes while the slice lives.
    #[inline(always)]
    pub(crate) fn as_slice(self) -> &'a [T] {
        // SAFETY: the type's invariant.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// For memory that nobody else uses while the slice lives.
    #[inline(always)]
    pub(crate) fn into_mut_slice(self) -> &'a mut [T] {
        // SAFETY: the type's invariant.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }

    /// Asks for the cache lines of these elements. It never faults, so any range will do.
    #[inline(always)]
    pub(crate) fn prefetch(self, start: usize, length: usize) {
        let first = self.start.wrapping_add(start).cast::<u8>().cast_const();
        if length == 1 {
            return prefetch(first);
        }
        let end = first.wrapping_add(length * size_of::<T>());
        let mut line = first.wrapping_sub(first.addr() % super::ALIGNMENT);
        while line < end {
            prefetch(line);
            line = line.wrapping_add(super::ALIGNMENT);
        }
    }
}

impl<T> std::fmt::Debug for Span<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} at {:?}", self.length, self.start)
    }
}

impl<'a> Span<'a, u8> {
    /// # Safety
    ///
    /// These bytes are allocated, in main memory or on a GPU, for as long as the span is used.
    pub(super) unsafe fn at_address(address: usize, length: usize) -> Self {
        Self::from_parts(address as *mut u8, length)
    }

    pub(crate) fn address(self) -> usize {
        self.start as usize
    }

    /// The same bytes, as whole elements of `T`.
    #[inline(always)]
    pub(crate) fn cast<T: bytemuck::NoUninit>(self) -> Span<'a, T> {
        assert!(self.start.cast::<T>().is_aligned());
        Span::from_parts(self.start.cast(), self.length / size_of::<T>())
    }
}

/// Asks for a cache line. The second-level cache can wait for more lines at once than the first.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and every x86-64 processor has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
