//! Reads a gradient that is rows. A row is summed, when it is needed, from the gradients of the bags
//! that used it. Only [narrow](super::narrow) rows are summed ahead.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::fold::{Rows, fold_rows};
use super::group::index_parts;
use super::instruction_set::{VectorKernel, enter};
use super::machine::STRIP;
use super::runs;
use super::vector::{Real, V, Vector};
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::op::Op;
use crate::kernels::frame::{Tiling, pieces};
pub(super) use crate::kernels::ids::RowViews;
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{Dim, Result};

#[derive(Clone, Copy)]
struct Lookup<'a, T> {
    /// The number of its first id.
    first: u32,
    /// `u64::MAX` over the length of a bag, since a product is far quicker than a quotient.
    per_bag: u64,
    gradient: Span<'a, T>,
    pitch: usize,
    bag_of: Option<&'a [i64]>,
    weights: Option<&'a [T]>,
}

/// The gradient in one step.
#[derive(Clone, Copy)]
pub(super) struct RowSums<'a, T> {
    /// Unique. Narrow rows have no order and no other field; all others are sorted.
    pub rows: &'a [i64],
    starts: &'a [u32],
    entries: &'a [u64],
    number_mask: u64,
    lookups: &'a [Lookup<'a, T>],
}

impl RowViews {
    pub(super) fn scratch<T>(&self) -> ScratchSize {
        ScratchSize::values::<Lookup<T>>(self.lookups.len())
    }

    pub(super) fn read<'a, T: Real>(
        &self,
        frame: &Frame<'a>,
        scratch: &mut Scratch<'a>,
    ) -> RowSums<'a, T> {
        let mut end = 0;
        let lookups = scratch.values(self.lookups.len(), |index| {
            let (views, first) = (&self.lookups[index], end);
            end += frame.size(views.ids) as u32;
            Lookup {
                first,
                per_bag: u64::MAX / frame.size(views.bag_length).max(1) as u64,
                gradient: frame.span(&views.gradient),
                pitch: frame.size(views.gradient.strides[0]),
                bag_of: views
                    .bag_of
                    .as_ref()
                    .map(|view| frame.flat(view).as_slice()),
                weights: views
                    .weights
                    .as_ref()
                    .map(|view| frame.flat(view).as_slice()),
            }
        });
        let ([entries, starts], shift) = index_parts(frame, &self.index);
        RowSums {
            rows: frame.flat(&self.rows).as_slice(),
            starts: bytemuck::cast_slice(starts.as_slice()),
            entries: entries.as_slice(),
            number_mask: (1 << shift) - 1,
            lookups,
        }
    }
}

impl<'a, T: Real> Rows<'a, T> for RowSums<'a, T> {
    #[inline(always)]
    fn row(&self, entry: usize, at: usize, count: usize) -> Option<(Span<'a, T>, T)> {
        let number = (self.entries[entry] & self.number_mask) as u32;
        let lookup = match self.lookups {
            [only] => only,
            all => &all[all.partition_point(|lookup| lookup.first <= number) - 1],
        };
        let position = number - lookup.first;
        let bag = match lookup.bag_of {
            Some(bag_of) => bag_of[position as usize] as usize,
            None => (((u128::from(position) + 1) * u128::from(lookup.per_bag)) >> 64) as usize,
        };
        let weight = lookup
            .weights
            .map_or(T::one(), |weights| weights[position as usize]);
        Some((lookup.gradient.part(bag * lookup.pitch + at, count), weight))
    }
}

