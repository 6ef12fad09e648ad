//! Cuts a step into shards of the batch, and keeps those that this rank runs.
//!
//! How a node is cut depends on the graph and the number of shards, and never on the ranks. Between
//! ranks values are only copied, and sums follow one tree. So the ranks change no bit.

mod buckets;
mod cuts;
mod joins;
mod tables;

use std::ops::Range;

use super::rewrite::Rewrite;
use crate::device::{Share, Spread};
use crate::error::ensure;
use crate::graph::Type;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{Op, Source, Weight};
use crate::graph::parts::Part;
use crate::graph::scalar::Binary;
use crate::{Dim, Error, Layout, Result};
use cuts::{Cut, Piece, cuts, op_for_piece};

/// A batch's symbol, and the shards that it is cut into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shards {
    pub batch: Dim,
    pub count: usize,
}

/// What a value has become. The lists have an entry for each of this rank's shards.
#[derive(Clone)]
enum Form {
    Whole,
    Split(usize, Vec<Value>),
    Partial(Binary, Vec<Value>),
}

struct Sharder<'a> {
    old: &'a Ir,
    /// The node being rewritten.
    node: &'a Node,
    rewrite: Rewrite,
    shards: Option<Shards>,
    share: Share,
    spread: &'a dyn Fn(&Weight) -> Spread,
    forms: Vec<Form>,
    /// Each old value's whole form, once something has needed it.
    wholes: Vec<Option<Value>>,
    uses: Vec<usize>,
    groups: tables::OwnGroups,
}

/// With no `shards`, each rank does all the work, and only the rows of tables are exchanged.
pub(crate) fn shard(
    ir: &Ir,
    shards: Option<Shards>,
    share: Share,
    spread: &dyn Fn(&Weight) -> Spread,
) -> Result<Ir> {
    let mut sharder = Sharder {
        old: ir,
        node: &ir.nodes[0],
        rewrite: Rewrite::of(ir),
        shards,
        share,
        spread,
        forms: vec![Form::Whole; ir.value_count()],
        wholes: vec![None; ir.value_count()],
        uses: ir.use_counts(),
        groups: tables::OwnGroups::new(),
    };
    for node in &ir.nodes {
        sharder.node = node;
        sharder.visit()?;
    }
    let sharded = super::simplify::without_dead_code(&sharder.rewrite.new)?;
    if share.count == 1 {
        Ok(sharded)
    } else {
        buckets::into_buckets(&sharded)
    }
}

/// The two halves of a tree's node. Shards and ranks are both halved so.
fn halves(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + range.len().div_ceil(2);
    [range.start..middle, middle..range.end]
}

