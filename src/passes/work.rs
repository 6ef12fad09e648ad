//! Estimates how long nodes take, in units of about one element read and written.

use crate::Dim;
use crate::graph::Type;
use crate::graph::ir::{Ir, Node};
use crate::graph::layer::Layer;
use crate::graph::op::{Op, Reach};

/// The product of two sizes and a factor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work([Dim; 2], f64);

/// How many times its share each index of a short axis costs, since a kernel pays for whole vectors.
fn few(size: usize) -> f64 {
    (16.0 / size.max(1) as f64).max(1.0)
}

impl Work {
    pub(crate) fn of(ir: &Ir, node: &Node) -> Self {
        let count = |value| ir.ty(value).count();
        let (inputs, one) = (&node.inputs, Dim::ONE);
        match &node.op {
            op if !op.is_computed() => Self([one, one], 0.0),
            Op::MatMul(_) => {
                let (sums, right) = (count(node.results[0]), &ir.ty(inputs[1]).shape);
                let rows = ir.bound(sums) / ir.bound(right[1]).max(1);
                Self(
                    [sums, right[0]],
                    (few(rows) + few(ir.bound(right[1])) - 1.0) / 16.0,
                )
            }
            Op::AssignProduct(_) => Self(
                [count(inputs[0]), ir.ty(inputs[inputs.len() - 1]).shape[0]],
                1.0 / 8.0,
            ),
            Op::Layer(layer) => Self::of_layer(ir, node, *layer),
            // Most rows miss the cache, here and again in the update.
            Op::Bag(_) => Self([count(inputs[1]), ir.ty(inputs[0]).shape[1]], 4.0),
            Op::Group(_) | Op::Slots(_) | Op::Route(_) => Self([count(inputs[0]), one], 32.0),
            Op::SquaredRows(distinct) => Self([*distinct, ir.ty(inputs[0]).shape[1]], 1.0),
            Op::Assign(_, Reach::AllRows) => Self([count(inputs[0]), one], 4.0),
            // Neither its rows nor a user's code can be known to be quick.
            Op::Assign(..) | Op::Sight(_) | Op::Exchange(_) | Op::Custom(_) => {
                Self([one, one], 10_000.0)
            }
            Op::Fused(formula) => Self([count(node.results[0]), one], formula.cost() as f64),
            Op::FusedRows(formula) => {
                let largest = inputs
                    .iter()
                    .chain(&node.results)
                    .map(|value| count(*value));
                let largest = largest.max_by_key(|count| ir.bound(*count));
                Self([largest.unwrap_or(one), one], formula.cost() as f64)
            }
            Op::ReduceFused(_, _, formula, shape) => {
                Self([Dim::product(shape), one], formula.cost() as f64)
            }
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

    fn of_layer(ir: &Ir, node: &Node, layer: Layer) -> Self {
        let input = |position: usize| ir.ty(node.inputs[position]);
        let result = ir.ty(node.results[0]);
        let size = |ty: &Type, back: usize| ir.bound(ty.shape[ty.shape.len() - back]);
        // The sums in a product, the terms in each, and the number of such products.
        let (sums, terms, products) = match layer {
            Layer::Positions(count) => return Self([count, Dim::ONE], 1.0),
            Layer::Pool(sweep, _) => (
                result.count(),
                sweep.taps().into(),
                8.0 * few(size(result, 1)),
            ),
            Layer::PoolGradient(sweep, _) => (
                input(0).count(),
                sweep.taps().into(),
                8.0 * few(size(result, 1)),
            ),
            Layer::BatchedMatMul => {
                let depth = input(1).shape[input(1).shape.len() - 2];
                (
                    result.count(),
                    depth,
                    few(size(result, 1)) * few(size(result, 2)),
                )
            }
            Layer::Attention(heads) | Layer::AttentionGradient(heads) => {
                let products = if node.results.len() == 1 { 2.0 } else { 5.0 };
                let sparseness = few(size(result, 1) / heads.count) * few(size(result, 2));
                (result.count(), input(2).shape[1], products * sparseness)
            }
            Layer::ProjectedLoss { gradients, .. } => {
                let products = 1 + u8::from(gradients[0]) + u8::from(gradients[1]);
                let sparseness = few(size(input(0), 1)) * few(size(input(0), 2));
                (
                    input(0).count(),
                    input(1).shape[0],
                    f64::from(products) * sparseness,
                )
            }
            Layer::Convolution(sweep, _) => (
                result.count(),
                input(1).shape[2],
                sweep.taps() as f64 * few(size(input(1), 1)),
            ),
            Layer::ImageGradient(sweep, _) => {
                (input(0).count(), input(1).shape[2], sweep.taps() as f64)
            }
            Layer::WeightGradient(sweep, ..) => {
                (input(0).count(), result.shape[3], sweep.taps() as f64)
            }
        };
        Self([sums, terms], products / 16.0)
    }

    /// An equal part, for one of a node's stages.
    pub(crate) fn shared_by(self, stages: usize) -> Self {
        Self(self.0, self.1 / stages as f64)
    }

    pub(crate) fn evaluate(self, size: impl Fn(Dim) -> usize) -> f64 {
        size(self.0[0]) as f64 * size(self.0[1]) as f64 * self.1
    }
}
