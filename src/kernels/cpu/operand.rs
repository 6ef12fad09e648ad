//! An argument or a result of a formula, as strips that the machine can use.
//!
//! Elements that are not contiguous are gathered into scratch first, so the machine sees only flat memory.

use std::ops::Range;

use pulp::Simd;

use super::machine::{Slot, block_length};
use super::runs;
use super::vector::Real;
use crate::device::Span;
use crate::kernels::{Frame, View};
use crate::tensor::walk::Walk;

/// About how many bytes of one tensor stay in a core's own cache, and in the one that cores share.
const OWN_CACHE: usize = 800 << 10;
const SHARED_CACHE: usize = 10 << 20;

#[derive(Clone, Copy)]
pub(super) struct Operand<'a, T> {
    elements: Span<'a, T>,
    walk: Walk<1>,
    staging: Span<'a, T>,
    /// For a short row that is repeated, such as a bias: its length. It is staged once for all strips.
    period: Option<usize>,
}

impl<'a, T: Real> Operand<'a, T> {
    /// The scratch for strips of this length. One may start at any position in a row that is repeated.
    pub(super) const fn staged(strip: usize) -> usize {
        2 * strip
    }

    /// All of `view`, or only these `columns` of it.
    pub(super) fn new(
        frame: &Frame<'a>,
        view: &View,
        columns: Option<&Range<usize>>,
        staging: Span<'a, T>,
    ) -> Self {
        let elements = frame.elements_within(view, columns).bytes.cast();
        let axes = (0..view.shape.len()).map(|axis| {
            let size = frame.size_within(view, columns, axis);
            (size, [frame.size(view.strides[axis])])
        });
        let walk = Walk::new(axes);
        Self {
            elements,
            walk,
            staging,
            period: walk
                .period()
                .filter(|length| Self::staged(*length) <= staging.len()),
        }
    }

    /// Comes before any read, of strips that are at most this long and may be `anywhere` in a row.
    #[inline(always)]
    pub(super) fn prepare<S: Simd>(&self, simd: S, strip: usize, anywhere: bool) {
        if let Some(period) = self.period {
            self.stage(simd, 0..strip + if anywhere { period } else { 0 });
        }
    }

    /// The strip where it lies, if it is contiguous, and its elements after its last whole block.
    #[inline(always)]
    fn direct<S: Simd>(&self, strip: &Range<usize>) -> Option<[Span<'a, T>; 2]> {
        let start = self
            .walk
            .offsets_in_one_run(strip)
            .filter(|_| self.walk.steps() == [1])?;
        let all = self.elements.part(start[0], strip.len());
        Some([
            all,
            all.skip(all.len() - all.len() % block_length::<T, S>()),
        ])
    }

    /// Its slot for all strips, if it [is uniform](Self::is_uniform).
    #[inline(always)]
    pub(super) fn uniform<S: Simd>(&self, simd: S) -> Slot<'a, T> {
        Slot::uniform(simd, self.elements.get(0), self.staging)
    }

    #[inline(always)]
    pub(super) fn is_uniform(&self) -> bool {
        self.walk.is_one_run() && self.walk.steps() == [0]
    }

    /// Whether it is made of runs, and too large for a cache of so many bytes.
    #[inline(always)]
    fn exceeds(&self, bytes: usize) -> bool {
        self.elements.len() * size_of::<T>() >= bytes && self.walk.steps() == [1]
    }

    /// A bit for each of `operands` that is large and contiguous.
    #[inline(always)]
    pub(super) fn streams(operands: &[Self]) -> u64 {
        let is_stream = |operand: &Self| operand.exceeds(SHARED_CACHE) && operand.walk.is_one_run();
        (0..64).zip(operands).fold(0, |bits, (bit, operand)| {
            bits | u64::from(is_stream(operand)) << bit
        })
    }

    /// The rows of a tile are too short for the processor to fetch them ahead.
    #[inline(always)]
    pub(super) fn prefetch(&self, strip: &Range<usize>) {
        if self.exceeds(OWN_CACHE) {
            for run in self.walk.runs(strip.clone()) {
                self.elements.prefetch(run.offsets[0], run.length);
            }
        }
    }

    /// The memory that the machine is to use, which holds the elements if they are `needed`.
    #[inline(always)]
    pub(super) fn read<S: Simd>(&self, simd: S, strip: &Range<usize>, needed: bool) -> Slot<'a, T> {
        if let Some(period) = self.period {
            return Slot::strip(self.staging.skip(strip.start % period));
        } else if let Some([all, tail]) = self.direct::<S>(strip) {
            if needed {
                runs::copy(simd, tail, self.staging.part(0, tail.len()));
            }
            return Slot::ragged(all, self.staging);
        } else if needed {
            self.stage(simd, strip.clone());
        }
        Slot::strip(self.staging)
    }

    #[inline(always)]
    fn stage<S: Simd>(&self, simd: S, range: Range<usize>) {
        let [step] = self.walk.steps();
        for run in self.walk.runs(range) {
            let to = self.staging.part(run.position, run.length);
            runs::gather(simd, self.elements, run.offsets[0], step, to);
        }
    }

    /// Puts the machine's results in place, and returns them.
    #[inline(always)]
    pub(super) fn write<S: Simd>(&self, simd: S, strip: &Range<usize>) -> Span<'a, T> {
        if let Some([all, tail]) = self.direct::<S>(strip) {
            runs::copy(simd, self.staging.part(0, tail.len()), tail);
            return all;
        }
        let [step] = self.walk.steps();
        for run in self.walk.runs(strip.clone()) {
            let from = self.staging.part(run.position, run.length);
            if step == 1 {
                runs::copy(simd, from, self.elements.part(run.offsets[0], run.length));
            } else {
                // A tile of one column.
                (0..run.length).for_each(|row| {
                    self.elements
                        .set(run.offsets[0] + row * step, from.get(row))
                });
            }
        }
        self.staging.part(0, strip.len())
    }
}
