//! The exact search: depth first over valleys, with backjumps and restarts.

use std::ops::Range;

use super::budget::{Budget, Failure, LOOKS_PER_NODE};
use super::draft::Draft;
use super::skyline::{Skyline, Valley};
use super::timeline::Timeline;
use super::{Block, Fit, Planner};
use crate::Result;
use crate::tensor::random::Draws;

/// The shortest run, in nodes for each block. A run that never backtracks needs about two.
const RUN_PER_BLOCK: usize = 3;
/// What a block's score gains for each edge that is flush with its valley.
const FLUSH_BONUS: f64 = 2.0;

/// Finds the smallest plan, given enough nodes. With fewer, it improves on one round of
/// [`LowestFirst`](super::LowestFirst) as far as it can.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// The budget. A node that scans many sections and blocks counts as several.
    pub nodes: usize,
}

impl Planner for Search {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let mut draft = Draft::new(blocks);
        draft.fill(draft.lower_bound, 1);
        draft.minimise(draft.size(), Budget::of(self.nodes));
        draft.offsets
    }

    fn fit(&self, blocks: &[Block], capacity: usize) -> Result<Fit> {
        Fit::judge(blocks, capacity, || {
            let mut draft = Draft::new(blocks);
            draft.fill(capacity, 1);
            let may_fit = draft.may_fit(capacity, Budget::of(self.nodes));
            may_fit.then_some(draft.offsets)
        })
    }
}

/// A plan within `capacity`, which is at least the timeline's lower bound.
pub(super) fn solve(
    timeline: &Timeline,
    capacity: usize,
    budget: &mut Budget,
) -> Result<Vec<usize>, Failure> {
    let (count, node_cost) = (timeline.blocks.len(), LOOKS_PER_NODE + timeline.sections);
    // Each block takes a node to place, so a smaller budget cannot reach any plan.
    if !budget.covers(count.saturating_mul(node_cost)) {
        return Err(Failure::GaveUp);
    }
    let mut blame = vec![1; timeline.sections];
    for run in 1.. {
        let mut descent = Descent {
            skyline: Skyline::new(timeline, capacity),
            scores: scores(&timeline.blocks, run),
            blame: &mut blame,
            trail: Vec::new(),
            changes: Vec::new(),
            looks: 0,
        };
        for _ in 0..luby(run).saturating_mul(RUN_PER_BLOCK * count) {
            match descent.survey() {
                Ok(None) => return Ok(descent.skyline.offsets.into_iter().flatten().collect()),
                Ok(Some(choice)) => descent.advance(choice),
                Err(conflict) => descent.retreat(conflict)?,
            }
            budget.spend(node_cost + std::mem::take(&mut descent.looks))?;
        }
    }
    Err(Failure::GaveUp)
}

/// Term `run` of 1, 1, 2, 1, 1, 2, 4, 1, ..., the schedule of restarts by Luby, Sinclair and Zuckerman.
fn luby(run: usize) -> usize {
    let power = 1 << run.ilog2();
    if run == 2 * power - 1 {
        power
    } else {
        luby(run - power + 1)
    }
}

/// How early a run tries each block: the logarithm of its area, size or length, plus noise.
fn scores(blocks: &[Block], run: usize) -> Vec<f64> {
    let noise = Draws::new(run as u64);
    let score = |(block, index): (&Block, u64)| {
        let (bytes, length) = (block.bytes as f64, block.alive.len() as f64);
        libm::log([length, length * bytes, bytes][run % 3]) + f64::from(noise.uniform(index))
    };
    blocks.iter().zip(0..).map(score).collect()
}

/// The sections whose state alone rules out a plan.
type Conflict = Range<usize>;

enum Choice {
    /// Try a block that covers this section of the valley.
    Cover(Valley, usize),
    /// Nothing can lie on the valley's floor, so raise it to this height.
    Raise(Valley, usize),
}

enum Move {
    Placed {
        block: usize,
    },
    Barred {
        block: usize,
        before: Option<usize>,
    },
    Raised {
        sections: Range<usize>,
        before: usize,
    },
}

/// One run of the search.
struct Descent<'a> {
    skyline: Skyline<'a>,
    scores: Vec<f64>,
    /// For each section, one more than the failures that it has caused in all runs.
    blame: &'a mut [usize],
    /// The moves so far, each with the sections that were examined to choose it.
    trail: Vec<(Move, Range<usize>)>,
    /// Scratch: how the number of candidates changes at each section of a valley.
    changes: Vec<isize>,
    looks: usize,
}

