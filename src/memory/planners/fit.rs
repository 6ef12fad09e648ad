//! The three answers to whether blocks fit a capacity.

use crate::Result;
use crate::memory::packing::check_total;
use crate::memory::{Block, Packing, lower_bound};

/// Whether blocks fit a capacity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    /// They do, with this plan.
    Fits(Packing),
    /// No plan fits.
    Impossible {
        /// The most bytes alive at once. If it is within the capacity, the search tried every plan.
        lower_bound: usize,
    },
    /// The planner stopped, so a plan may still exist. This is the smallest that it found.
    GaveUp(Packing),
}

impl Fit {
    /// `attempt` runs only if the lower bound fits. It gives its best plan, or `None` for a proof.
    pub(super) fn judge(
        blocks: &[Block],
        capacity: usize,
        attempt: impl FnOnce() -> Option<Vec<usize>>,
    ) -> Result<Self> {
        check_total(blocks)?;
        let lower_bound = lower_bound(blocks);
        let Some(offsets) = (lower_bound <= capacity).then(attempt).flatten() else {
            return Ok(Self::Impossible { lower_bound });
        };
        let packing = Packing::checked(blocks, offsets)?;
        Ok(match packing.size() <= capacity {
            true => Self::Fits(packing),
            false => Self::GaveUp(packing),
        })
    }
}
