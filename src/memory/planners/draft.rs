//! A plan under improvement, split into parts that cannot affect each other.

use super::Block;
use super::budget::{Budget, Failure};
use super::largest_first::complete;
use super::lowest_first::attempts;
use super::search::solve;
use super::timeline::Timeline;
use crate::memory::height;

pub(super) struct Draft {
    /// The best plan so far, in the caller's order. It is valid once [`Draft::fill`] has run.
    pub offsets: Vec<usize>,
    pub lower_bound: usize,
    parts: Vec<Part>,
}

/// Blocks that meet no others, except those that lie wholly beneath `base`.
struct Part {
    timeline: Timeline,
    base: usize,
    /// Where its best plan ends, once it has one.
    top: Option<usize>,
}

impl Part {
    fn fits(&self, capacity: usize) -> bool {
        self.top.is_some_and(|top| top <= capacity)
    }

    /// Tries `candidates` until one fits `goal`, writes the best to `plan`, and returns its top.
    fn best_of(
        &self,
        candidates: impl IntoIterator<Item = Vec<usize>>,
        goal: usize,
        plan: &mut [usize],
    ) -> Option<usize> {
        let mut best = self.top;
        for offsets in candidates {
            let top = self.base + height(&self.timeline.blocks, &offsets);
            if best.is_none_or(|best| top < best) {
                best = Some(top);
                self.timeline.export(&offsets, self.base, plan);
            }
            if top <= goal {
                break;
            }
        }
        best
    }
}

impl Draft {
    pub fn new(blocks: &[Block]) -> Self {
        let whole = Timeline::new(blocks);
        let groups = groups(&whole.blocks);
        let (mut offsets, mut parts) = (vec![0; blocks.len()], Vec::new());
        // The blocks at the bottom that are still alive: the section where each ends, and its top.
        let mut beneath: Vec<(usize, usize)> = Vec::new();
        let mut index = 0;
        while let Some(Block { bytes, alive }) = whole.blocks.get(index) {
            while beneath.pop_if(|(end, _)| *end <= alive.start).is_some() {}
            let base = beneath.last().map_or(0, |(_, top)| *top);
            let Group { next, end } = groups[index];
            if alive.end == end {
                // It spans its whole group, so it can trade places with all that lies under it.
                offsets[whole.origins[index]] = base;
                beneath.push((end, base + bytes));
                index += 1;
            } else {
                let timeline = whole.slice(index..next, alive.start..end);
                parts.push(Part {
                    timeline,
                    base,
                    top: None,
                });
                index = next;
            }
        }
        Self {
            offsets,
            lower_bound: whole.lower_bound(),
            parts,
        }
    }

    pub fn size(&self) -> usize {
        let tops = self.parts.iter().filter_map(|part| part.top);
        tops.fold(self.lower_bound, usize::max)
    }

    /// The nodes that take about as long as one round of lowest first.
    pub fn round_cost(&self) -> usize {
        let counts = self.parts.iter().map(|part| part.timeline.blocks.len());
        counts
            .map(|count| count * (1 + count.ilog2() as usize) / 2)
            .sum()
    }

    /// Plans each part lowest first, until it fits `goal` or has had its rounds.
    pub fn fill(&mut self, goal: usize, rounds: usize) {
        for part in &mut self.parts {
            let plans = attempts(&part.timeline, &part.timeline, Some).take(rounds);
            part.top = part.best_of(plans, goal, &mut self.offsets);
        }
    }

    /// Like [`Draft::fill`], but for only the longest-lived `share` of the area. Alone, those blocks
    /// lie close together, and the others then fill their gaps, largest first.
    pub fn layer(&mut self, goal: usize, rounds: usize, share: f64, budget: &mut Budget) {
        for part in self.parts.iter_mut().filter(|part| !part.fits(goal)) {
            let long = part.timeline.longest(share);
            let finish = |offsets| {
                let mut fixed = vec![None; part.timeline.blocks.len()];
                for (&origin, offset) in long.origins.iter().zip(offsets) {
                    fixed[origin] = Some(offset);
                }
                complete(&part.timeline, &fixed, budget).ok()
            };
            let plans = attempts(&part.timeline, &long, finish).take(rounds);
            part.top = part.best_of(plans, goal, &mut self.offsets);
        }
    }

    /// Searches each part that exceeds `capacity`, which is at least the lower bound. Each may spend
    /// one part in `share` of what is left. Those that were improved stay so, even if one fails.
    fn squeeze(
        &mut self,
        capacity: usize,
        budget: &mut Budget,
        share: usize,
    ) -> Result<(), Failure> {
        for part in self.parts.iter_mut().filter(|part| !part.fits(capacity)) {
            let room = capacity - part.base;
            let offsets = budget.lend(share, |loan| solve(&part.timeline, room, loan))?;
            part.top = part.best_of([offsets], capacity, &mut self.offsets);
        }
        Ok(())
    }

    /// Searches for a plan within `capacity`, and is false once it has proved that there is none.
    pub fn may_fit(&mut self, capacity: usize, mut budget: Budget) -> bool {
        !matches!(
            self.squeeze(capacity, &mut budget, 1),
            Err(Failure::Impossible)
        )
    }

    /// Searches for the smallest plan under `to_beat`: at the lower bound first, then by bisection.
    pub fn minimise(&mut self, mut to_beat: usize, mut budget: Budget) {
        // A plan's size is a sum of sizes, so only multiples of this are worth a try.
        let blocks = self.parts.iter().flat_map(|part| &part.timeline.blocks);
        let bases = self.parts.iter().map(|part| part.base);
        let sizes = blocks.map(|block| block.bytes).chain(bases);
        let step = sizes.fold(self.lower_bound, greatest_common_divisor);

        let (mut least, mut capacity) = (self.lower_bound, self.lower_bound);
        while least < to_beat {
            // The bound is often within reach, and ends the work, so it gets the larger share.
            let share = if capacity == self.lower_bound { 2 } else { 4 };
            match self.squeeze(capacity, &mut budget, share) {
                Ok(()) => to_beat = self.size(),
                Err(_) => least = capacity + step,
            }
            capacity = least + to_beat.saturating_sub(least) / 2 / step * step;
        }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

/// A block and those after it that are linked to it by overlapping lifetimes.
#[derive(Clone, Copy, Default)]
struct Group {
    /// The first block that is not in the group.
    next: usize,
    /// The first section after the group.
    end: usize,
}

/// The group that each block leads. Skipping whole groups keeps this linear.
fn groups(blocks: &[Block]) -> Vec<Group> {
    let mut groups = vec![Group::default(); blocks.len()];
    for (index, block) in blocks.iter().enumerate().rev() {
        let (mut next, mut end) = (index + 1, block.alive.end);
        while blocks
            .get(next)
            .is_some_and(|other| other.alive.start < end)
        {
            (next, end) = (groups[next].next, end.max(groups[next].end));
        }
        groups[index] = Group { next, end };
    }
    groups
}