impl Descent<'_> {
    /// Checks the valleys, and picks the section with the fewest options for its blame.
    fn survey(&mut self) -> Result<Option<Choice>, Conflict> {
        let skyline = &self.skyline;
        let (mut choice, mut fewest) = (None, f64::INFINITY);
        for valley in skyline.valleys() {
            let Range { start, end } = valley.sections;
            self.looks += 2 * (skyline.starting_in(&valley).len() + valley.sections.len());
            self.changes.clear();
            self.changes.resize(end - start + 1, 0);
            // An uncovered section stays empty up to a wall, or up to the top of some candidate.
            let depth = valley
                .lower_wall()
                .map_or(usize::MAX, |wall| wall - valley.floor);
            let (mut waste, mut is_dead) = (depth, true);
            for index in skyline.candidates(&valley) {
                let Block { bytes, alive } = &skyline.blocks[index];
                self.changes[alive.start - start] += 1;
                self.changes[alive.end - start] -= 1;
                (waste, is_dead) = (waste.min(*bytes), false);
            }
            // A block that fits in the wasted space could move down, and that plan was tried.
            if is_dead
                && skyline
                    .inside(&valley)
                    .any(|index| skyline.blocks[index].bytes <= depth)
            {
                return Err(valley.with_walls());
            }

            let mut covering = 0;
            for (section, change) in (start..end).zip(&self.changes) {
                covering += change;
                let options = covering + isize::from(waste <= skyline.slack(section));
                if options == 0 {
                    self.blame[section] += 1;
                    return Err(valley.with_walls());
                }
                let ratio = options as f64 / self.blame[section] as f64;
                if covering > 0 && ratio < fewest {
                    (choice, fewest) = (Some(Choice::Cover(valley.clone(), section)), ratio);
                }
            }
            if is_dead {
                let wall = valley.floor + depth;
                return Ok(Some(Choice::Raise(valley, wall)));
            }
        }
        Ok(choice)
    }

    fn advance(&mut self, choice: Choice) {
        match choice {
            Choice::Cover(valley, section) => {
                let block = self.best_cover(&valley, section);
                self.skyline.place(block);
                self.trail
                    .push((Move::Placed { block }, valley.with_walls()));
            }
            Choice::Raise(valley, wall) => {
                let (sections, before) = (valley.sections.clone(), valley.floor);
                self.skyline.level(sections.clone(), wall);
                self.trail
                    .push((Move::Raised { sections, before }, valley.with_walls()));
            }
        }
    }

    /// Flush edges keep the skyline simple, and so waste less.
    fn best_cover(&self, valley: &Valley, section: usize) -> usize {
        let blocks = self.skyline.blocks;
        let score = |index: usize| {
            let Block { bytes, alive } = &blocks[index];
            let touches = [
                alive.start == valley.sections.start,
                alive.end == valley.sections.end,
            ];
            let walls = valley.walls.into_iter().zip(touches);
            let flush = walls.filter(|(_, touches)| *touches);
            let edges = flush.map(|(wall, _)| 1 + u32::from(wall == Some(valley.floor + bytes)));
            self.scores[index] + FLUSH_BONUS * f64::from(edges.sum::<u32>())
        };
        let candidates = self.skyline.candidates(valley);
        let covering = candidates.filter(|&index| blocks[index].alive.contains(&section));
        let scored = covering.map(|index| (score(index), index));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("the survey found a candidate here").1
    }

    /// Undoes moves back to the latest placement that the conflict depends on, and bars it.
    fn retreat(&mut self, mut conflict: Conflict) -> Result<(), Failure> {
        let skyline = &mut self.skyline;
        while let Some((undone, examined)) = self.trail.pop() {
            let changed = match &undone {
                Move::Placed { block } | Move::Barred { block, .. } => {
                    &skyline.blocks[*block].alive
                }
                Move::Raised { sections, .. } => sections,
            };
            let is_cause = changed.start < conflict.end && conflict.start < changed.end;
            if is_cause {
                conflict = conflict.start.min(examined.start)..conflict.end.max(examined.end);
            }
            match undone {
                Move::Placed { block } => {
                    let tried = skyline.offsets[block];
                    skyline.unplace(block);
                    if is_cause {
                        let before = std::mem::replace(&mut skyline.barred[block], tried);
                        self.trail.push((Move::Barred { block, before }, conflict));
                        return Ok(());
                    }
                }
                Move::Barred { block, before } => skyline.barred[block] = before,
                Move::Raised { sections, before } => skyline.level(sections, before),
            }
        }
        Err(Failure::Impossible)
    }
}
