//! A checked plan for a list of blocks.

use super::{Block, Planner};
use crate::Result;

/// Offsets that are known not to overlap, with their size and its lower bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing;

impl Packing {
    /// Runs a planner, and checks its plan.
    pub fn new(blocks: &[Block], planner: &dyn Planner) -> Result<Self> {
        todo!()
    }

    /// Where each block starts.
    pub fn offsets(&self) -> &[usize] {
        todo!()
    }

    /// The arena's size in bytes.
    pub fn size(&self) -> usize {
        todo!()
    }

    /// The most bytes alive at once. No plan is smaller.
    pub fn lower_bound(&self) -> usize {
        todo!()
    }
}
