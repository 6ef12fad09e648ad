//! Visits the elements of strided tensors in row-major order, a run at a time.

use std::ops::Range;

use super::MAX_RANK;

/// One shape, with `N` sets of strides. Axes that every set steps through evenly are merged, so
/// runs are as long as they can be.
#[derive(Clone, Copy)]
pub(crate) struct Walk<const N: usize> {
    /// Sizes and strides, innermost first. There is always at least one.
    axes: [(usize, [usize; N]); MAX_RANK],
    rank: usize,
}

/// Elements along the innermost axis.
pub(crate) struct Run<const N: usize> {
    /// Where the run starts in each tensor.
    pub offsets: [usize; N],
    /// How many elements of the walked range came before it.
    pub position: usize,
    pub length: usize,
}

impl<const N: usize> Walk<N> {
    /// Takes each axis's size and strides, outermost first.
    #[inline]
    pub(crate) fn new(axes: impl DoubleEndedIterator<Item = (usize, [usize; N])>) -> Self {
        let mut walk = Self {
            axes: [(1, [0; N]); MAX_RANK],
            rank: 0,
        };
        for (size, strides) in axes.rev().filter(|(size, _)| *size != 1) {
            match walk.axes[..walk.rank].last_mut() {
                Some((inner, steps)) if steps.map(|step| step * *inner) == strides => {
                    *inner *= size;
                }
                _ => {
                    walk.axes[walk.rank] = (size, strides);
                    walk.rank += 1;
                }
            }
        }
        walk.rank = walk.rank.max(1);
        walk
    }

    pub(crate) fn count(&self) -> usize {
        self.axes[..self.rank].iter().map(|axis| axis.0).product()
    }

    /// The distance between neighbours in a run.
    #[inline(always)]
    pub(crate) fn steps(&self) -> [usize; N] {
        self.axes[0].1
    }

    pub(crate) fn is_one_run(&self) -> bool {
        self.rank == 1
    }

    /// The length of its run, if it only goes over that one again and again.
    pub(crate) fn period(&self) -> Option<usize> {
        (self.rank == 2 && self.axes[1].1 == [0; N]).then_some(self.axes[0].0)
    }

    /// Where `range` starts, if one run holds all of it.
    #[inline(always)]
    pub(crate) fn offsets_in_one_run(&self, range: &Range<usize>) -> Option<[usize; N]> {
        let (length, steps) = self.axes[0];
        if self.is_one_run() {
            return Some(steps.map(|step| step * range.start));
        }
        let run = (range.len() <= length).then(|| self.runs(range.clone()).next())??;
        (run.length == range.len()).then_some(run.offsets)
    }

    /// The runs that cover `range`, which counts elements in row-major order.
    #[inline(always)]
    pub(crate) fn runs(&self, range: Range<usize>) -> Runs<'_, N> {
        let mut runs = Runs {
            walk: self,
            index: [0; MAX_RANK],
            offsets: [0; N],
            position: 0,
            total: range.len(),
        };
        let mut rest = if range.is_empty() { 0 } else { range.start };
        for (axis, (size, _)) in self.axes[..self.rank].iter().enumerate() {
            if rest > 0 {
                runs.advance(axis, rest % size);
                rest /= size;
            }
        }
        runs
    }
}

pub(crate) struct Runs<'a, const N: usize> {
    walk: &'a Walk<N>,
    index: [usize; MAX_RANK],
    offsets: [usize; N],
    position: usize,
    total: usize,
}

impl<const N: usize> Runs<'_, N> {
    /// Wrapping, so that a negated distance moves back.
    #[inline(always)]
    fn advance(&mut self, axis: usize, distance: usize) {
        self.index[axis] = self.index[axis].wrapping_add(distance);
        for (offset, stride) in self.offsets.iter_mut().zip(self.walk.axes[axis].1) {
            *offset = offset.wrapping_add(stride.wrapping_mul(distance));
        }
    }
}

impl<const N: usize> Iterator for Runs<'_, N> {
    type Item = Run<N>;

    #[inline(always)]
    fn next(&mut self) -> Option<Run<N>> {
        if self.position == self.total {
            return None;
        }
        let run = Run {
            offsets: self.offsets,
            position: self.position,
            length: (self.walk.axes[0].0 - self.index[0]).min(self.total - self.position),
        };
        self.position += run.length;
        self.advance(0, self.index[0].wrapping_neg());
        for axis in 1..self.walk.rank {
            if self.index[axis] + 1 < self.walk.axes[axis].0 {
                self.advance(axis, 1);
                break;
            }
            self.advance(axis, self.index[axis].wrapping_neg());
        }
        Some(run)
    }
}
