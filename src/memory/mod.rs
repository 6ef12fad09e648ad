//! Gives tensors offsets in one arena. It knows sizes and orders, and never operators.

mod bound;
mod packing;
mod planners;
mod pool;
mod verify;

pub use bound::lower_bound;
pub use packing::Packing;
pub use planners::{Combined, Fit, LargestFirst, LowestFirst, NoReuse, Planner, Search};
pub use pool::{AFTER_ALL, ArenaPlan, Lifespan, Rest, Spec, TensorPool};

/// A range of bytes to be placed, and when it is alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its size. If every size is a multiple of some alignment, so is every offset.
    pub bytes: usize,
    /// The orders at which it is alive.
    pub alive: std::ops::Range<usize>,
}

impl Block {
    /// Whether it needs no memory at any order.
    fn is_empty(&self) -> bool {
        self.bytes == 0 || self.alive.is_empty()
    }
}

/// The size of the arena that a plan needs.
fn height(blocks: &[Block], offsets: &[usize]) -> usize {
    let placed = blocks.iter().zip(offsets);
    let needed = placed.filter(|(block, _)| !block.is_empty());
    needed
        .map(|(block, at)| at + block.bytes)
        .max()
        .unwrap_or(0)
}
