//! The second heuristic: fill the arena from the bottom up, and learn from what overflowed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::draft::Draft;
use super::timeline::Timeline;
use super::waiting::Waiting;
use super::{Block, Planner};

/// What a section's weight gains, in multiples of itself, for causing all of a round's overflow.
const LEARNING_RATE: f64 = 4.0;
/// The least weight beside a largest of 1. It keeps differences of running sums accurate.
const LEAST_WEIGHT: f64 = 1e-9;

/// Always fills the lowest free stretch, with the block that covers most of the crowded moments.
#[derive(Clone, Copy, Debug)]
pub struct LowestFirst {
    /// The most attempts; one is always made. Each favours the moments at which the last one
    /// overflowed the lower bound, and the best is kept.
    pub rounds: usize,
}

impl Planner for LowestFirst {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let mut draft = Draft::new(blocks);
        draft.fill(draft.lower_bound, self.rounds.max(1));
        draft.offsets
    }
}

/// One plan of `timeline` after another. Each places `layer`, which is all or some of its blocks,
/// and lets `finish` place the rest. The attempts end when `finish` gives up.
pub(super) fn attempts(
    timeline: &Timeline,
    layer: &Timeline,
    mut finish: impl FnMut(Vec<usize>) -> Option<Vec<usize>>,
) -> impl Iterator<Item = Vec<usize>> {
    let (blocks, bound) = (&timeline.blocks, timeline.lower_bound());
    let crowding = |load| libm::pow(load as f64 / bound as f64, 8.0);
    let mut weights: Vec<f64> = timeline.loads().into_iter().map(crowding).collect();
    let mut waiting = Waiting::new(&layer.blocks);
    (0..).map_while(move |round| {
        waiting.refill(&priorities(&layer.blocks, &weights, round));
        let offsets = finish(fill(layer, &mut waiting))?;
        let overflows = timeline.totals(|index| {
            let (offset, bytes) = (offsets[index], blocks[index].bytes);
            (offset + bytes).saturating_sub(bound).min(bytes)
        });
        reweigh(&mut weights, &overflows);
        Some(offsets)
    })
}

/// The weight that each block covers. Every other round, size counts too.
fn priorities(blocks: &[Block], weights: &[f64], round: usize) -> Vec<f64> {
    let mut before = vec![0.0; weights.len() + 1];
    for (section, weight) in weights.iter().enumerate() {
        before[section + 1] = before[section] + weight.max(LEAST_WEIGHT);
    }
    let priority = |Block { bytes, alive }: &Block| {
        let covered = before[alive.end] - before[alive.start];
        match round % 2 {
            0 => covered,
            _ => covered * (*bytes as f64).sqrt(),
        }
    };
    blocks.iter().map(priority).collect()
}

fn reweigh(weights: &mut [f64], overflows: &[usize]) {
    let worst = overflows.iter().copied().fold(1, usize::max) as f64;
    for (weight, overflow) in weights.iter_mut().zip(overflows) {
        *weight = weight.max(LEAST_WEIGHT) * (1.0 + LEARNING_RATE * *overflow as f64 / worst);
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    weights.iter_mut().for_each(|weight| *weight /= largest);
}

/// A level stretch of the skyline, stored at its first section and linked to its neighbours'.
#[derive(Clone, Copy)]
struct Stretch {
    /// `None` once it is merged into the stretch before it, and for the end of time.
    floor: Option<usize>,
    previous: usize,
    next: usize,
}

fn fill(timeline: &Timeline, waiting: &mut Waiting) -> Vec<usize> {
    let outside = Stretch {
        floor: None,
        previous: timeline.sections,
        next: timeline.sections,
    };
    let mut skyline = vec![outside; timeline.sections + 1];
    skyline[0].floor = Some(0);
    let mut lowest = BinaryHeap::from([Reverse((0, 0))]);
    let mut offsets = vec![0; timeline.blocks.len()];
    while !waiting.is_empty()
        && let Some(Reverse((floor, start))) = lowest.pop()
    {
        if skyline[start].floor != Some(floor) {
            continue;
        }
        // Of level neighbours the leftmost comes out of the heap first, and absorbs the others.
        let mut end = skyline[start].next;
        while skyline[end].floor == Some(floor) {
            skyline[end].floor = None;
            end = skyline[end].next;
        }
        let walls = [skyline[start].previous, end].map(|side| skyline[side].floor);
        let mut level = |from: usize, to: usize, floor: usize| {
            if from < to {
                (skyline[from].floor, skyline[from].next) = (Some(floor), to);
                skyline[to].previous = from;
                lowest.push(Reverse((floor, from)));
            }
        };
        if let Some(index) = waiting.take_within(&(start..end)) {
            let Block { bytes, alive } = &timeline.blocks[index];
            offsets[index] = floor;
            level(start, alive.start, floor);
            level(alive.start, alive.end, floor + bytes);
            level(alive.end, end, floor);
        } else {
            let wall = walls.into_iter().flatten().min();
            level(start, end, wall.expect("any block fits within all of time"));
        }
    }
    offsets
}
