//! Chooses the order in which nodes run.
//!
//! Nodes keep the order in which they were built, except for *eager* ones, which run as soon as they
//! can. A node is eager once it would free as much as it allocates. So is an assignment, which frees
//! its gradient, but it waits for every check and for every reader of its targets.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::rewrite::Rewrite;
use crate::Result;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{Op, Source};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Eager,
    /// After all tables' slots, so that workers find those side by side.
    Grouping,
    Lazy,
}

pub(crate) fn order(ir: &Ir) -> Result<Ir> {
    let earlier = prerequisites(ir);
    let mut waiting: Vec<usize> = earlier.iter().map(Vec::len).collect();
    let mut later = vec![Vec::new(); earlier.len()];
    for (index, nodes) in earlier.iter().enumerate() {
        nodes.iter().for_each(|node| later[*node].push(index));
    }
    let mut readers = Readers::of(ir);
    let entry = |readers: &Readers, index: usize| {
        let shard = ir.nodes.get(index).map_or(0, |node| node.shard);
        Reverse(((readers.urgency(index), shard), index))
    };
    let unblocked = (0..waiting.len()).filter(|index| waiting[*index] == 0);
    let mut ready: BinaryHeap<_> = unblocked.map(|index| entry(&readers, index)).collect();
    let (mut rewrite, mut done) = (Rewrite::of(ir), vec![false; earlier.len()]);
    while let Some(Reverse((_, index))) = ready.pop() {
        if std::mem::replace(&mut done[index], true) {
            continue;
        }
        let mut changed = Vec::new();
        if let Some(node) = ir.nodes.get(index) {
            rewrite.keep(node)?;
            changed = readers.finish(index);
        }
        later[index].iter().for_each(|next| waiting[*next] -= 1);
        let unblocked = later[index]
            .iter()
            .chain(&changed)
            .filter(|next| waiting[**next] == 0);
        ready.extend(unblocked.map(|next| entry(&readers, *next)));
    }
    assert_eq!(
        rewrite.new.nodes.len(),
        ir.nodes.len(),
        "the order has a cycle"
    );
    rewrite.new.verify_order()?;
    rewrite.finish()
}

/// The nodes that have yet to read each value in the arena.
struct Readers<'a> {
    ir: &'a Ir,
    reads: Vec<Vec<Value>>,
    remaining: Vec<Vec<usize>>,
}

impl<'a> Readers<'a> {
    fn of(ir: &'a Ir) -> Self {
        let reads: Vec<_> = ir.nodes.iter().map(|node| ir.arena_reads(node)).collect();
        let mut remaining = vec![Vec::new(); ir.value_count()];
        for (reader, values) in reads.iter().enumerate() {
            values
                .iter()
                .for_each(|value| remaining[value.index()].push(reader));
        }
        Self {
            ir,
            reads,
            remaining,
        }
    }

    /// Returns the nodes that have now become the last reader of some value. An output reads for ever.
    fn finish(&mut self, node: usize) -> Vec<usize> {
        let is_output = matches!(self.ir.nodes[node].op, Op::Output(_));
        let last_readers = self.reads[node]
            .iter()
            .filter(|_| !is_output)
            .filter_map(|value| {
                let readers = &mut self.remaining[value.index()];
                readers.retain(|reader| *reader != node);
                (readers.len() == 1).then(|| readers[0])
            });
        last_readers.collect()
    }

    fn urgency(&self, index: usize) -> Urgency {
        let (ir, Some(node)) = (self.ir, self.ir.nodes.get(index)) else {
            return Urgency::Eager;
        };
        let dying = self.reads[index]
            .iter()
            .filter(|value| self.remaining[value.index()].len() == 1);
        let bytes = |value: &Value| ir.arena_bytes(*value);
        match node.op {
            // One worker groups ids while the others go on.
            Op::Group(_) => Urgency::Grouping,
            _ if is_always_eager(ir, node)
                || dying.map(bytes).sum::<usize>() >= node.results.iter().map(bytes).sum() =>
            {
                Urgency::Eager
            }
            _ => Urgency::Lazy,
        }
    }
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
    order_exchanges(ir, &mut earlier);
    earlier
}

/// Exchanges go in turn, and the last, the barrier, follows every check. Nothing that is received is
/// read before its whole round has been sent, so that work goes on while buckets travel.
fn order_exchanges(ir: &Ir, earlier: &mut [Vec<usize>]) {
    let exchange = |index: usize| match &ir.nodes[index].op {
        Op::Exchange(exchange) => Some((exchange.round, exchange.turn, index)),
        _ => None,
    };
    let mut exchanges: Vec<_> = (0..ir.nodes.len()).filter_map(exchange).collect();
    exchanges.sort_unstable();
    let Some(&(_, _, barrier)) = exchanges.last() else {
        return;
    };
    exchanges
        .windows(2)
        .for_each(|pair| earlier[pair[1].2].push(pair[0].2));
    let last_of_round: HashMap<_, _> = exchanges
        .iter()
        .map(|(round, _, index)| (*round, *index))
        .collect();
    for (index, node) in ir.nodes.iter().enumerate() {
        let rounds = node
            .inputs
            .iter()
            .filter_map(|input| exchange(ir.producer_index(*input)));
        earlier[index].extend(rounds.map(|(round, ..)| last_of_round[&round]));
        earlier[barrier].extend((node.op.can_refuse() && index != barrier).then_some(index));
    }
}

fn is_always_eager(ir: &Ir, node: &Node) -> bool {
    match &node.op {
        Op::Source(source, _) => !matches!(source, Source::Noise(..)),
        Op::BagOf | Op::Slots(_) | Op::Route(_) | Op::Exchange(_) => true,
        // Single numbers cost nothing to keep, and assignments wait for some of them.
        _ => node
            .results
            .iter()
            .all(|result| ir.ty(*result).shape.is_empty()),
    }
}
