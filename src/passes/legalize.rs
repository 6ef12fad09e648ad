//! Adds a copy wherever a node cannot read a value where it lies.

use std::collections::{HashMap, HashSet};

use super::rewrite::Rewrite;
use super::strides::{Pitches, Strided};
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::Op;
use crate::{Layout, Result};

pub(crate) fn legalize(ir: &Ir, pitches: &Pitches) -> Result<Ir> {
    let targets = ir
        .nodes
        .iter()
        .flat_map(|node| &node.inputs[..node.op.targets()]);
    let assigned: HashSet<Value> = targets.copied().collect();
    let mut rewrite = Rewrite::of(ir);
    let mut strided = Vec::new();
    let mut copies = HashMap::new();
    for node in &ir.nodes {
        let mut inputs = rewrite.get_all(&node.inputs);
        for (position, input) in inputs.iter_mut().enumerate().skip(node.op.targets()) {
            let old = node.inputs[position];
            if ir.ty(old).layout != Layout::Dense
                || (can_read(node, position, &strided[input.index()])
                    && !would_change(ir, node, old, &assigned))
            {
                continue;
            }
            if !copies.contains_key(input) {
                copies.insert(*input, rewrite.add(node, Op::Copy, vec![*input])?[0]);
            }
            *input = copies[input];
        }
        rewrite.emit(node, node.op.clone(), inputs)?;
        Strided::catch_up(&mut strided, &rewrite.new, pitches);
    }
    rewrite.finish()
}

fn can_read(node: &Node, position: usize, input: &Strided) -> bool {
    match (&node.op, position) {
        (Op::Reshape(shape), _) => input.reshaped(shape).is_some(),
        (Op::MatMul(_), 0) => input.as_matrix().is_some(),
        (Op::AssignProduct(_), _) | (Op::Slots(_), 2) => true,
        (Op::Layer(layer), _) if layer.reads_strided(position) => true,
        (Op::Bag(_), 0) => input.has_whole_rows(),
        (Op::SelectedRows(grouping), 2..) => {
            let mut positions = 2..;
            let mut lookups = grouping.lookups.iter();
            let is_gradient = lookups.any(|(form, _)| form.take(&mut positions).0 == position);
            if is_gradient {
                input.has_whole_rows()
            } else {
                input.is_contiguous()
            }
        }
        (
            Op::Fused(_)
            | Op::FusedRows(_)
            | Op::ReduceFused(..)
            | Op::MatMul(_)
            | Op::Cast(_)
            | Op::Copy
            | Op::Concat(_),
            _,
        ) => true,
        (op, _) => op.is_view() || input.is_contiguous(),
    }
}

/// Whether the input's memory could be changed, or be gone, before `node` has its use of it.
fn would_change(ir: &Ir, node: &Node, input: Value, assigned: &HashSet<Value>) -> bool {
    let owner = ir.owners(input)[0];
    match node.op {
        // Results are read after the step, when the feeds are returned and the weights unlocked.
        Op::Output(_) => matches!(ir.producer(owner).op, Op::Source(..)),
        // Two assignments could each need to come before the other.
        Op::Assign(..) | Op::AssignProduct(_) | Op::SelectedRows(_) => assigned.contains(&owner),
        _ => false,
    }
}