impl<T: Real> RowSums<'_, T> {
    /// Writes the gradients of the distinct rows with these indices, one after another.
    #[inline(always)]
    pub(super) fn write_merged<S: Simd>(
        &self,
        simd: S,
        indices: Range<usize>,
        width: usize,
        to: Span<T>,
    ) {
        let first = indices.start;
        self.write(simd, indices, width, to, None, first);
    }

    /// Writes the gradients of these rows of the table, with zeros for those not looked up.
    #[inline(always)]
    pub(super) fn write_dense<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        width: usize,
        to: Span<T>,
    ) {
        runs::fill(simd, T::zero(), to.part(0, rows.len() * width));
        let index_of = |row: usize| self.rows.partition_point(|other| (*other as usize) < row);
        self.write(
            simd,
            index_of(rows.start)..index_of(rows.end),
            width,
            to,
            Some(self.rows),
            rows.start,
        );
    }

    /// For rows of one number. How many uses a row has is unpredictable, so one loop takes them all, and
    /// writes each sum down as it grows.
    #[inline(always)]
    fn write_numbers(&self, indices: Range<usize>, to: Span<T>) {
        let (mut place, mut previous, mut sum) = (usize::MAX, u64::MAX, T::zero());
        for entry in self.starts[indices.start] as usize..self.starts[indices.end] as usize {
            let row = self.entries[entry] & !self.number_mask;
            let is_new = std::mem::replace(&mut previous, row) != row;
            place = place.wrapping_add(usize::from(is_new));
            sum = std::hint::select_unpredictable(is_new, T::zero(), sum);
            if let Some((term, factor)) = self.row(entry, 0, 1) {
                sum = term.get(0).mul_add(factor, sum);
            }
            to.set(place, sum);
        }
    }

    /// Each sum goes to row `places[index] - first` of `to`, or to `index - first`.
    #[inline(never)]
    fn write<S: Simd>(
        &self,
        simd: S,
        indices: Range<usize>,
        width: usize,
        to: Span<T>,
        places: Option<&[i64]>,
        first: usize,
    ) {
        if width == 1 && places.is_none() && V::<T, S>::LANES > 1 {
            return enter(
                simd,
                #[inline(always)]
                || self.write_numbers(indices, to),
            );
        }
        let starts = self.starts;
        fold_rows(simd, *self, width, indices, move |index| {
            let place = places.map_or(index, |places| places[index] as usize) - first;
            (
                starts[index] as usize..starts[index + 1] as usize,
                to.part(place * width, width),
            )
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Merged,
    Dense,
    SquaredNorms,
}

/// Stores a gradient, or the squared norms of its rows.
pub(super) struct WriteRows<T> {
    gradient: RowViews,
    result: View,
    form: Form,
    width: Dim,
    /// The elements that a tile sums into scratch.
    staged: usize,
    element: PhantomData<T>,
}

impl<T: Real> WriteRows<T> {
    pub(super) fn new(context: &Context, node: &Node) -> Self {
        let width = context.ir.ty(node.inputs[0]).shape[1];
        let (form, staged) = match node.op {
            Op::ToDense => (Form::Dense, 0),
            Op::Merge(_) => (Form::Merged, 0),
            _ => (Form::SquaredNorms, context.ir.bound(width).max(STRIP)),
        };
        Self {
            gradient: RowViews::new(context, node.inputs[0]),
            result: context.view(node.results[0]),
            form,
            width,
            staged,
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::new(
            frame.size(self.result.shape[0]),
            frame.size(self.width).max(16),
        )
    }
}

impl<T: Real> VectorKernel for WriteRows<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    fn scratch(&self) -> ScratchSize {
        self.gradient.scratch::<T>() + ScratchSize::numbers::<T>(self.staged)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let mut scratch = scratch;
        let sums = self.gradient.read::<T>(frame, &mut scratch);
        let (rows, width) = (self.tiling(frame).range(tile), frame.size(self.width));
        let (result, staging) = (frame.span(&self.result), scratch.numbers(self.staged));
        match self.form {
            Form::Dense => {
                sums.write_dense(simd, rows.clone(), width, result.skip(rows.start * width))
            }
            Form::Merged => {
                sums.write_merged(simd, rows.clone(), width, result.skip(rows.start * width))
            }
            Form::SquaredNorms => {
                for strip in pieces(rows, self.staged / width.max(1)) {
                    sums.write_merged(simd, strip.clone(), width, staging);
                    for (offset, index) in strip.enumerate() {
                        let row = staging.part(offset * width, width);
                        result.set(index, runs::dot(simd, row, row));
                    }
                }
            }
        }
        Ok(())
    }
}
