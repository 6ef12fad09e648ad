//! Sums and maxima along one axis of a contiguous `[outer, terms, inner]` tensor.
//!
//! A long axis is reduced in chunks of a fixed length, and a second stage reduces the chunks.

use std::marker::PhantomData;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::runs::{EvenRows, fold_rows, fold_run};
use super::vector::Real;
use crate::graph::ir::Node;
use crate::graph::op::Reduction;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Lowered, Scratch, View};
use crate::{Dim, Result};

/// Terms in a chunk, when they are contiguous and when they are rows.
const RUN_CHUNK: usize = 8192;
const ROW_CHUNK: usize = 128;
const COLUMNS_PER_ITEM: usize = 256;

#[derive(Clone)]
struct Reduce<T> {
    reduction: Reduction,
    input: View,
    result: View,
    sizes: [Dim; 3],
    /// How many of the axis's terms each term of the input stands for.
    already_reduced: usize,
    chunk: usize,
    element: PhantomData<T>,
}

pub(super) fn lower<T: Real>(
    context: &Context,
    node: &Node,
    reduction: Reduction,
    axis: usize,
    workspace: usize,
) -> Lowered {
    let input = context.view(node.inputs[0]);
    let shape = &input.shape;
    let sizes = [
        Dim::product(&shape[..axis]),
        shape[axis],
        Dim::product(&shape[axis + 1..]),
    ];
    let whole = Reduce::<T> {
        reduction,
        input,
        result: context.view(node.results[0]),
        sizes,
        already_reduced: 1,
        chunk: usize::MAX,
        element: PhantomData,
    };
    let chunk = if sizes[2] == Dim::ONE {
        RUN_CHUNK
    } else {
        ROW_CHUNK
    };
    let [outer, terms, inner] = sizes.map(|dim| context.ir.bound(dim));
    if terms <= chunk {
        return whole.on(context.instruction_set).into();
    }
    let partial = View {
        memory: workspace,
        ..whole.result.clone()
    };
    let first = Reduce {
        result: partial.clone(),
        chunk,
        ..whole.clone()
    };
    let second = Reduce {
        input: partial,
        already_reduced: chunk,
        ..whole
    };
    Lowered {
        stages: [first, second]
            .map(|stage| stage.on(context.instruction_set))
            .into(),
        workspace: outer * terms.div_ceil(chunk) * inner * size_of::<T>(),
    }
}

/// An item is one piece of the columns, of one chunk, at one outer index.
struct Items {
    terms: usize,
    inner: usize,
    chunks: usize,
    column_pieces: usize,
    tiling: Tiling,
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
            chunks,
            column_pieces,
            tiling: Tiling::new(outer * chunks * column_pieces, elements.max(16)),
        }
    }

    #[inline(always)]
    fn run_as<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, reduction: Reduction) {
        let Items {
            terms,
            inner,
            chunks,
            column_pieces,
            tiling,
        } = self.items(frame);
        let (input, result) = (frame.span::<T>(&self.input), frame.span::<T>(&self.result));
        let divide = |a: usize, b: usize| if b == 1 { (a, 0) } else { (a / b, a % b) };
        for item in tiling.range(tile) {
            let (line, piece) = divide(item, column_pieces);
            let (outer, chunk) = divide(line, chunks);
            let first = outer * terms + chunk * self.chunk;
            let count = self.chunk.min(terms - chunk * self.chunk);
            if self.sizes[2] == Dim::ONE {
                result.set(line, fold_run(simd, input.part(first, count), reduction));
                continue;
            }
            let column = piece * COLUMNS_PER_ITEM;
            let rows = EvenRows {
                elements: input.skip(column),
                pitch: inner,
                factors: None,
            };
            let to = result.part(line * inner + column, COLUMNS_PER_ITEM.min(inner - column));
            fold_rows(simd, &rows, first..first + count, reduction, to);
        }
    }
}

impl<T: Real> VectorKernel for Reduce<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.items(frame).tiling.tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        match self.reduction {
            Reduction::Sum => self.run_as(simd, tile, frame, Reduction::Sum),
            Reduction::Max => self.run_as(simd, tile, frame, Reduction::Max),
        }
        Ok(())
    }
}
