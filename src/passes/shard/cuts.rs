//! How each primitive can be cut along an axis. One that has no rule here is given whole inputs.

use crate::Dim;
use crate::graph::ir::{Ir, Node};
use crate::graph::layer::Layer;
use crate::graph::op::{Op, Reduction, Source};
use crate::graph::scalar::Binary;

/// One way to do a node in pieces.
pub(super) struct Cut {
    /// The axis along which each input is cut, if it is.
    pub inputs: Vec<Option<usize>>,
    pub results: Vec<Piece>,
}

/// What each piece of the work gives.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    /// A part of the result, along this axis.
    Along(usize),
    /// A term of the result. This joins two terms.
    Term(Binary),
}

/// Every way, whether or not its axes are the batch's.
pub(super) fn cuts(ir: &Ir, node: &Node) -> Vec<Cut> {
    let Some(result) = node.results.first() else {
        return Vec::new();
    };
    let (shape, input) = (&ir.ty(*result).shape, |position: usize| {
        &ir.ty(node.inputs[position]).shape
    });
    let cut = |inputs, piece| Cut {
        inputs,
        results: vec![piece],
    };
    let along = |inputs: &dyn Fn(usize) -> Option<Vec<Option<usize>>>| -> Vec<Cut> {
        (0..shape.len())
            .filter_map(|axis| Some(cut(inputs(axis)?, Piece::Along(axis))))
            .collect()
    };
    let all = |axis| vec![Some(axis); node.inputs.len()];
    match &node.op {
        Op::Source(Source::Noise(..), _) => along(&|axis| (axis == 0).then(Vec::new)),
        Op::Unary(_) | Op::Binary(_) | Op::Cast(_) | Op::Copy | Op::Broadcast(_) => {
            along(&|axis| {
                let own = |sizes: &[Dim]| {
                    (axis + sizes.len())
                        .checked_sub(shape.len())
                        .filter(|own| sizes[*own] != Dim::ONE)
                };
                Some(
                    (0..node.inputs.len())
                        .map(|position| own(input(position)))
                        .collect(),
                )
            })
        }
        Op::Permute(axes) => along(&|axis| Some(all(axes[axis]))),
        Op::Slice { axis: other, .. } | Op::Concat(other) => {
            along(&|axis| (axis != *other).then(|| all(axis)))
        }
        Op::Class(..) => along(&|axis| Some(all(axis))),
        // Two axes start at the same elements if as many come before each.
        Op::Reshape(_) => along(&|axis| {
            let starts_alike =
                |own: &usize| Dim::product(&input(0)[..*own]) == Dim::product(&shape[..axis]);
            (0..input(0).len()).rfind(starts_alike).map(all)
        }),
        Op::Reduce(reduction, reduced) => {
            let join = if *reduction == Reduction::Sum {
                Binary::Add
            } else {
                Binary::Maximum
            };
            let mut cuts = along(&|axis| Some(all(axis + usize::from(axis >= *reduced))));
            cuts.insert(*reduced, cut(all(*reduced), Piece::Term(join)));
            cuts
        }
        Op::MatMul(None) => {
            let last = shape.len() - 1;
            let mut cuts = along(&|axis| {
                Some(if axis == last {
                    vec![None, Some(1)]
                } else {
                    vec![Some(axis), None]
                })
            });
            cuts.insert(
                last,
                cut(vec![Some(last), Some(0)], Piece::Term(Binary::Add)),
            );
            cuts
        }
        Op::Layer(layer) => Vec::from_iter(cut_layer(ir, node, *layer)),
        _ => Vec::new(),
    }
}

/// Layers are cut along their first axis.
fn cut_layer(ir: &Ir, node: &Node, layer: Layer) -> Option<Cut> {
    let (along, term) = (Piece::Along(0), Piece::Term(Binary::Add));
    let mut cut = Cut {
        inputs: vec![Some(0); node.inputs.len()],
        results: vec![along; node.results.len()],
    };
    match layer {
        Layer::Positions(_) => return None,
        Layer::BatchedMatMul => {
            let shape = &ir.ty(node.results[0]).shape;
            for (axis, input) in cut.inputs.iter_mut().zip(&node.inputs) {
                let own = &ir.ty(*input).shape;
                *axis = (own.len() == shape.len() && own[0] == shape[0]).then_some(0);
            }
            return (shape.len() > 2).then_some(cut);
        }
        // What is empty, or only room for logits, is never read, and so never added up.
        Layer::ProjectedLoss { gradients, .. } => {
            cut.inputs[1] = None;
            cut.results = vec![along, if gradients[0] { along } else { term }, term, term];
        }
        Layer::Convolution(..) | Layer::ImageGradient(..) => cut.inputs[1] = None,
        Layer::WeightGradient(..) => cut.results[0] = term,
        Layer::Attention(_)
        | Layer::AttentionGradient(_)
        | Layer::Pool(..)
        | Layer::PoolGradient(..) => {}
    }
    Some(cut)
}

/// The operation for a piece whose result has `shape`, and starts at `start` along its cut axis.
pub(super) fn op_for_piece(op: &Op, shape: Vec<Dim>, start: Dim) -> Op {
    match op {
        Op::Source(Source::Noise(stream, _), ty) => {
            let first = start * Dim::product(&shape[1..]);
            Op::Source(
                Source::Noise(*stream, first),
                crate::graph::Type::dense(ty.dtype, shape),
            )
        }
        Op::Reshape(_) => Op::Reshape(shape),
        Op::Broadcast(_) => Op::Broadcast(shape),
        other => other.clone(),
    }
}
