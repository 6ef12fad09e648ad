//! Looks up rows of a table, and sums them by bag.

use std::marker::PhantomData;

use pulp::Simd;

use super::fold::{MAX_COLUMNS, Rows, fold_rows};
use super::half::HalfTable;
use super::ids::{IdViews, Ids};
use super::instruction_set::VectorKernel;
use super::vector::Real;
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::op::BagForm;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{DType, Result};

/// Rows are requested this far ahead, so that many cache misses overlap. Narrow ones take less time to add.
fn look_ahead(width: usize) -> usize {
    if width < 16 { 256 } else { 32 }
}

/// A table of this many elements stays in the cache, so asking for its rows is wasted.
const SMALL_TABLE: usize = 1 << 15;

pub(super) struct Bag<T> {
    table: View,
    label: String,
    ids: IdViews,
    weights: Option<View>,
    result: View,
    element: PhantomData<T>,
}

impl<T: Real> Bag<T> {
    pub(super) fn new(context: &Context, node: &Node, form: BagForm) -> Self {
        let (ids, offsets, weights) = form.take(&mut node.inputs[1..].iter().copied());
        Self {
            table: context.view(node.inputs[0]),
            label: context.ir.table_label(node.inputs[0]),
            ids: IdViews::new(context, form, ids, offsets),
            weights: weights.map(|weights| context.view(weights)),
            result: context.view(node.results[0]),
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame, ids: &Ids) -> Tiling {
        // A row costs a cache line, however narrow it is.
        let row = frame.size(self.table.shape[1]).max(16);
        Tiling::new(
            ids.bags,
            ids.ids.len().div_ceil(ids.bags.max(1)).max(1) * row,
        )
    }
}

/// Where a table's elements are read from.
trait Table<'a, T>: Copy {
    fn columns(self, start: usize, count: usize) -> Span<'a, T>;
    fn prefetch(self, start: usize, count: usize);
}

impl<'a, T: Real> Table<'a, T> for Span<'a, T> {
    #[inline(always)]
    fn columns(self, start: usize, count: usize) -> Self {
        self.part(start, count)
    }

    #[inline(always)]
    fn prefetch(self, start: usize, count: usize) {
        Span::prefetch(self, start, count);
    }
}

/// A half-size table, and the scratch that its columns are widened into.
impl<'a, T: Real> Table<'a, T> for (HalfTable<'a>, Span<'a, T>) {
    #[inline(always)]
    fn columns(self, start: usize, count: usize) -> Span<'a, T> {
        let widened = self.1.part(0, count);
        self.0.widen(start, widened);
        widened
    }

    #[inline(always)]
    fn prefetch(self, start: usize, count: usize) {
        self.0.bits.prefetch(start, count);
    }
}

/// `PLAIN` rows have no weights and no padding, and so no tests for them.
#[derive(Clone, Copy)]
struct TableRows<'a, T, E, const PLAIN: bool> {
    table: E,
    pitch: usize,
    width: usize,
    ids: &'a [i64],
    /// For each position, the id to fetch then.
    later: &'a [i64],
    padding: Option<i64>,
    weights: Option<&'a [T]>,
}

impl<'a, T: Real, E: Table<'a, T>, const PLAIN: bool> Rows<'a, T> for TableRows<'a, T, E, PLAIN> {
    #[inline(always)]
    fn row(&self, position: usize, at: usize, count: usize) -> Option<(Span<'a, T>, T)> {
        let id = self.ids[position];
        if !PLAIN && Some(id) == self.padding {
            return None;
        }
        let weights = self.weights.filter(|_| !PLAIN);
        Some((
            self.table.columns(id as usize * self.pitch + at, count),
            weights.map_or(T::one(), |weights| weights[position]),
        ))
    }

    #[inline(always)]
    fn look_ahead(&self, position: usize) {
        if let Some(&id) = self.later.get(position)
            && id != self.ids[position]
        {
            self.table
                .prefetch((id as usize).wrapping_mul(self.pitch), self.width);
        }
    }
}

impl<T: Real> VectorKernel for Bag<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        // Ids that belong to no bag are an error, which a tile must find.
        self.tiling(frame, &self.ids.read(frame)).tiles().max(1)
    }

    fn scratch(&self) -> ScratchSize {
        ScratchSize::numbers::<T>(MAX_COLUMNS)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let mut scratch = scratch;
        match HalfTable::of(frame, &self.table) {
            Some(half) if T::DTYPE == DType::F32 => {
                self.sum(simd, tile, frame, (half, scratch.numbers(MAX_COLUMNS)))
            }
            _ => self.sum(simd, tile, frame, frame.span(&self.table)),
        }
    }
}

impl<T: Real> Bag<T> {
    #[inline(always)]
    fn sum<'a, S: Simd>(
        &self,
        simd: S,
        tile: usize,
        frame: &Frame<'a>,
        table: impl Table<'a, T>,
    ) -> Result<()> {
        let ids = self.ids.read(frame);
        let [height, width] = [0, 1].map(|axis| frame.size(self.table.shape[axis]));
        let (pitch, bags) = (
            frame.size(self.table.strides[0]),
            self.tiling(frame, &ids).range(tile),
        );
        ids.check_offsets(bags.clone())?;
        let positions = ids.start(bags.start)..ids.start(bags.end);
        let fetched = if height * width > SMALL_TABLE {
            ids.ids
        } else {
            &[]
        };
        for id in fetched
            .iter()
            .take(positions.end)
            .skip(positions.start)
            .take(look_ahead(width))
        {
            table.prefetch((*id as usize).wrapping_mul(pitch), width);
        }
        let has_padding = ids.check_ids(positions, height, &self.label)?;
        let padding = ids.padding.filter(|_| has_padding);
        let weights = self
            .weights
            .as_ref()
            .map(|weights| frame.flat::<T>(weights).as_slice());
        let (later, result) = (
            fetched.get(look_ahead(width)..).unwrap_or_default(),
            frame.span(&self.result),
        );
        let place = move |bag| {
            (
                ids.start(bag)..ids.start(bag + 1),
                result.part(bag * width, width),
            )
        };
        macro_rules! sum {
            ($plain:expr) => {{
                let rows = TableRows::<T, _, { $plain }> {
                    table,
                    pitch,
                    width,
                    ids: ids.ids,
                    later,
                    padding,
                    weights,
                };
                fold_rows(simd, rows, width, bags, place)
            }};
        }
        match (padding, weights) {
            (None, None) => sum!(true),
            _ => sum!(false),
        }
        Ok(())
    }
}
