//! Joins exchanges that do not depend on each other, so that small values share a message.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::Result;
use crate::error::MIB;
use crate::graph::exchange::Exchange;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::Op;
use crate::passes::rewrite::Rewrite;

/// Large enough to hide a message's latency, and small enough that the first leaves early.
const BUCKET: usize = 4 * MIB;

/// Also adds the barrier.
pub(super) fn into_buckets(ir: &Ir) -> Result<Ir> {
    let (leaders, mut buckets) = buckets(ir);
    // A bucket stands where its first member did, but must wait for the inputs of all.
    let (mut waiting, mut readers) = (vec![0; ir.nodes.len()], vec![Vec::new(); ir.nodes.len()]);
    for (node, leader) in ir.nodes.iter().zip(&leaders) {
        waiting[*leader] += node.inputs.len();
        node.inputs
            .iter()
            .for_each(|input| readers[leaders[ir.producer_index(*input)]].push(*leader));
    }
    let unblocked =
        (0..waiting.len()).filter(|index| waiting[*index] == 0 && leaders[*index] == *index);
    let mut ready: BinaryHeap<_> = unblocked.map(Reverse).collect();
    let mut rewrite = Rewrite::of(ir);
    while let Some(Reverse(index)) = ready.pop() {
        rewrite.keep(buckets.remove(&index).as_ref().unwrap_or(&ir.nodes[index]))?;
        for reader in &readers[index] {
            waiting[*reader] -= 1;
            ready.extend((waiting[*reader] == 0).then_some(Reverse(*reader)));
        }
    }
    let barrier = Exchange {
        round: usize::MAX,
        turn: 0,
        parcels: Vec::new(),
    };
    rewrite.add(&ir.nodes[0], Op::Exchange(barrier), Vec::new())?;
    rewrite.finish()
}

/// For each node, itself or the first of its bucket; and each bucket as one node, by its first.
fn buckets(ir: &Ir) -> (Vec<usize>, BTreeMap<usize, Node>) {
    // The rounds that are over when each node's results exist.
    let (mut rounds, mut exchanges) = (Vec::new(), Vec::new());
    for (index, node) in ir.nodes.iter().enumerate() {
        let round = node
            .inputs
            .iter()
            .map(|input| rounds[ir.producer_index(*input)])
            .max()
            .unwrap_or(0);
        rounds.push(round + usize::from(matches!(node.op, Op::Exchange(_))));
        if let Op::Exchange(exchange) = &node.op {
            exchanges.push((round, exchange, index));
        }
    }
    // So far a turn is the place of the value in the step, so buckets fill as gradients become ready.
    exchanges.sort_by_key(|(round, exchange, _)| (*round, exchange.turn));

    let (mut leaders, mut buckets) = (Vec::from_iter(0..ir.nodes.len()), BTreeMap::new());
    let mut rest = &exchanges[..];
    while let [(round, _, leader), ..] = *rest {
        let mut bucket = Exchange {
            round,
            turn: buckets.len(),
            parcels: Vec::new(),
        };
        let (mut inputs, mut results, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let [(own_round, exchange, index), others @ ..] = rest
            && *own_round == round
            && bytes < BUCKET
        {
            bytes += exchange.parcels[0].bytes;
            bucket.parcels.extend(exchange.parcels.clone());
            inputs.extend(&ir.nodes[*index].inputs);
            results.extend(&ir.nodes[*index].results);
            (leaders[*index], rest) = (leader, others);
        }
        buckets.insert(
            leader,
            Node {
                op: Op::Exchange(bucket),
                inputs,
                results,
                ..ir.nodes[leader].clone()
            },
        );
    }
    (leaders, buckets)
}
