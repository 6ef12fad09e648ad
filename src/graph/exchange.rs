//! The two primitives that only a step on several ranks has.

use super::op::{BagForm, Pooling};
use super::{Dim, Type};
use crate::DType;
use crate::device::Share;

/// Values that travel together. With none, it is the barrier between all checks and all updates.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    /// Every rank makes its exchanges in this order. Those of one round do not depend on each other.
    pub round: usize,
    pub turn: usize,
    pub parcels: Vec<Parcel>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parcel {
    /// Whether each rank gets the next so many rows, and not all of them.
    pub is_counted: bool,
    /// Room for what is received.
    pub result: Type,
    /// A size that all ranks agree on, for filling buckets.
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Routing {
    pub purpose: Purpose,
    pub form: BagForm,
    pub share: Share,
    /// The whole table's rows, and how errors name it.
    pub height: Dim,
    pub table: String,
    /// The bag at which each rank's examples start, and then their end. Empty if each has all.
    pub starts: Vec<Dim>,
    /// A symbol that it sets: the length of the list to send.
    pub sent: Dim,
}

/// The first two give a list to send, a count for each rank, and places in what is received.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// The list is of this rank's rows, and each id of its examples has a place.
    Rows,
    /// The list is of this rank's bags, and each bag that has one of its rows has a place.
    Gradients,
    /// Gives each id's number on this rank, if its row is here.
    OwnIds,
}

/// What an id or a bag that is not this rank's becomes.
pub(crate) const ELSEWHERE: i64 = -1;

/// The number of bags, given the shapes of the ids and of any offsets.
pub(crate) fn bag_count(form: BagForm, ids: &[Dim], offsets: Option<&[Dim]>) -> Dim {
    Dim::product(offsets.unwrap_or(&ids[..ids.len() - usize::from(form.pooling == Pooling::Fixed)]))
}

impl Routing {
    pub(super) fn types(&self, operands: &[&Type]) -> Vec<Type> {
        let places = match self.purpose {
            Purpose::OwnIds => return vec![operands[0].clone()],
            Purpose::Rows => operands[0].clone(),
            Purpose::Gradients => {
                let offsets = operands.get(1).map(|offsets| &offsets.shape[..]);
                Type::dense(
                    DType::I64,
                    [bag_count(self.form, &operands[0].shape, offsets)],
                )
            }
        };
        vec![
            Type::dense(DType::I64, [self.sent]),
            Type::dense(DType::I64, [self.share.count]),
            places,
        ]
    }
}
