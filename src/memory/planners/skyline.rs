//! The search's state: which blocks are placed, and the ground that they leave for the rest.
//!
//! The rules here keep at least one best plan within reach: one whose offsets have the least sum,
//! so that no block in it could move down.

use std::ops::Range;

use super::Block;
use super::timeline::Timeline;

pub(super) struct Skyline<'a> {
    pub blocks: &'a [Block],
    pub offsets: Vec<Option<usize>>,
    /// For each block, a height at which it was already tried.
    pub barred: Vec<Option<usize>>,
    /// For each section, the lowest byte that an unplaced block may use.
    floors: Vec<usize>,
    /// For each section, how many more bytes it can afford to waste.
    slack: Vec<usize>,
    /// For each section, the unplaced blocks that start in it, and those that come from before it.
    starting: Vec<usize>,
    entering: Vec<usize>,
    /// For each section, the first block that starts in it or later.
    first_block: Vec<usize>,
}

/// A level run of sections, with higher ground wherever an unplaced block leaves it.
#[derive(Clone)]
pub(super) struct Valley {
    pub sections: Range<usize>,
    pub floor: usize,
    /// The floors on its left and right. There is no wall where no unplaced block crosses.
    pub walls: [Option<usize>; 2],
}

impl Valley {
    pub fn lower_wall(&self) -> Option<usize> {
        self.walls.into_iter().flatten().min()
    }

    /// The sections that any conclusion about it depends on.
    pub fn with_walls(&self) -> Range<usize> {
        let [left, right] = self.walls.map(|wall| usize::from(wall.is_some()));
        self.sections.start - left..self.sections.end + right
    }
}

impl<'a> Skyline<'a> {
    /// `capacity` is at least the timeline's lower bound.
    pub fn new(timeline: &'a Timeline, capacity: usize) -> Self {
        let (blocks, sections) = (&timeline.blocks, timeline.sections);
        let first = |section| blocks.partition_point(|block| block.alive.start < section);
        let first_block: Vec<usize> = (0..=sections).map(first).collect();
        let starting: Vec<usize> = first_block.windows(2).map(|at| at[1] - at[0]).collect();
        let alive = timeline.totals(|_| 1).into_iter().zip(&starting);
        Self {
            blocks,
            offsets: vec![None; blocks.len()],
            barred: vec![None; blocks.len()],
            floors: vec![0; sections],
            slack: timeline
                .loads()
                .iter()
                .map(|load| capacity - load)
                .collect(),
            entering: alive.map(|(all, new)| all - new).chain([0]).collect(),
            starting,
            first_block,
        }
    }

    pub fn slack(&self, section: usize) -> usize {
        self.slack[section]
    }

    /// From left to right. There is none once every block is placed.
    pub fn valleys(&self) -> impl Iterator<Item = Valley> {
        let mut end = 0;
        std::iter::from_fn(move || {
            while end < self.floors.len() {
                let (start, floor) = (end, self.floors[end]);
                end += 1;
                while self.entering[end] > 0 && self.floors[end] == floor {
                    end += 1;
                }
                let left = (self.entering[start] > 0).then(|| self.floors[start - 1]);
                let right = (self.entering[end] > 0).then(|| self.floors[end]);
                let is_high = |wall: Option<usize>| wall.is_none_or(|wall| wall > floor);
                if is_high(left) && is_high(right) && (left.is_some() || self.starting[start] > 0) {
                    let (sections, walls) = (start..end, [left, right]);
                    return Some(Valley {
                        sections,
                        floor,
                        walls,
                    });
                }
            }
            None
        })
    }

    /// The blocks, placed or not, that start in the valley.
    pub fn starting_in(&self, valley: &Valley) -> Range<usize> {
        self.first_block[valley.sections.start]..self.first_block[valley.sections.end]
    }

    /// The unplaced blocks whose whole lives are in the valley.
    pub fn inside(&self, valley: &Valley) -> impl Iterator<Item = usize> {
        self.starting_in(valley).filter(|&index| {
            self.offsets[index].is_none() && self.blocks[index].alive.end <= valley.sections.end
        })
    }

    /// The blocks to try on the valley's floor. Of equal blocks, the first stands for all.
    pub fn candidates(&self, valley: &Valley) -> impl Iterator<Item = usize> {
        self.inside(valley).filter(|&index| {
            let waits_for = |twin: usize| {
                self.offsets[twin].is_none() && self.blocks[twin] == self.blocks[index]
            };
            self.barred[index] != Some(valley.floor) && !index.checked_sub(1).is_some_and(waits_for)
        })
    }

    /// Puts a candidate on the floor.
    pub fn place(&mut self, index: usize) {
        self.offsets[index] = Some(self.floors[self.blocks[index].alive.start]);
        self.stack(index, |value, amount| value + amount, |count| count - 1);
    }

    pub fn unplace(&mut self, index: usize) {
        self.offsets[index] = None;
        self.stack(index, |value, amount| value - amount, |count| count + 1);
    }

    fn stack(
        &mut self,
        index: usize,
        shift: impl Fn(usize, usize) -> usize,
        recount: impl Fn(usize) -> usize,
    ) {
        let Block { bytes, alive } = &self.blocks[index];
        for floor in &mut self.floors[alive.clone()] {
            *floor = shift(*floor, *bytes);
        }
        self.starting[alive.start] = recount(self.starting[alive.start]);
        for count in &mut self.entering[alive.start + 1..alive.end] {
            *count = recount(*count);
        }
    }

    /// Moves the floor of `sections` to `height`: up to waste bytes, or down to take that back.
    pub fn level(&mut self, sections: Range<usize>, height: usize) {
        for section in sections {
            self.slack[section] = self.slack[section] + self.floors[section] - height;
            self.floors[section] = height;
        }
    }
}
