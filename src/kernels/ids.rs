//! Where the ids of a lookup lie, and the parts of a gradient that is rows.

use super::{Context, View};
use crate::error::ensure;
use crate::graph::exchange::bag_count;
use crate::graph::ir::{Node, Value};
use crate::graph::op::{BagForm, Grouping, Op, Pooling};
use crate::tensor::grouping::bits_below;
use crate::{Dim, Result};

pub(super) struct IdViews {
    pub ids: View,
    pub offsets: Option<View>,
    pub padding: Option<i64>,
    /// The number of bags, and their length unless they are ragged.
    pub bags: Dim,
    pub length: Dim,
}

/// The length of each bag, for ids of this shape that are not ragged.
fn bag_length(form: BagForm, ids: &[Dim]) -> Dim {
    match (form.pooling, ids) {
        (Pooling::Fixed, [.., length]) => *length,
        _ => Dim::ONE,
    }
}

impl IdViews {
    pub(super) fn new(
        context: &Context,
        form: BagForm,
        ids: Value,
        offsets: Option<Value>,
    ) -> Self {
        let (ids, offsets) = (
            context.view(ids),
            offsets.map(|offsets| context.view(offsets)),
        );
        let bags = bag_count(
            form,
            &ids.shape,
            offsets.as_ref().map(|offsets| &offsets.shape[..]),
        );
        Self {
            length: bag_length(form, &ids.shape),
            padding: form.padding,
            ids,
            offsets,
            bags,
        }
    }

    /// Those of each lookup of a group, if its rows and ids can be numbered together in 64 bits.
    pub(super) fn of_group(
        context: &Context,
        node: &Node,
        grouping: &Grouping,
    ) -> Result<Vec<Self>> {
        let (height, capacity) = (context.ir.bound(grouping.height), grouping.capacity);
        let number_bits = bits_below(capacity + 1);
        ensure!(
            number_bits < u32::BITS && number_bits + bits_below(height) <= u64::BITS,
            "{capacity} ids in a step are too many for {}, which has {height} rows",
            grouping.table
        );
        let mut inputs = node.inputs.iter().copied();
        let lookups = grouping.lookups.iter().map(|(form, _)| {
            let (ids, offsets, _) = form.take(&mut inputs);
            Self::new(context, *form, ids, offsets)
        });
        Ok(lookups.collect())
    }
}

pub(super) struct LookupViews {
    pub ids: Dim,
    pub bag_length: Dim,
    pub gradient: View,
    pub bag_of: Option<View>,
    pub weights: Option<View>,
}

pub(super) struct RowViews {
    pub rows: View,
    pub index: View,
    pub lookups: Vec<LookupViews>,
}

impl RowViews {
    pub(super) fn new(context: &Context, gradient: Value) -> Self {
        let node = context.ir.producer(gradient);
        let Op::SelectedRows(grouping) = &node.op else {
            unreachable!("only selected_rows gives rows");
        };
        let mut inputs = node.inputs[2..].iter().copied();
        let lookups = grouping.lookups.iter().map(|(form, ids)| {
            let (gradient, bag_of, weights) = form.take(&mut inputs);
            LookupViews {
                ids: Dim::product(ids),
                bag_length: bag_length(*form, ids),
                gradient: context.matrix(gradient),
                bag_of: bag_of.map(|value| context.view(value)),
                weights: weights.map(|value| context.view(value)),
            }
        });
        Self {
            lookups: lookups.collect(),
            rows: context.view(node.inputs[0]),
            index: context.view(node.inputs[1]),
        }
    }

    pub(super) fn distinct(&self) -> Dim {
        self.rows.shape[0]
    }
}
