//! The default planner: cheap methods first, and each only while the goal is unmet.

use super::budget::Budget;
use super::draft::Draft;
use super::{Block, Fit, Planner, largest_first};
use crate::Result;
use crate::memory::height;

/// Further rounds of lowest first gain less than the search does with their budget.
const MOST_ROUNDS: usize = 8;
/// The shares of all area that a layered plan lays first.
const LAYERS: [f64; 2] = [0.8, 0.95];

/// Tries [`LowestFirst`](super::LowestFirst), [`LargestFirst`](super::LargestFirst), mixtures, and
/// [`Search`](super::Search) in turn, stops at the lower bound, and keeps the smallest plan.
#[derive(Clone, Copy, Debug)]
pub struct Combined {
    /// The budget. One round of lowest first is made even if it is 0.
    pub nodes: usize,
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

    /// Runs the heuristics and, if they miss `goal`, calls `search` with their best size.
    fn plan(
        &self,
        blocks: &[Block],
        mut draft: Draft,
        goal: usize,
        search: impl FnOnce(&mut Draft, usize, Budget),
    ) -> Vec<usize> {
        let round_cost = draft.round_cost().max(1);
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

    fn fit(&self, blocks: &[Block], capacity: usize) -> Result<Fit> {
        Fit::judge(blocks, capacity, || {
            let mut may_fit = true;
            let offsets = self.plan(blocks, Draft::new(blocks), capacity, |draft, _, budget| {
                may_fit = draft.may_fit(capacity, budget);
            });
            may_fit.then_some(offsets)
        })
    }
}
