//! Reads rows of a table by id.

use super::op::{BagForm, Op, Pooling};
use super::{Dim, Variable};
use crate::{DType, Layout};

/// Groups of ids whose rows are pooled, by [`Variable::bag_sum`] or [`Variable::bag_mean`].
#[derive(Clone, Copy, Debug)]
pub struct Bags<'g> {
    pub(crate) pooling: Pooling,
    pub(crate) padding: Option<i64>,
    pub(crate) ids: Variable<'g>,
    pub(crate) offsets: Option<Variable<'g>>,
    pub(crate) weights: Option<Variable<'g>>,
}

impl<'g> Bags<'g> {
    #[track_caller]
    pub(crate) fn single(ids: Variable<'g>) -> Self {
        Self {
            pooling: Pooling::Single,
            padding: None,
            ids: ids.widened(),
            offsets: None,
            weights: None,
        }
    }

    /// Bags of one length: the last axis of `ids`.
    #[track_caller]
    pub fn fixed(ids: Variable<'g>) -> Self {
        Self {
            pooling: Pooling::Fixed,
            ..Self::single(ids)
        }
    }

    /// Bags of any length. Each starts in `ids` at its offset, and ends where the next starts.
    #[track_caller]
    pub fn ragged(ids: Variable<'g>, offsets: Variable<'g>) -> Self {
        Self {
            pooling: Pooling::Ragged,
            offsets: Some(offsets.widened()),
            ..Self::single(ids)
        }
    }

    /// Multiplies each row by a weight. `weights` has the shape of the ids.
    pub fn weighted(self, weights: Variable<'g>) -> Self {
        Self {
            weights: Some(weights),
            ..self
        }
    }

    /// Skips this id: it adds nothing, is not counted, and gets no gradient. It need not be a row.
    pub fn padding(self, id: i64) -> Self {
        Self {
            padding: Some(id),
            ..self
        }
    }

    pub(crate) fn form(self) -> BagForm {
        BagForm {
            pooling: self.pooling,
            weighted: self.weights.is_some(),
            padding: self.padding,
        }
    }

    /// The bag that each id is in, if the bags are ragged.
    #[track_caller]
    pub(crate) fn bag_of(self) -> Option<Variable<'g>> {
        Some(self.ids.graph.apply(Op::BagOf, &[self.ids, self.offsets?]))
    }
}

impl<'g> Variable<'g> {
    /// Integers of any width, as `i64`. Other types are left for the rule to refuse.
    #[track_caller]
    pub(super) fn widened(self) -> Self {
        if self.dtype().is_integer() {
            return self.cast(DType::I64);
        }
        self
    }

    /// The row of this table for each id. Its gradient is rows.
    #[track_caller]
    pub fn lookup(self, ids: Self) -> Self {
        self.bag_sum(Bags::single(ids))
    }

    /// The sum of this table's rows over each bag. Its gradient is rows.
    #[track_caller]
    pub fn bag_sum(self, bags: Bags<'g>) -> Self {
        let inputs = [Some(self), Some(bags.ids), bags.offsets, bags.weights];
        let inputs: Vec<_> = inputs.into_iter().flatten().collect();
        self.graph.apply(Op::Bag(bags.form()), &inputs)
    }

    /// Each bag's sum, divided by its length or its total weight, unless that is zero.
    #[track_caller]
    pub fn bag_mean(self, bags: Bags<'g>) -> Self {
        let sum = self.bag_sum(bags);
        if bags.pooling == Pooling::Fixed && bags.weights.is_none() && bags.padding.is_none() {
            return sum.per(bags.ids.dim(-1));
        }
        let total = sum
            .scalar(1.0)
            .broadcast([self.dim(0), Dim::ONE])
            .bag_sum(bags);
        sum / (total + total.equal(0.0))
    }

    /// For each of these classes, a new last axis that is 1 at the class and 0 elsewhere.
    /// In `f32` there can be at most 2^24 classes.
    #[track_caller]
    pub fn one_hot(self, classes: impl Into<Dim>) -> Self {
        let [own, all] = self.beside_classes(classes.into(), self.graph.dtype());
        own.equal(all)
    }

    /// As floats: these classes with a new last axis, and all `count` classes.
    #[track_caller]
    pub(crate) fn beside_classes(self, count: Dim, dtype: DType) -> [Self; 2] {
        let own = self.widened().then(Op::Class(count, dtype));
        [own.unsqueeze(-1), self.graph.positions(count).cast(dtype)]
    }

    /// The whole tensor that rows stand for. A dense value is returned as it is.
    #[track_caller]
    pub fn to_dense(self) -> Self {
        match self.layout() {
            Layout::Dense => self,
            _ => self.then(Op::ToDense),
        }
    }

    /// The rows that it lists, sorted and unique, if this is rows.
    pub(crate) fn distinct_rows(self) -> Option<Self> {
        let ir = self.graph.ir();
        let node = ir.producer(self.value?);
        matches!(node.op, Op::SelectedRows(_)).then(|| self.graph.variable(node.inputs[0]))
    }

    /// The distinct rows and their summed slices, if this is rows.
    #[track_caller]
    pub(crate) fn merged(self) -> Option<[Self; 2]> {
        let rows = self.distinct_rows()?;
        Some([rows, self.then(Op::Merge(rows.dim(0)))])
    }
}
