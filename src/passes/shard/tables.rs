//! Lookups and updates, of weights that not every rank has.
//!
//! Ids are whole on every rank. So a lookup, and the grouping of its gradient, run once over the whole
//! batch, with the ids that belong elsewhere as padding.

use std::collections::HashMap;

use super::{Form, Sharder, too_many_symbols};
use crate::device::Spread;
use crate::graph::exchange::{ELSEWHERE, Purpose, Routing, bag_count};
use crate::graph::ir::{Symbol, Value};
use crate::graph::op::{BagForm, Grouping, Op, Pooling};
use crate::graph::scalar::Binary;
use crate::{Dim, Result};

/// For each old group, the distinct rows and the index of those that this rank has.
pub(super) type OwnGroups = HashMap<Value, (Dim, Vec<Value>)>;

/// One lookup's old ids and offsets.
#[derive(Clone, Copy)]
struct Lookup {
    form: BagForm,
    ids: Value,
    offsets: Option<Value>,
}

fn here(form: BagForm) -> BagForm {
    BagForm {
        padding: Some(ELSEWHERE),
        ..form
    }
}

impl Sharder<'_> {
    pub(super) fn bag(&mut self, form: BagForm) -> Result<()> {
        let (node, table, result) = (self.node, self.node.inputs[0], self.node.results[0]);
        let (ids, offsets, weights) = form.take(&mut node.inputs[1..].iter().copied());
        let shape = &self.old.ty(result).shape;
        let is_by_example = shape.len() > 1 && self.per_example(shape[0]).is_some();
        let is_dealt = matches!(self.spread_of(table), Spread::Dealt(_));
        if is_dealt {
            let [rows, counts, places] = self.route(
                Purpose::Rows,
                Lookup { form, ids, offsets },
                table,
                is_by_example,
            )?;
            let wanted = match self.old.ty(ids).count() {
                all if is_by_example && offsets.is_none() => {
                    self.portion(all, self.own_shards())?
                }
                all => all,
            };
            let own_table = self.whole(table)?;
            let sent = self.look_up(own_table, rows)?;
            let received = self.exchange(
                result,
                sent,
                is_by_example.then_some(counts),
                vec![wanted, shape[shape.len() - 1]],
            )?;
            let mut inputs = vec![received, places];
            for value in offsets.into_iter().chain(weights) {
                inputs.push(self.whole(value)?);
            }
            self.wholes[result.index()] = Some(self.add(Op::Bag(here(form)), &inputs)?);
        } else {
            self.keep_whole(node)?;
        }
        // On one rank too, so that what follows is cut in the same way.
        if is_by_example {
            self.forms[result.index()] = Form::Split(0, self.parts(result, 0)?);
            self.wholes[result.index()].take_if(|_| is_dealt);
        }
        Ok(())
    }

    pub(super) fn assign(&mut self) -> Result<()> {
        let (node, targets) = (self.node, self.node.op.targets());
        let owner = match self.spread_of(node.inputs[0]) {
            Spread::Owned(owner, _) => Some(owner),
            _ => None,
        };
        let mut inputs = Vec::new();
        for (position, &input) in node.inputs.iter().enumerate() {
            inputs.extend(
                match (
                    self.spread_of(node.inputs[0]),
                    self.forms[input.index()].clone(),
                ) {
                    (Spread::Dealt(_), _) if position == targets => {
                        Some(self.own_rows(input, node.inputs[0])?)
                    }
                    (Spread::Owned(..), Form::Partial(Binary::Add, terms))
                        if position == targets && self.uses[input.index()] == 1 =>
                    {
                        self.total(input, Binary::Add, &terms, owner)?
                    }
                    _ => Some(self.whole(input)?),
                },
            );
        }
        if owner.is_none_or(|owner| owner == self.share.rank) {
            self.rewrite.add(node, node.op.clone(), inputs)?;
        }
        Ok(())
    }

    /// The part of the old `gradient` of `table` that is for this rank's rows.
    fn own_rows(&mut self, gradient: Value, table: Value) -> Result<Value> {
        let node = self.old.producer(gradient);
        let Op::SelectedRows(grouping) = &node.op else {
            unreachable!("a table is dealt out only if its gradient is rows");
        };
        let mut sources = self.old.producer(node.inputs[0]).inputs.iter().copied();
        let lookups = grouping.lookups.iter().map(|(form, _)| {
            let (ids, offsets, _) = form.unweighted().take(&mut sources);
            Lookup {
                form: *form,
                ids,
                offsets,
            }
        });
        let lookups: Vec<_> = lookups.collect();
        let own_table = self.whole(table)?;
        let mut own = Grouping {
            lookups: grouping
                .lookups
                .iter()
                .map(|(form, ids)| (here(*form), ids.clone()))
                .collect(),
            height: self.rewrite.new.ty(own_table).shape[0],
            ..grouping.clone()
        };
        if !self.groups.contains_key(&node.inputs[0]) {
            let group = self.own_group(own.clone(), &lookups, table)?;
            self.groups.insert(node.inputs[0], group);
        }
        let mut inputs;
        (own.distinct, inputs) = self.groups[&node.inputs[0]].clone();
        let mut rest = node.inputs[2..].iter().copied();
        for lookup in lookups {
            let (upstream, bag_of, weights) = lookup.form.take(&mut rest);
            inputs.push(self.bag_gradients(upstream, lookup, table)?);
            for value in bag_of.into_iter().chain(weights) {
                inputs.push(self.whole(value)?);
            }
        }
        self.add(Op::SelectedRows(own), &inputs)
    }

    fn own_group(
        &mut self,
        mut grouping: Grouping,
        lookups: &[Lookup],
        table: Value,
    ) -> Result<(Dim, Vec<Value>)> {
        let mut inputs = Vec::new();
        for lookup in lookups {
            inputs.extend(self.route::<1>(Purpose::OwnIds, *lookup, table, false)?);
            inputs.extend(
                lookup
                    .offsets
                    .map(|offsets| self.whole(offsets))
                    .transpose()?,
            );
        }
        grouping
            .lookups
            .iter_mut()
            .for_each(|(form, _)| *form = form.unweighted());
        grouping.distinct = self.counter(
            "distinct",
            grouping.capacity.min(self.old.bound(grouping.height)),
        )?;
        Ok((
            grouping.distinct,
            self.rewrite.add(self.node, Op::Group(grouping), inputs)?,
        ))
    }

    /// The old `upstream`, right at least in the bags that have a row on this rank.
    fn bag_gradients(&mut self, upstream: Value, lookup: Lookup, table: Value) -> Result<Value> {
        let (shape, Form::Split(0, parts)) = (
            &self.old.ty(upstream).shape,
            self.forms[upstream.index()].clone(),
        ) else {
            return self.whole(upstream);
        };
        let [bags @ .., width] = &shape[..] else {
            unreachable!("a bag has a width")
        };
        if bags.is_empty() || self.wholes[upstream.index()].is_some() {
            return self.whole(upstream);
        }
        let [listed, counts, places] = self.route(Purpose::Gradients, lookup, table, true)?;
        let (own, bags) = (self.join(upstream, 0, &parts)?, Dim::product(bags));
        let own_bags = self.portion(bags, self.own_shards())?;
        let matrix = self.add(Op::Reshape(vec![own_bags, *width]), &[own])?;
        let sent = self.look_up(matrix, listed)?;
        let received = self.exchange(upstream, sent, Some(counts), vec![bags, *width])?;
        self.look_up(received, places)
    }

    fn look_up(&mut self, matrix: Value, rows: Value) -> Result<Value> {
        self.add(
            Op::Bag(BagForm {
                pooling: Pooling::Single,
                weighted: false,
                padding: Some(ELSEWHERE),
            }),
            &[matrix, rows],
        )
    }

    fn route<const N: usize>(
        &mut self,
        purpose: Purpose,
        lookup: Lookup,
        table: Value,
        is_by_example: bool,
    ) -> Result<[Value; N]> {
        let (old, ranks) = (self.old, self.share.count);
        let ids = old.ty(lookup.ids);
        let bags = bag_count(
            lookup.form,
            &ids.shape,
            lookup.offsets.map(|offsets| &old.ty(offsets).shape[..]),
        );
        let mut starts = Vec::new();
        if is_by_example {
            for rank in 0..ranks {
                starts.push(self.portion(bags, 0..self.shards_of(rank).start)?);
            }
            starts.push(bags);
        }
        // One more than can be sent, since each entry is written before it is known to count.
        let sent = match purpose {
            Purpose::OwnIds => Dim::ZERO,
            Purpose::Rows => self.counter("sent", old.bound(ids.count()) + 1)?,
            Purpose::Gradients => {
                let own_bags = self.portion(bags, self.own_shards())?;
                self.counter(
                    "sent",
                    old.bound(ids.count())
                        .min(self.rewrite.new.bound(own_bags) * ranks)
                        + 1,
                )?
            }
        };
        let (height, table) = (old.ty(table).shape[0], old.table_label(table));
        let routing = Routing {
            purpose,
            form: lookup.form,
            share: self.share,
            height,
            table,
            starts,
            sent,
        };
        let inputs = [lookup.ids]
            .into_iter()
            .chain(lookup.offsets)
            .map(|value| self.whole(value))
            .collect::<Result<_>>()?;
        let results = self.rewrite.add(self.node, Op::Route(routing), inputs)?;
        Ok(results
            .try_into()
            .expect("each purpose has its number of results"))
    }

    /// A symbol that a kernel sets.
    fn counter(&mut self, name: &str, bound: usize) -> Result<Dim> {
        let name = format!("{name}{}", self.rewrite.new.symbols.len());
        self.rewrite
            .new
            .add_symbol(Symbol {
                name,
                bound,
                computed: true,
                part: None,
            })
            .ok_or_else(too_many_symbols)
    }
}
