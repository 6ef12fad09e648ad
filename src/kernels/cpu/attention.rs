//! Attention and its gradient, for one head of one example at a time, in blocks of queries.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::microkernel::{Matrix, multiply_in_one_chain};
use super::products::{matrix_at, packing, packing_size};
use super::runs::{self, update};
use super::softmax::softmax;
use super::vector::{Real, V, Vector};
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::layer::Heads;
use crate::graph::scalar::Number;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{Element, Result};

const BLOCK: usize = 64;
/// Rows of scores start on a cache line.
const PITCH_UNIT: usize = 16;

pub(super) struct Attention<T> {
    heads: Heads,
    /// Queries, keys and values.
    parts: [View; 3],
    /// Which keys are present, or their positions if they are packed.
    present: Option<View>,
    /// The result, or its gradient if the parts' are wanted.
    mixed: View,
    gradients: Option<[View; 3]>,
    /// The most scores in a block.
    scores: usize,
    element: PhantomData<T>,
}

/// One head of one example.
struct Head<'a, T> {
    parts: [Matrix<'a, T>; 3],
    present: Option<Span<'a, T>>,
    positions: Option<Span<'a, T>>,
    causal: bool,
    scale: T,
    packing: Span<'a, T>,
}

impl<T: Real> Attention<T> {
    pub(super) fn new(context: &Context, node: &Node, heads: Heads) -> Self {
        let (mixed, inputs, gradients) = match node.results[..] {
            [queries, keys, values] => (
                node.inputs[0],
                &node.inputs[1..],
                Some([queries, keys, values]),
            ),
            _ => (node.results[0], &node.inputs[..], None),
        };
        let parts = [0, 1, 2].map(|input| context.view(inputs[input]));
        let [queries, keys] = [0, 1].map(|part| context.ir.bound(parts[part].shape[1]));
        Self {
            heads,
            parts,
            present: inputs.get(3).map(|present| context.view(*present)),
            mixed: context.view(mixed),
            gradients: gradients.map(|values| values.map(|value| context.view(value))),
            scores: queries.min(BLOCK) * keys.next_multiple_of(PITCH_UNIT),
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        let [batch, queries, keys] =
            [(0, 0), (0, 1), (1, 1)].map(|(part, axis)| frame.size(self.parts[part].shape[axis]));
        Tiling::new(batch * self.heads.count, (4 * queries * keys).max(256))
    }

    /// The columns of the first head in the first example, and the elements from one example to the next.
    fn first<'a>(&self, frame: &Frame<'a>, view: &View) -> (Matrix<'a, T>, usize) {
        let example = matrix_at(frame, view, 0);
        let head = example.some_columns(&(0..example.columns / self.heads.count));
        (head, frame.size(view.strides[0]))
    }
}

#[inline(always)]
fn of_head<T: Real>((first, step): (Matrix<T>, usize), example: usize, head: usize) -> Matrix<T> {
    let start = example * step + head * first.columns * first.column_step;
    Matrix {
        elements: first.elements.skip(start),
        ..first
    }
}

impl<'a, T: Real> Head<'a, T> {
    /// The keys of a query's own sequence.
    fn sequence(&self, query: usize) -> Range<usize> {
        let all = self.parts[1].rows;
        let Some(positions) = self.positions else {
            return 0..all;
        };
        let is_start = |key: &usize| positions.get(*key) == T::zero();
        (0..=query).rfind(is_start).unwrap_or(0)..(query + 1..all).find(is_start).unwrap_or(all)
    }

    /// The keys that any of these queries can see.
    fn seen(&self, block: &Range<usize>) -> Range<usize> {
        let end = if self.causal {
            block.end
        } else {
            self.sequence(block.end - 1).end
        };
        self.sequence(block.start).start..end
    }

