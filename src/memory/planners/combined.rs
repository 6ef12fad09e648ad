//! The default planner: cheap methods first, and each only while the goal is unmet.

use super::budget::{Budget, Failure};
use super::draft::Draft;
use super::{Block, Planner, largest_first};
use crate::Result;
use crate::memory::packing::check_total;
use crate::memory::{Packing, height};

/// Further rounds of lowest first rarely gain anything.
const MOST_ROUNDS: usize = 24;
/// Lowest first takes about as long to place a block as the search takes for this many nodes.
const NODES_PER_BLOCK: usize = 8;
/// The shares of all area that a layered plan lays first.
const LAYERS: [f64; 2] = [0.8, 0.95];

/// Tries [`LowestFirst`](super::LowestFirst), [`LargestFirst`](super::LargestFirst), mixtures, and
/// [`Search`](super::Search) in turn, stops at the lower bound, and keeps the smallest plan.
#[derive(Clone, Copy, Debug)]
pub struct Combined {
    /// The budget. One round of lowest first is made even if it is 0.
    pub nodes: usize,
}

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
    /// The budget ran out, so a plan may still exist. This is the smallest that was found.
    GaveUp(Packing),
}

/// Milliseconds of work, for a compiler.
impl Default for Combined {
    fn default() -> Self {
        Self { nodes: 65_536 }
    }
}

impl Combined {
    /// Seconds of work, for a plan that is made once.
    pub const THOROUGH: Self = Self { nodes: 8_000_000 };

    /// Looks for any plan within `capacity`, and checks it.
    pub fn fit(&self, blocks: &[Block], capacity: usize) -> Result<Fit> {
        check_total(blocks)?;
        let draft = Draft::new(blocks);
        let lower_bound = draft.lower_bound;
        let mut is_impossible = lower_bound > capacity;
        if !is_impossible {
            let offsets = self.plan(blocks, draft, capacity, |draft, _, mut budget| {
                let outcome = draft.squeeze(capacity, &mut budget);
                is_impossible = matches!(outcome, Err(Failure::Impossible));
            });
            let packing = Packing::checked(blocks, offsets)?;
            if packing.size() <= capacity {
                return Ok(Fit::Fits(packing));
            } else if !is_impossible {
                return Ok(Fit::GaveUp(packing));
            }
        }
        Ok(Fit::Impossible { lower_bound })
    }

    /// Runs the heuristics and, if they miss `goal`, calls `search` with their best size.
    fn plan(
        &self,
        blocks: &[Block],
        mut draft: Draft,
        goal: usize,
        search: impl FnOnce(&mut Draft, usize, Budget),
    ) -> Vec<usize> {
        let round_cost = NODES_PER_BLOCK * blocks.len().max(1);
        let rounds = (self.nodes / 2 / round_cost).clamp(1, MOST_ROUNDS);
        draft.fill(goal, rounds);
        if draft.size() <= goal {
            return draft.offsets;
        }
        let mut budget = Budget::of(self.nodes.saturating_sub(rounds * round_cost));
        let rival = budget
            .lend(8, |loan| largest_first::within(blocks, loan))
            .ok();
        let rival_size = rival
            .as_ref()
            .map_or(usize::MAX, |plan| height(blocks, plan));
        if rival_size > goal {
            if rounds >= 2 {
                for share in LAYERS {
                    budget.lend(8, |loan| draft.layer(goal, rounds.div_ceil(4), share, loan));
                }
            }
            let best = rival_size.min(draft.size());
            search(&mut draft, best, budget);
        }
        rival
            .filter(|_| rival_size < draft.size())
            .unwrap_or(draft.offsets)
    }
}

impl Planner for Combined {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let draft = Draft::new(blocks);
        let goal = draft.lower_bound;
        self.plan(blocks, draft, goal, Draft::minimise)
    }
}
