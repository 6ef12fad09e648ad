//! Finds *folds*: sums and maxima of a last axis that then get that axis back, with a size of one.

use crate::Dim;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::{Op, Reduction};

/// For each node that is a fold or an element-wise function of one: the shape that was folded, and the
/// nodes that can join a chain only together with it, itself among them.
pub(super) struct Folds<'a>(Vec<Option<(&'a [Dim], Vec<usize>)>>);

impl<'a> Folds<'a> {
    pub(super) fn of(ir: &'a Ir, uses: &[usize]) -> Self {
        let mut folds = Self(Vec::new());
        for (index, node) in ir.nodes.iter().enumerate() {
            let found = match node.op {
                Op::Reshape(_) => fold(ir, uses, index),
                Op::Unary(_) | Op::Binary(_) => node.inputs.iter().find_map(|input| {
                    let (shape, _) = folds.behind(ir.producer_index(*input))?;
                    (ir.ty(*input) == ir.ty(node.results[0])).then(|| (shape, vec![index]))
                }),
                _ => None,
            };
            folds.0.push(found);
        }
        folds
    }

    pub(super) fn behind(&self, node: usize) -> Option<(&'a [Dim], &[usize])> {
        self.0[node]
            .as_ref()
            .map(|(shape, members)| (*shape, &members[..]))
    }
}

/// Between a reduction and its reshape there may be operations with scalars, as in a mean.
fn fold<'a>(ir: &'a Ir, uses: &[usize], reshape: usize) -> Option<(&'a [Dim], Vec<usize>)> {
    let Node {
        inputs,
        results,
        shard,
        ..
    } = &ir.nodes[reshape];
    let (mut value, mut members) = (inputs[0], vec![reshape]);
    loop {
        let node = ir.producer(value);
        members.push(ir.producer_index(value));
        let is_scalar = |position: usize| ir.ty(node.inputs[position]).shape.is_empty();
        value = match node.op {
            _ if uses[value.index()] > 1 || node.shard != *shard => return None,
            Op::Unary(_) => node.inputs[0],
            Op::Binary(_) if is_scalar(1) => node.inputs[0],
            Op::Binary(_) if is_scalar(0) => node.inputs[1],
            Op::Reduce(_, axis) => {
                let shape = &ir.ty(node.inputs[0]).shape;
                let (width, leading) = shape.split_last()?;
                let fits = axis == leading.len()
                    && ir.bound(*width) <= Reduction::RUN_CHUNK
                    && ir.ty(results[0]).shape == [leading, &[Dim::ONE]].concat();
                return fits.then_some((shape, members));
            }
            _ => return None,
        };
    }
}