    /// The softmax for a block of queries, over the keys that are `seen`.
    #[inline(always)]
    fn weights<S: Simd>(
        &self,
        simd: S,
        block: &Range<usize>,
        seen: &Range<usize>,
        memory: Span<'a, T>,
    ) -> Matrix<'a, T> {
        let [queries, keys, _] = self.parts;
        let scores =
            Matrix::row_major(memory, block.len(), seen.len().next_multiple_of(PITCH_UNIT))
                .some_columns(&(0..seen.len()));
        let factors = [queries.some_rows(block), keys.some_rows(seen).transposed()];
        multiply_in_one_chain(simd, factors, scores, self.packing, false);
        let mut own = 0..0;
        for (index, query) in block.clone().enumerate() {
            if query >= own.end {
                own = self.sequence(query);
            }
            let (row, before) = (scores.row(index), own.start - seen.start);
            let visible = row.part(
                before,
                if self.causal { query + 1 } else { own.end } - own.start,
            );
            runs::fill(simd, T::zero(), row.part(0, before));
            if let Some(present) = self.present {
                update(
                    simd,
                    visible,
                    present,
                    #[inline(always)]
                    |score: V<T, S>, present: V<T, S>| {
                        present.if_equal(
                            score.constant(0.0),
                            score.constant(f64::NEG_INFINITY),
                            score,
                        )
                    },
                );
            }
            softmax(simd, visible, self.scale, T::one());
            runs::fill(simd, T::zero(), row.skip(before + visible.len()));
        }
        scores
    }

    /// Turns the gradient of the weights into that of the scores.
    #[inline(always)]
    fn through_softmax<S: Simd>(&self, simd: S, weights: Matrix<T>, gradient: Matrix<T>) {
        let scale = V::<T, S>::splat(simd, self.scale);
        for index in 0..weights.rows {
            let (weights, gradient) = (weights.row(index), gradient.row(index));
            let mean = V::<T, S>::splat(simd, runs::dot(simd, weights, gradient));
            update(
                simd,
                gradient,
                weights,
                #[inline(always)]
                |x: V<T, S>, weight| (x - mean) * weight * scale,
            );
        }
    }
}

impl<T: Real> VectorKernel for Attention<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    fn scratch(&self) -> ScratchSize {
        packing_size() + ScratchSize::numbers::<T>(2 * self.scores)
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        frame: &Frame,
        mut scratch: Scratch,
    ) -> Result<()> {
        let (packing, memory) = (packing(&mut scratch), scratch.numbers(2 * self.scores));
        let first = |view| self.first(frame, view);
        let (parts, mixed) = (self.parts.each_ref().map(first), first(&self.mixed));
        let gradients = self
            .gradients
            .as_ref()
            .map(|views| views.each_ref().map(first));
        let scale = (parts[0].0.columns.max(1) as f64).sqrt().recip().cast();
        for item in self.tiling(frame).range(tile) {
            let (example, head) = (item / self.heads.count, item % self.heads.count);
            let matrix = |first| of_head(first, example, head);
            let (parts @ [queries, keys, values], mixed) = (parts.map(matrix), matrix(mixed));
            let marks = self
                .present
                .as_ref()
                .map(|view| frame.span(view).skip(example * keys.rows));
            let head = Head {
                parts,
                present: marks.filter(|_| !self.heads.packed),
                positions: marks.filter(|_| self.heads.packed),
                causal: self.heads.causal,
                scale,
                packing,
            };
            let gradients = gradients.map(|firsts| firsts.map(matrix));
            // Each block of queries adds to the gradients of keys and values.
            for sums in gradients.iter().flat_map(|gradients| &gradients[1..]) {
                for row in 0..sums.rows {
                    runs::fill(simd, T::zero(), sums.row(row));
                }
            }
            for block in pieces(0..queries.rows, BLOCK) {
                let seen = head.seen(&block);
                let weights = head.weights(simd, &block, &seen, memory);
                let (mixed, values) = (mixed.some_rows(&block), values.some_rows(&seen));
                let multiply = |factors, result, adds| {
                    multiply_in_one_chain(simd, factors, result, packing, adds)
                };
                let Some([to_queries, to_keys, to_values]) = gradients else {
                    multiply([weights, values], mixed, false);
                    continue;
                };
                let to_scores = Matrix {
                    elements: memory.skip(self.scores),
                    ..weights
                };
                multiply(
                    [weights.transposed(), mixed],
                    to_values.some_rows(&seen),
                    true,
                );
                multiply([mixed, values.transposed()], to_scores, false);
                head.through_softmax(simd, weights, to_scores);
                multiply(
                    [to_scores, keys.some_rows(&seen)],
                    to_queries.some_rows(&block),
                    false,
                );
                multiply(
                    [to_scores.transposed(), queries.some_rows(&block)],
                    to_keys.some_rows(&seen),
                    true,
                );
            }
        }
        Ok(())
    }
}
