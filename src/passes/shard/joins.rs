//! Makes a value whole, from the parts or the terms that shards and ranks have.

use std::ops::Range;

use super::{Sharder, halves};
use crate::graph::Type;
use crate::graph::exchange::{Exchange, Parcel};
use crate::graph::ir::Value;
use crate::graph::op::{Op, Source};
use crate::graph::scalar::Binary;
use crate::{DType, Dim, Result, Tensor};

/// Sending a sum this small to every rank costs less than a second round.
const SMALL: usize = 1024;

impl Sharder<'_> {
    /// Sends `sent` to every rank, or so many of its rows to each. `origin` is the old value that it serves.
    pub(super) fn exchange(
        &mut self,
        origin: Value,
        sent: Value,
        counts: Option<Value>,
        shape: Vec<Dim>,
    ) -> Result<Value> {
        let result = Type::dense(self.rewrite.new.ty(sent).dtype, shape);
        let parcel = Parcel {
            is_counted: counts.is_some(),
            result,
            bytes: self.old.bytes(origin),
        };
        let exchange = Exchange {
            round: 0,
            turn: origin.index(),
            parcels: vec![parcel],
        };
        self.add(
            Op::Exchange(exchange),
            &Vec::from_iter([sent].into_iter().chain(counts)),
        )
    }

    /// This rank's `parts` of the old `value`, as one.
    pub(super) fn join(&mut self, value: Value, axis: usize, parts: &[Value]) -> Result<Value> {
        // The rule for joining parts looks for the symbol of their total.
        self.portion(self.old.ty(value).shape[axis], self.own_shards())?;
        if let [only] = parts {
            Ok(*only)
        } else {
            self.add(Op::Concat(axis), parts)
        }
    }

    pub(super) fn gather(&mut self, value: Value, axis: usize, parts: &[Value]) -> Result<Value> {
        let (own, mut shape) = (
            self.join(value, axis, parts)?,
            self.old.ty(value).shape.clone(),
        );
        if self.share.count == 1 {
            return Ok(own);
        }
        // What ranks send lies end to end, so the cut axis must come first.
        let mut axes = Vec::from_iter(0..shape.len());
        axes.swap(0, axis);
        shape.swap(0, axis);
        let sent = self.add(Op::Permute(axes.clone()), &[own])?;
        let all = self.exchange(value, sent, None, shape)?;
        self.add(Op::Permute(axes), &[all])
    }

    /// The total of the old `value`, of which this rank has `terms`. With an `owner`, only that rank gets it.
    pub(super) fn total(
        &mut self,
        value: Value,
        join: Binary,
        terms: &[Value],
        owner: Option<usize>,
    ) -> Result<Option<Value>> {
        let own = self.tree(join, terms, Some(self.own_shards()))?;
        let (ty, ranks, me) = (self.old.ty(value), self.share.count, self.share.rank);
        if ranks == 1 {
            return Ok(Some(own));
        }
        // How many of the elements each rank adds up.
        let pieces: Option<Vec<_>> = match (owner, ty.count().as_constant()) {
            (Some(owner), Some(count)) => Some(
                (0..ranks)
                    .map(|rank| if rank == owner { count } else { 0 })
                    .collect(),
            ),
            (None, Some(count)) if ranks > 2 && count > SMALL => Some(
                (0..ranks)
                    .map(|rank| count * (rank + 1) / ranks - count * rank / ranks)
                    .collect(),
            ),
            _ => None,
        };
        let length = pieces
            .as_ref()
            .map_or(ty.count(), |pieces| pieces[me].into());
        let counts = pieces.map(|pieces| {
            let counts = Tensor::from_fn([ranks], |rank| pieces[rank] as i64)?;
            self.add(
                Op::Source(Source::Constant(counts), Type::dense(DType::I64, [ranks])),
                &[],
            )
        });
        let (counts, flat) = (
            counts.transpose()?,
            self.add(Op::Reshape(vec![ty.count()]), &[own])?,
        );
        let received = self.exchange(value, flat, counts, vec![ranks.into(), length])?;
        let terms = (0..ranks).map(|rank| {
            self.add(
                Op::Slice {
                    axis: 0,
                    start: rank.into(),
                    length: Dim::ONE,
                },
                &[received],
            )
        });
        let terms: Vec<_> = terms.collect::<Result<_>>()?;
        let sum = self.tree(join, &terms, None)?;
        match owner {
            Some(owner) if owner != me => Ok(None),
            None if counts.is_some() => self.exchange(value, sum, None, ty.shape.clone()).map(Some),
            _ => self.add(Op::Reshape(ty.shape.clone()), &[sum]).map(Some),
        }
    }

    /// If the terms are those of `shards`, each sum runs with the last shard that it needs.
    fn tree(
        &mut self,
        join: Binary,
        terms: &[Value],
        shards: Option<Range<usize>>,
    ) -> Result<Value> {
        if let [only] = terms {
            return Ok(*only);
        }
        let mut sums = Vec::new();
        for (side, half) in halves(0..terms.len()).into_iter().enumerate() {
            sums.push(self.tree(
                join,
                &terms[half],
                shards.clone().map(|shards| halves(shards)[side].clone()),
            )?);
        }
        let sum = self.add(Op::Binary(join), &sums)?;
        self.rewrite.last().shard = shards.map_or(0, |shards| shards.end - 1);
        Ok(sum)
    }
}
