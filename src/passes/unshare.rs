//! Gives each user of a cheap value its own copy, which then joins that user's chain.
//!
//! Cheap is a difference or a comparison with something smaller, as with a mean or in a one-hot. Doing it
//! again is quicker than storing the result and reading it back.

use super::rewrite::Rewrite;
use super::simplify::without_dead_code;
use crate::Result;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::Op;
use crate::graph::scalar::Binary;

pub(super) fn unshare(ir: &Ir) -> Result<Ir> {
    let (uses, mut fusible_uses) = (ir.use_counts(), vec![0; ir.value_count()]);
    for node in ir.nodes.iter().filter(|node| is_element_wise(node)) {
        node.inputs
            .iter()
            .for_each(|input| fusible_uses[input.index()] += 1);
    }
    let is_cheap = |node: &Node| {
        let Op::Binary(Binary::Sub | Binary::Equal) = node.op else {
            return false;
        };
        let result = node.results[0];
        let [left, right] = [0, 1].map(|position| ir.ty(node.inputs[position]) == ir.ty(result));
        let is_stored = uses[node.inputs[0].index()] > 1;
        let users = uses[result.index()];
        users > 1 && users == fusible_uses[result.index()] && !right && (!left || is_stored)
    };
    let mut rewrite = Rewrite::of(ir);
    for node in &ir.nodes {
        for source in node.inputs.iter().map(|input| ir.producer(*input)) {
            if is_cheap(source) {
                rewrite.keep(source)?;
            }
        }
        rewrite.keep(node)?;
    }
    without_dead_code(&rewrite.finish()?)
}

fn is_element_wise(node: &Node) -> bool {
    matches!(node.op, Op::Unary(_) | Op::Binary(_))
}
