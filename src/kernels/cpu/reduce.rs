//! Sums and maxima along one axis of a contiguous `[outer, terms, inner]` tensor.
//!
//! A long axis is reduced in chunks of a fixed length, and a second stage reduces the chunks.

use std::ops::Range;

use pulp::Simd;

use super::fold::EvenRows;
use super::instruction_set::VectorKernel;
use super::machine::PADDING;
use super::pointwise::{Partner, Pointwise};
use super::runs::fold_run;
use super::vector::Real;
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::op::Reduction;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Lowered, Scratch, ScratchSize, View};
use crate::{Dim, Result};

/// Terms in a chunk, when they are rows.
const ROW_CHUNK: usize = 128;
const COLUMNS_PER_ITEM: usize = 256;

/// So many terms are likely to be in the cache.
const CACHED: usize = 1 << 18;

/// No tile has more terms.
const MOST_TERMS: usize = ROW_CHUNK * COLUMNS_PER_ITEM;

enum Input<T> {
    Stored(View),
    Computed(Pointwise<T>),
}

struct Reduce<T> {
    reduction: Reduction,
    input: Input<T>,
    result: View,
    sizes: [Dim; 3],
    /// How many of the axis's terms each term of the input stands for.
    already_reduced: usize,
    chunk: usize,
    /// The scratch for computed terms.
    staged: usize,
}

pub(super) fn lower<T: Real>(
    context: &Context,
    node: &Node,
    reduction: Reduction,
    axis: usize,
    workspace: usize,
) -> Lowered {
    let (sizes, formula) = context.reduced(node, axis);
    let input = match formula {
        Some(formula) => Input::Computed(Pointwise::for_reduction(context, formula, &node.inputs)),
        None => Input::Stored(context.view(node.inputs[0])),
    };
    let ([outer, terms, inner], result) = (
        sizes.map(|dim| context.ir.bound(dim)),
        context.view(node.results[0]),
    );
    let stage = |input, result, already_reduced, chunk| {
        let staged = MOST_TERMS.min(outer * terms * inner) + PADDING;
        Reduce::<T> {
            reduction,
            input,
            result,
            sizes,
            already_reduced,
            chunk,
            staged,
        }
        .on(context.instruction_set)
    };
    let chunk = if sizes[2] == Dim::ONE {
        Reduction::RUN_CHUNK
    } else {
        ROW_CHUNK
    };
    if terms <= chunk {
        return stage(input, result, 1, usize::MAX).into();
    }
    let partial = View {
        memory: workspace,
        ..result.clone()
    };
    Lowered {
        stages: vec![
            stage(input, partial.clone(), 1, chunk),
            stage(Input::Stored(partial), result, chunk, usize::MAX),
        ],
        workspace: outer * terms.div_ceil(chunk) * inner * size_of::<T>(),
    }
}

/// An item is one piece of the columns, of one chunk, at one outer index.
struct Items {
    terms: usize,
    inner: usize,
    chunk: usize,
    chunks: usize,
    column_pieces: usize,
    tiling: Tiling,
}

/// Where an item's terms start, how many rows and columns it has, and where its results go.
struct Item {
    first: usize,
    rows: usize,
    columns: usize,
    result: usize,
}

impl Items {
    #[inline(always)]
    fn get(&self, item: usize) -> Item {
        let divide = |a: usize, b: usize| if b == 1 { (a, 0) } else { (a / b, a % b) };
        let (line, piece) = divide(item, self.column_pieces);
        let ((outer, chunk), column) = (divide(line, self.chunks), piece * COLUMNS_PER_ITEM);
        Item {
            first: (outer * self.terms + chunk * self.chunk) * self.inner + column,
            rows: self.chunk.min(self.terms - chunk * self.chunk),
            columns: COLUMNS_PER_ITEM.min(self.inner - column),
            result: line * self.inner + column,
        }
    }
}

impl<T: Real> Reduce<T> {
    fn items(&self, frame: &Frame) -> Items {
        let [outer, terms, inner] = self.sizes.map(|dim| frame.size(dim));
        let terms = terms.div_ceil(self.already_reduced);
        let (chunks, column_pieces) = (
            terms.div_ceil(self.chunk).max(1),
            inner.div_ceil(COLUMNS_PER_ITEM),
        );
        let elements = terms.min(self.chunk) * inner.min(COLUMNS_PER_ITEM);
        Items {
            terms,
            inner,
            chunk: self.chunk,
            chunks,
            column_pieces,
            tiling: Tiling::new(outer * chunks * column_pieces, elements.max(16)),
        }
    }

    /// `terms` start with those of the first item, and their rows lie `pitch` apart.
    #[inline(always)]
    fn fold<S: Simd>(
        &self,
        simd: S,
        frame: &Frame,
        items: &Items,
        range: Range<usize>,
        terms: Span<T>,
        pitch: usize,
    ) {
        let (origin, result) = (items.get(range.start).first, frame.span::<T>(&self.result));
        for item in range {
            let item = items.get(item);
            let (elements, to) = (
                terms.skip(item.first - origin),
                result.part(item.result, item.columns),
            );
            let is_far = pitch > item.columns && terms.len() > CACHED;
            let (factors, fetched) = (None, if is_far { item.columns } else { 0 });
            // Each arm gets a loop of its own, with no choice left in it.
            match (self.sizes[2] == Dim::ONE, self.reduction) {
                (true, Reduction::Sum) => to.set(
                    0,
                    fold_run(simd, elements.part(0, item.rows), Reduction::Sum),
                ),
                (true, Reduction::Max) => to.set(
                    0,
                    fold_run(simd, elements.part(0, item.rows), Reduction::Max),
                ),
                (false, Reduction::Sum) => EvenRows::<T, false> {
                    elements,
                    pitch,
                    factors,
                    fetched,
                }
                .fold(simd, 0..item.rows, to),
                (false, Reduction::Max) => EvenRows::<T, true> {
                    elements,
                    pitch,
                    factors,
                    fetched,
                }
                .fold(simd, 0..item.rows, to),
            }
        }
    }
}

impl<T: Real> VectorKernel for Reduce<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.items(frame).tiling.tiles()
    }

    fn scratch(&self) -> ScratchSize {
        match &self.input {
            Input::Stored(_) => ScratchSize::default(),
            Input::Computed(formula) => ScratchSize::numbers::<T>(self.staged) + formula.scratch(),
        }
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        frame: &Frame,
        mut scratch: Scratch,
    ) -> Result<()> {
        let items = &self.items(frame);
        // Items of whole rows lie end to end, and are computed together.
        let is_whole = items.column_pieces == 1;
        for range in pieces(
            items.tiling.range(tile),
            if is_whole { items.tiling.per_tile } else { 1 },
        ) {
            let (start, last) = (items.get(range.start).first, items.get(range.end - 1));
            let (terms, pitch) = match &self.input {
                Input::Stored(view) => (frame.span(view).skip(start), items.inner),
                Input::Computed(formula) => {
                    let mut scratch = scratch.reborrow();
                    let (values, pitch) = (scratch.numbers(self.staged), items.inner);
                    let (length, count) = if is_whole {
                        (last.rows * pitch, 1)
                    } else {
                        (last.columns, last.rows)
                    };
                    formula.apply(
                        simd,
                        frame,
                        scratch,
                        start..last.first + length,
                        Partner::Reduction {
                            values,
                            count,
                            pitch,
                        },
                    )?;
                    (values, last.columns)
                }
            };
            self.fold(simd, frame, items, range, terms, pitch);
        }
        Ok(())
    }
}
