//! Ways to choose offsets (RFC 0013). No result depends on the clock or on a hash map's order.

mod budget;
mod combined;
mod draft;
mod fit;
mod largest_first;
mod lowest_first;
mod occupancy;
mod search;
mod skyline;
mod timeline;
mod waiting;

pub use combined::Combined;
pub use fit::Fit;
pub use largest_first::LargestFirst;
pub use lowest_first::LowestFirst;
pub use search::Search;

use super::Block;
use crate::Result;

/// Chooses where blocks lie in the arena.
pub trait Planner: std::fmt::Debug {
    /// An offset for each block. Blocks that are alive together must not overlap.
    ///
    /// The sizes must add up to a `usize`. [`Packing::new`](super::Packing::new) checks that, and
    /// the plan too.
    fn place(&self, blocks: &[Block]) -> Vec<usize>;

    /// Looks for any plan within `capacity`, and checks it.
    fn fit(&self, blocks: &[Block], capacity: usize) -> Result<Fit> {
        Fit::judge(blocks, capacity, || Some(self.place(blocks)))
    }
}

/// Puts blocks end to end. The baseline for size, and the reference for results.
#[derive(Clone, Copy, Debug)]
pub struct NoReuse;

impl Planner for NoReuse {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let mut top = 0;
        let offsets = blocks.iter().map(|block| {
            top += block.bytes;
            top - block.bytes
        });
        offsets.collect()
    }
}
