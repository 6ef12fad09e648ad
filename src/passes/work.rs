//! Estimates how long nodes take, in units of about one element read and written.

use crate::Dim;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::{Op, Reach};

/// The product of two sizes and a factor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work([Dim; 2], f64);

impl Work {
    pub(crate) fn of(ir: &Ir, node: &Node) -> Self {
        let count = |value| ir.ty(value).count();
        let (inputs, one) = (&node.inputs, Dim::ONE);
        match &node.op {
            op if !op.is_computed() => Self([one, one], 0.0),
            Op::MatMul(_) => Self(
                [count(node.results[0]), ir.ty(inputs[1]).shape[0]],
                1.0 / 16.0,
            ),
            Op::AssignProduct(_) => Self(
                [count(inputs[0]), ir.ty(inputs[inputs.len() - 1]).shape[0]],
                1.0 / 8.0,
            ),
            // Most rows miss the cache, here and again in the update.
            Op::Bag(_) => Self([count(inputs[1]), ir.ty(inputs[0]).shape[1]], 4.0),
            Op::Group(_) | Op::Slots(_) => Self([count(inputs[0]), one], 32.0),
            Op::SquaredRows(distinct) => Self([*distinct, ir.ty(inputs[0]).shape[1]], 1.0),
            Op::Assign(_, Reach::AllRows) => Self([count(inputs[0]), one], 4.0),
            // Neither its rows nor a user's code can be known to be quick.
            Op::Assign(..) | Op::Sight(_) | Op::Custom(_) => Self([one, one], 10_000.0),
            Op::Reduce(..) => Self([count(inputs[0]), one], 0.5),
            _ => Self(
                [
                    node.results.first().map_or(one, |result| count(*result)),
                    one,
                ],
                1.0,
            ),
        }
    }

    pub(crate) fn evaluate(self, size: impl Fn(Dim) -> usize) -> f64 {
        size(self.0[0]) as f64 * size(self.0[1]) as f64 * self.1
    }
}
