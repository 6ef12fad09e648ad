//! Chooses the kernels for the primitives of layers.

use super::attention::Attention;
use super::channelwise::Channelwise;
use super::convolution::{Convolution, Operands};
use super::instruction_set::VectorKernel;
use super::products::Products;
use super::projection;
use super::vector::Real;
use super::winograd::Winograd;
use crate::Result;
use crate::graph::ir::Node;
use crate::graph::layer::{Layer, Pooled};
use crate::kernels::{Context, Frame, Kernel, Lowered, Scratch, View};

pub(super) fn lower<T: Real>(context: &Context, node: &Node, layer: Layer) -> Lowered {
    let set = context.instruction_set;
    let kernel = match layer {
        Layer::Positions(_) => Box::new(Positions(context.view(node.results[0]))),
        Layer::BatchedMatMul => Products::<T>::batched(context, node).on(set),
        Layer::Attention(heads) | Layer::AttentionGradient(heads) => {
            Attention::<T>::new(context, node, heads).on(set)
        }
        Layer::ProjectedLoss { chunk, gradients } => {
            return projection::lower::<T>(context, node, chunk, gradients);
        }
        Layer::Convolution(sweep, groups)
        | Layer::ImageGradient(sweep, groups)
        | Layer::WeightGradient(sweep, groups, _) => {
            let of = Operands::of(context, node, layer);
            if of.channels() == [groups; 2] {
                Channelwise::<T>::convolution(of, sweep).on(set.for_runs_of(groups))
            } else if groups == 1 && Winograd::<T>::suits(&of, sweep) {
                Winograd::<T>::new(of, sweep).on(set)
            } else {
                Convolution::<T>::new(of, sweep, groups).on(set)
            }
        }
        // Scalar code would compare with branches, whose way cannot be guessed.
        Layer::Pool(sweep, Pooled::Max) | Layer::PoolGradient(sweep, Pooled::Max) => {
            Channelwise::<T>::pool(context, node, layer, sweep).on(set)
        }
        Layer::Pool(sweep, _) | Layer::PoolGradient(sweep, _) => {
            let channels = context.ir.ty(node.results[0]).shape[3].factor();
            Channelwise::<T>::pool(context, node, layer, sweep).on(set.for_runs_of(channels))
        }
    };
    kernel.into()
}

struct Positions(View);

impl Kernel for Positions {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let positions = frame.flat::<i64>(&self.0).into_mut_slice();
        positions
            .iter_mut()
            .zip(0..)
            .for_each(|(element, position)| *element = position);
        Ok(())
    }
}
