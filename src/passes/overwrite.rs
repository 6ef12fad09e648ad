//! Finds the arguments that a node's result can overwrite.

use super::strides::Strided;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::Op;

/// The values of which `node` reads each element only to make the result's element in the same
/// position, or before it makes any of that row: a chain's root is its last term. The result can take
/// the memory of one that nothing reads afterwards.
pub(crate) fn overwritable(ir: &Ir, strided: &[Strided], node: &Node) -> Vec<Value> {
    let first_argument = match node.op {
        Op::Fused(_) | Op::FusedRows(_) => 0,
        Op::MatMul(Some(_)) => 2,
        _ => return Vec::new(),
    };
    let result = ir.ty(node.results[0]);
    let is_in_step = |position: usize, input: Value| {
        let view = &strided[input.index()];
        position >= first_argument
            && ir.ty(input) == result
            && ir.ty(view.owner).count() == result.count()
            && view.is_contiguous()
    };
    let mut owners = ir.arena_reads(node);
    for (position, input) in node.inputs.iter().enumerate() {
        owners
            .retain(|owner| *owner != strided[input.index()].owner || is_in_step(position, *input));
    }
    owners
}
