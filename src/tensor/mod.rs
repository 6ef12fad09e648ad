//! Data: dense tensors and selected rows. Nothing here knows of graphs.

pub(crate) mod copy;
mod dense;
mod display;
pub(crate) mod grouping;
pub(crate) mod random;
mod rows;
pub(crate) mod walk;

pub use dense::Tensor;
pub(crate) use dense::{checked_count, row_major};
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
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
