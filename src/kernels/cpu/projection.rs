//! The projected loss. Each chunk of rows has stages for its logits, its softmax and each gradient.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::microkernel::Matrix;
use super::products::{Products, matrix_at};
use super::runs;
use super::softmax::softmax;
use super::vector::Real;
use crate::graph::ir::Node;
use crate::graph::layer::IGNORED;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Lowered, Scratch, View, refusal};
use crate::{Dim, Element, Result};

#[derive(Clone)]
struct Chunk<T> {
    /// At the largest size.
    range: Range<usize>,
    x: View,
    table: View,
    classes: View,
    shares: View,
    losses: View,
    logits: View,
    element: PhantomData<T>,
}

pub(super) fn lower<T: Real>(
    context: &Context,
    node: &Node,
    chunk: usize,
    gradients: [bool; 2],
) -> Lowered {
    let [x, table, classes, shares] = [0, 1, 2, 3].map(|input| context.view(node.inputs[input]));
    let [losses, to_x, to_table, logits] =
        [0, 1, 2, 3].map(|result| context.view(node.results[result]));
    let (set, rows) = (context.instruction_set, context.ir.bound(x.shape[0]));
    let whole = Chunk::<T> {
        range: 0..0,
        x,
        table,
        classes,
        shares,
        losses,
        logits,
        element: PhantomData,
    };
    let mut stages = Vec::new();
    // Even with no rows, the table's gradient is written.
    for range in pieces(0..rows.max(1), chunk) {
        let chunk = Chunk {
            range,
            ..whole.clone()
        };
        let own = chunk.clone();
        let to_logits = Products::new(Dim::ONE, false, move |frame, _| {
            [
                own.rows_of(frame, &own.x),
                matrix_at(frame, &own.table, 0).transposed(),
                own.logits(frame),
            ]
        });
        stages.extend([to_logits.on(set), chunk.clone().on(set)]);
        let (own, result) = (chunk.clone(), to_x.clone());
        let to_x = Products::new(Dim::ONE, false, move |frame, _| {
            [
                own.logits(frame),
                matrix_at(frame, &own.table, 0),
                own.rows_of(frame, &result),
            ]
        });
        let result = to_table.clone();
        let to_table = Products::new(Dim::ONE, chunk.range.start > 0, move |frame, _| {
            [
                chunk.logits(frame).transposed(),
                chunk.rows_of(frame, &chunk.x),
                matrix_at(frame, &result, 0),
            ]
        });
        let products = [to_x, to_table].into_iter().zip(gradients);
        stages.extend(
            products
                .filter(|(_, wanted)| *wanted)
                .map(|(product, _)| product.on(set)),
        );
    }
    Lowered {
        stages,
        workspace: 0,
    }
}

impl<T: Real> Chunk<T> {
    /// The rows that it has in this step.
    fn rows(&self, frame: &Frame) -> Range<usize> {
        let all = frame.size(self.x.shape[0]);
        self.range.start.min(all)..self.range.end.min(all)
    }

    fn rows_of<'a>(&self, frame: &Frame<'a>, view: &View) -> Matrix<'a, T> {
        matrix_at(frame, view, 0).some_rows(&self.rows(frame))
    }

    fn logits<'a>(&self, frame: &Frame<'a>) -> Matrix<'a, T> {
        matrix_at(frame, &self.logits, 0).some_rows(&(0..self.rows(frame).len()))
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::new(
            self.rows(frame).len(),
            frame.size(self.logits.shape[1]).max(64),
        )
    }
}

/// Writes each row's loss, and turns its logits into their gradient.
impl<T: Real> VectorKernel for Chunk<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (all_logits, losses) = (self.logits(frame), frame.span(&self.losses));
        let (classes, shares) = (
            frame.span::<i64>(&self.classes),
            frame.span::<T>(&self.shares),
        );
        for index in self.tiling(frame).range(tile) {
            let (row, logits) = (self.range.start + index, all_logits.row(index));
            let (class, share) = (classes.get(row), shares.get(row));
            if class == IGNORED {
                losses.set(row, T::zero());
                runs::fill(simd, T::zero(), logits);
                continue;
            }
            if class as u64 >= logits.len() as u64 {
                return Err(refusal::projected_class(class, row, logits.len()));
            }
            let chosen = logits.get(class as usize);
            let (max, sum) = softmax(simd, logits, T::one(), share);
            logits.set(class as usize, logits.get(class as usize) - share);
            losses.set(row, max - chosen + libm::log(sum.cast()).cast());
        }
        Ok(())
    }
}
