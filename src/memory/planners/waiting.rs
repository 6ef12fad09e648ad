//! The blocks that wait for a place, indexed to find the best one that fits a stretch of time.

use std::ops::Range;

use super::Block;

/// A k-d tree over (start, end), so that a query visits about the square root of the blocks at most.
pub(super) struct Waiting<'a> {
    blocks: &'a [Block],
    /// The block at each leaf.
    leaves: Vec<usize>,
    /// The leaf of each rank.
    ranked: Vec<usize>,
    nodes: Vec<Summary>,
}

/// The extremes among the waiting blocks under a node.
#[derive(Clone, Copy)]
struct Summary {
    best_rank: usize,
    latest_start: usize,
    earliest_end: usize,
}

impl Summary {
    const EMPTY: Self = Self {
        best_rank: usize::MAX,
        latest_start: 0,
        earliest_end: usize::MAX,
    };
}

impl<'a> Waiting<'a> {
    /// A tree in which nothing waits yet.
    pub fn new(blocks: &'a [Block]) -> Self {
        let width = blocks.len().next_power_of_two();
        let mut leaves: Vec<usize> = (0..blocks.len()).collect();
        for depth in 0..width.ilog2() {
            let half = width >> (depth + 1);
            for group in leaves
                .chunks_mut(2 * half)
                .filter(|group| group.len() > half)
            {
                group.select_nth_unstable_by_key(half, |&index| {
                    let alive = &blocks[index].alive;
                    if depth % 2 == 0 {
                        alive.start
                    } else {
                        alive.end
                    }
                });
            }
        }
        Self {
            blocks,
            ranked: (0..blocks.len()).collect(),
            leaves,
            nodes: vec![Summary::EMPTY; 2 * width],
        }
    }

    /// Makes every block wait. A higher priority goes first, and then a lower index.
    pub fn refill(&mut self, priorities: &[f64]) {
        self.ranked.sort_unstable_by(|&a, &b| {
            let (a, b) = (self.leaves[a], self.leaves[b]);
            priorities[b].total_cmp(&priorities[a]).then(a.cmp(&b))
        });
        let width = self.nodes.len() / 2;
        for (rank, &leaf) in self.ranked.iter().enumerate() {
            let alive = &self.blocks[self.leaves[leaf]].alive;
            self.nodes[width + leaf] = Summary {
                best_rank: rank,
                latest_start: alive.start,
                earliest_end: alive.end,
            };
        }
        (1..width).rev().for_each(|node| self.summarise(node));
    }

    pub fn is_empty(&self) -> bool {
        self.nodes[1].best_rank == usize::MAX
    }

    /// Removes and returns the best block whose whole life is within `sections`.
    pub fn take_within(&mut self, sections: &Range<usize>) -> Option<usize> {
        let leaf = *self.ranked.get(self.best(1, sections, usize::MAX))?;
        let mut node = self.nodes.len() / 2 + leaf;
        self.nodes[node] = Summary::EMPTY;
        while node > 1 {
            node /= 2;
            self.summarise(node);
        }
        Some(self.leaves[leaf])
    }

    fn summarise(&mut self, node: usize) {
        let (a, b) = (self.nodes[2 * node], self.nodes[2 * node + 1]);
        self.nodes[node] = Summary {
            best_rank: a.best_rank.min(b.best_rank),
            latest_start: a.latest_start.max(b.latest_start),
            earliest_end: a.earliest_end.min(b.earliest_end),
        };
    }

    /// The best rank under `node` that is within `sections`, or `to_beat` if that is better.
    fn best(&self, node: usize, sections: &Range<usize>, to_beat: usize) -> usize {
        let here = self.nodes[node];
        if here.best_rank >= to_beat
            || here.latest_start < sections.start
            || here.earliest_end > sections.end
        {
            return to_beat;
        }
        let alive = &self.blocks[self.leaves[self.ranked[here.best_rank]]].alive;
        if sections.start <= alive.start && alive.end <= sections.end {
            return here.best_rank;
        }
        let better = 2 * node + usize::from(self.nodes[2 * node].best_rank != here.best_rank);
        self.best(better ^ 1, sections, self.best(better, sections, to_beat))
    }
}
