//! Chooses the order in which nodes run.
//!
//! Nodes keep the order in which they were built, except for *eager* ones, which run as soon as they
//! can. An assignment is eager, so that its gradient is freed at once, but it waits for every check
//! and for every reader of its targets.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::rewrite::Rewrite;
use crate::Result;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::{Op, Source};

pub(crate) fn order(ir: &Ir) -> Result<Ir> {
    let earlier = prerequisites(ir);
    let mut waiting: Vec<usize> = earlier.iter().map(Vec::len).collect();
    let mut later = vec![Vec::new(); earlier.len()];
    for (index, nodes) in earlier.iter().enumerate() {
        nodes.iter().for_each(|node| later[*node].push(index));
    }
    let priority = |index: usize| {
        let is_lazy = ir.nodes.get(index).is_some_and(|node| !is_eager(ir, node));
        // Tables' slots come before their groups, so that workers find them side by side.
        let is_group = ir
            .nodes
            .get(index)
            .is_some_and(|node| matches!(node.op, Op::Group(_)));
        Reverse(((is_lazy, is_group), index))
    };
    let unblocked = (0..waiting.len()).filter(|index| waiting[*index] == 0);
    let mut ready: BinaryHeap<_> = unblocked.map(priority).collect();
    let mut rewrite = Rewrite::of(ir);
    while let Some(Reverse((_, index))) = ready.pop() {
        if let Some(node) = ir.nodes.get(index) {
            rewrite.keep(node)?;
        }
        for next in &later[index] {
            waiting[*next] -= 1;
            ready.extend((waiting[*next] == 0).then(|| priority(*next)));
        }
    }
    assert_eq!(
        rewrite.new.nodes.len(),
        ir.nodes.len(),
        "the order has a cycle"
    );
    rewrite.new.verify_order()?;
    rewrite.finish()
}

/// The nodes that each node must follow. One more entry stands for all checks having passed.
fn prerequisites(ir: &Ir) -> Vec<Vec<usize>> {
    let checks_passed = ir.nodes.len();
    let mut earlier = vec![Vec::new(); checks_passed + 1];
    let (mut assignments, mut insertions) = (HashMap::new(), HashMap::new());
    for (index, node) in ir.nodes.iter().enumerate() {
        earlier[index].extend(node.inputs.iter().map(|input| ir.producer_index(*input)));
        earlier[checks_passed].extend(node.op.can_refuse().then_some(index));
        if node.op.inserts() {
            // Slots go to keys in the order in which the lookups were built.
            earlier[index].extend(insertions.insert(node.inputs[1], index));
        }
        for target in &node.inputs[..node.op.targets()] {
            assignments.insert(*target, index);
            earlier[index].push(checks_passed);
        }
    }
    for (reader, node) in ir.nodes.iter().enumerate() {
        for assignment in ir.reads(node).filter_map(|value| assignments.get(&value)) {
            earlier[*assignment].extend((reader != *assignment).then_some(reader));
        }
    }
    earlier
}

fn is_eager(ir: &Ir, node: &Node) -> bool {
    match &node.op {
        Op::Source(source, _) => !matches!(source, Source::Noise(_)),
        // One worker sorts while the others go on.
        Op::Group(_) | Op::BagOf | Op::Slots(_) => true,
        // Single numbers cost nothing to keep, and assignments wait for some of them.
        op => {
            op.is_alias()
                || node
                    .results
                    .iter()
                    .all(|result| ir.ty(*result).shape.is_empty())
        }
    }
}
