//! Gives tensors offsets in one arena. It knows sizes and orders, and never operators.

mod packing;
mod planners;
mod pool;
mod verify;

pub use packing::Packing;
pub use planners::{Combined, Fit, LargestFirst, LowestFirst, NoReuse, Planner, Search};
pub use pool::{ArenaPlan, TensorPool};

/// A range of bytes to be placed, and when it is alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its size, a multiple of the alignment.
    pub bytes: usize,
    /// The orders at which it is alive.
    pub alive: std::ops::Range<usize>,
}