impl Sharder<'_> {
    fn visit(&mut self) -> Result<()> {
        let node = self.node;
        match &node.op {
            Op::Source(Source::Weight(weight), ty) => return self.weight(weight, ty),
            Op::Bag(form) => return self.bag(*form),
            Op::Assign(..) => return self.assign(),
            // Its table may need only some of it.
            Op::SelectedRows(_) => return Ok(()),
            Op::Slots(_) => return self.keep_whole(node),
            _ => {}
        }
        for input in &node.inputs {
            ensure!(
                !matches!(self.spread_of(*input), Spread::Dealt(_)),
                "{} is spread over the ranks, so {} at {} cannot read it whole; look it up, or use Weights::get",
                self.old.table_label(*input),
                node.op.name(),
                node.location
            );
        }
        if let Some(terms) = self.partial_inputs() {
            return self.apply_to_terms(terms);
        }
        match self.best_cut() {
            Some(cut) => self.apply_cut(&cut),
            None => self.keep_whole(node),
        }
    }

    fn keep_whole(&mut self, node: &Node) -> Result<()> {
        let inputs = node
            .inputs
            .iter()
            .map(|input| self.whole(*input))
            .collect::<Result<_>>()?;
        let results = self.rewrite.add(node, node.op.clone(), inputs)?;
        node.results
            .iter()
            .zip(results)
            .for_each(|(old, new)| self.wholes[old.index()] = Some(new));
        Ok(())
    }

    fn spread_of(&self, value: Value) -> Spread {
        self.old
            .producer(value)
            .op
            .weight()
            .map_or(Spread::Everywhere, self.spread)
    }

    fn weight(&mut self, weight: &Weight, ty: &Type) -> Result<()> {
        let (spread, mut ty) = ((self.spread)(weight), ty.clone());
        if let Spread::Dealt(_) = spread {
            ty.shape[0] = spread.held(0..self.old.bound(ty.shape[0])).len().into();
        }
        let value = self.add(
            Op::Source(
                Source::Weight(Weight {
                    spread,
                    ..weight.clone()
                }),
                ty,
            ),
            &[],
        )?;
        self.wholes[self.node.results[0].index()] = Some(value);
        Ok(())
    }

    /// The cut that fits the most inputs as they are already cut.
    fn best_cut(&self) -> Option<Cut> {
        let (node, ty) = (self.node, |value: &Value| self.old.ty(*value));
        let split_axis = |input: &Value| match self.forms[input.index()] {
            Form::Split(axis, _) => Some(axis),
            _ => None,
        };
        // Views cost nothing, and ids are wanted whole by their lookups.
        let is_cheap = node.op.is_view()
            || node
                .results
                .iter()
                .all(|result| !ty(result).dtype.is_float());
        if is_cheap && node.inputs.iter().all(|input| split_axis(input).is_none()) {
            return None;
        }
        let is_of_batch = |cut: &Cut| {
            let results = cut.results.iter().map(|piece| {
                if let Piece::Along(axis) = piece {
                    Some(*axis)
                } else {
                    None
                }
            });
            let mut axes = node
                .inputs
                .iter()
                .chain(&node.results)
                .zip(cut.inputs.iter().copied().chain(results));
            axes.all(|(value, axis)| {
                axis.is_none_or(|axis| self.per_example(ty(value).shape[axis]).is_some())
            })
        };
        let misfits = |cut: &Cut| {
            let inputs = node.inputs.iter().map(split_axis).zip(&cut.inputs);
            inputs
                .filter(|(is, wanted)| is.is_some() && is != *wanted)
                .count()
        };
        cuts(self.old, node)
            .into_iter()
            .filter(is_of_batch)
            .min_by_key(misfits)
    }

    fn apply_cut(&mut self, cut: &Cut) -> Result<()> {
        let (node, mut inputs) = (self.node, Vec::new());
        for (input, axis) in node.inputs.iter().zip(&cut.inputs) {
            inputs.push(match axis {
                Some(axis) => self.parts(*input, *axis)?,
                None => vec![self.whole(*input)?; self.own_shards().len()],
            });
        }
        let mut results = Vec::new();
        for (index, shard) in self.own_shards().enumerate() {
            let (mut shape, mut start) = (self.old.ty(node.results[0]).shape.clone(), Dim::ZERO);
            if let Piece::Along(axis) = cut.results[0] {
                (start, shape[axis]) = (
                    self.portion(shape[axis], 0..shard)?,
                    self.portion(shape[axis], shard..shard + 1)?,
                );
            }
            let inputs = inputs.iter().map(|parts| parts[index]).collect();
            results.push(
                self.rewrite
                    .add(node, op_for_piece(&node.op, shape, start), inputs)?,
            );
            self.rewrite.last().shard = shard;
        }
        for (position, (old, piece)) in node.results.iter().zip(&cut.results).enumerate() {
            let pieces = results.iter().map(|results| results[position]).collect();
            self.forms[old.index()] = match *piece {
                Piece::Along(axis) => Form::Split(axis, pieces),
                Piece::Term(join) => Form::Partial(join, pieces),
            };
        }
        Ok(())
    }

    /// The terms of each input, if the node can be done to each term. That saves a sum for each use of a weight.
    fn partial_inputs(&self) -> Option<Vec<Vec<Value>>> {
        let node = self.node;
        let terms = node
            .inputs
            .iter()
            .map(|input| match &self.forms[input.index()] {
                Form::Partial(Binary::Add, terms) if self.uses[input.index()] == 1 => {
                    Some(terms.clone())
                }
                _ => None,
            });
        matches!(
            node.op,
            Op::Binary(Binary::Add) | Op::Reshape(_) | Op::Permute(_)
        )
        .then(|| terms.collect())?
    }

    fn apply_to_terms(&mut self, inputs: Vec<Vec<Value>>) -> Result<()> {
        let mut terms = Vec::new();
        for (index, shard) in self.own_shards().enumerate() {
            terms.push(self.add(
                self.node.op.clone(),
                &Vec::from_iter(inputs.iter().map(|terms| terms[index])),
            )?);
            self.rewrite.last().shard = shard;
        }
        self.forms[self.node.results[0].index()] = Form::Partial(Binary::Add, terms);
        Ok(())
    }

    /// This rank's parts of an old value.
    fn parts(&mut self, value: Value, axis: usize) -> Result<Vec<Value>> {
        if let Form::Split(own, parts) = &self.forms[value.index()]
            && *own == axis
        {
            return Ok(parts.clone());
        }
        let (whole, size) = (self.whole(value)?, self.old.ty(value).shape[axis]);
        let parts = self.own_shards().map(|shard| {
            let (start, length) = (
                self.portion(size, 0..shard)?,
                self.portion(size, shard..shard + 1)?,
            );
            self.add(
                Op::Slice {
                    axis,
                    start,
                    length,
                },
                &[whole],
            )
        });
        parts.collect()
    }

    fn whole(&mut self, value: Value) -> Result<Value> {
        match self.forms[value.index()].clone() {
            _ if self.wholes[value.index()].is_some() => {}
            Form::Split(axis, parts) => {
                self.wholes[value.index()] = Some(self.gather(value, axis, &parts)?)
            }
            Form::Partial(join, terms) => {
                self.wholes[value.index()] = self.total(value, join, &terms, None)?
            }
            Form::Whole => {
                debug_assert_eq!(self.old.ty(value).layout, Layout::Rows);
                self.keep_whole(self.old.producer(value))?;
            }
        }
        Ok(self.wholes[value.index()].expect("it was just made"))
    }

    /// Adds a node with one result.
    fn add(&mut self, op: Op, inputs: &[Value]) -> Result<Value> {
        Ok(self.rewrite.add(self.node, op, inputs.to_vec())?[0])
    }

    /// What `size` is for one example, if it is a multiple of the batch.
    fn per_example(&self, size: Dim) -> Option<Dim> {
        size.checked_div(self.shards?.batch)
    }

    /// How much of `size`, a multiple of the batch, falls to these shards.
    fn portion(&mut self, size: Dim, shards: Range<usize>) -> Result<Dim> {
        let (Shards { batch, count }, each) = self
            .shards
            .zip(self.per_example(size))
            .expect("it is of the batch");
        Ok(self
            .rewrite
            .new
            .examples(Part {
                batch,
                shards,
                count,
            })
            .ok_or_else(too_many_symbols)?
            * each)
    }

    fn shards_of(&self, rank: usize) -> Range<usize> {
        let (mut ranks, mut shards) = (
            0..self.share.count,
            0..self.shards.map_or(0, |shards| shards.count),
        );
        while ranks.len() > 1 {
            let side = usize::from(rank >= halves(ranks.clone())[1].start);
            (ranks, shards) = (halves(ranks)[side].clone(), halves(shards)[side].clone());
        }
        shards
    }

    fn own_shards(&self) -> Range<usize> {
        self.shards_of(self.share.rank)
    }
}

fn too_many_symbols() -> Error {
    Error::Invalid("these shards need more than the 65,535 symbols that a graph can have".into())
}
