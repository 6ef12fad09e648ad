//! The first heuristic: large blocks choose their places first.

use std::cmp::Reverse;

use super::budget::{Budget, Failure};
use super::occupancy::Occupancy;
use super::timeline::Timeline;
use super::{Block, Planner};

/// Takes blocks by decreasing size, and puts each in the lowest gap that holds it. Its time grows
/// with the number of pairs that are alive together.
#[derive(Clone, Copy, Debug)]
pub struct LargestFirst;

impl Planner for LargestFirst {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        within(blocks, &mut Budget::of(usize::MAX)).expect("the budget has no limit")
    }
}

pub(super) fn within(blocks: &[Block], budget: &mut Budget) -> Result<Vec<usize>, Failure> {
    let (timeline, mut plan) = (Timeline::new(blocks), vec![0; blocks.len()]);
    let offsets = complete(&timeline, &vec![None; timeline.blocks.len()], budget)?;
    timeline.export(&offsets, 0, &mut plan);
    Ok(plan)
}

/// Places the blocks that have no `fixed` offset around those that do.
pub(super) fn complete(
    timeline: &Timeline,
    fixed: &[Option<usize>],
    budget: &mut Budget,
) -> Result<Vec<usize>, Failure> {
    let mut by_size: Vec<_> = timeline.blocks.iter().enumerate().collect();
    by_size.sort_by_key(|&(index, block)| {
        Reverse((fixed[index].is_some(), block.bytes, block.alive.len()))
    });
    let mut occupancy = Occupancy::new(timeline.sections);
    let mut offsets = vec![0; fixed.len()];
    for (index, block) in by_size {
        offsets[index] = occupancy.claim(block, fixed[index], budget)?;
    }
    Ok(offsets)
}
