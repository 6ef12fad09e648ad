//! Data: dense and sparse tensors, and the index of a keyed table. Nothing here knows of graphs.

mod array;
mod coo;
pub(crate) mod copy;
mod dense;
mod display;
pub(crate) mod grouping;
pub(crate) mod keys;
mod parts;
mod placed;
pub(crate) mod random;
mod row_math;
mod rows;
pub(crate) mod support;
pub(crate) mod walk;

pub use array::Array;
pub use coo::{CoalescedCoo, SparseCoo};
pub use dense::Tensor;
pub(crate) use dense::{checked_count, row_major};
pub use parts::Copyable;
pub use placed::{Placed, copy_async, copy_sync};
pub use rows::{MergedRows, SelectedRows};

/// The most axes that a tensor can have.
pub(crate) const MAX_RANK: usize = 8;

/// How a tensor's elements are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Every element is stored.
    Dense,
    /// Some rows are stored, and the others are zero.
    Rows,
    /// Some entries are stored with their coordinates, and the others are zero.
    Coo,
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
