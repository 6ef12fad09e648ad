//! Chooses which ranks hold each weight.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::Layout;
use crate::device::{Share, Spread};
use crate::graph::ir::Ir;
use crate::graph::op::{Op, Role};

/// The parameters that are not simply updated everywhere, by name. Their optimizer state follows
/// them. An owned parameter is itself on every rank, but only its owner updates it.
pub(crate) type Spreads = BTreeMap<String, Spread>;

/// `graphs` are all that will use the weights.
pub(crate) fn spreads(graphs: &[&Ir], share: Share, with_owners: bool) -> Spreads {
    let mut read_whole = BTreeMap::new();
    let mut updated = BTreeMap::new();
    for (ir, node) in graphs
        .iter()
        .flat_map(|ir| ir.nodes.iter().map(move |node| (ir, node)))
    {
        for (position, input) in node.inputs.iter().enumerate() {
            let Some(weight) = ir
                .producer(*input)
                .op
                .weight()
                .filter(|weight| weight.role == Role::Parameter)
            else {
                continue;
            };
            let is_by_row = match (&node.op, position) {
                (Op::Bag(_), 0) | (Op::Slots(_), _) => true,
                (Op::Assign(formula, _), 0) => {
                    let is_rows = ir.ty(node.inputs[formula.results.len()]).layout == Layout::Rows;
                    // Sending a whole table after each step would undo the point of a sparse update.
                    let can_be_owned = !is_rows && !ir.ty(*input).shape.is_empty();
                    updated.extend(can_be_owned.then(|| (&weight.name, ir.bytes(*input))));
                    is_rows
                }
                _ => false,
            };
            *read_whole.entry(&weight.name).or_insert(false) |= !is_by_row;
        }
    }
    let tables = read_whole.iter().filter(|(_, whole)| !**whole);
    let mut spreads: Spreads = tables
        .map(|(name, _)| (name.to_string(), Spread::Dealt(share)))
        .collect();

    // The largest first, each to the rank that has least so far.
    let mut owned: Vec<_> = updated.into_iter().filter(|_| with_owners).collect();
    owned.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let mut loads = vec![0; share.count];
    for (name, bytes) in owned {
        let owner = (0..share.count)
            .min_by_key(|rank| loads[*rank])
            .expect("there is a rank");
        loads[owner] += bytes;
        spreads.insert(name.clone(), Spread::Owned(owner, share));
    }
    spreads
}
