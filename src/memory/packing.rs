//! A checked plan for a list of blocks.

use super::verify::verify;
use super::{Block, Planner, height, lower_bound};
use crate::Result;
use crate::error::ensure;

/// Offsets that are known not to overlap, with their size and its lower bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    offsets: Vec<usize>,
    size: usize,
    lower_bound: usize,
}

impl Packing {
    /// Runs a planner, and checks its plan.
    pub fn new(blocks: &[Block], planner: &dyn Planner) -> Result<Self> {
        check_total(blocks)?;
        Self::checked(blocks, planner.place(blocks))
    }

    pub(super) fn checked(blocks: &[Block], offsets: Vec<usize>) -> Result<Self> {
        verify(blocks, &offsets)?;
        Ok(Self {
            lower_bound: lower_bound(blocks),
            size: height(blocks, &offsets),
            offsets,
        })
    }

    /// Where each block starts.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The arena's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The most bytes alive at once. No plan is smaller.
    pub fn lower_bound(&self) -> usize {
        self.lower_bound
    }
}

/// Planners only add up sizes, so this one check keeps all their arithmetic in range.
pub(super) fn check_total(blocks: &[Block]) -> Result<()> {
    let mut sizes = blocks.iter().map(|block| block.bytes);
    ensure!(
        sizes.try_fold(0, usize::checked_add).is_some(),
        "the sizes add up to more than {} bytes",
        usize::MAX
    );
    Ok(())
}
