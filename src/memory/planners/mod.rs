//! Ways to choose offsets.

use std::cmp::Reverse;

use super::Block;

/// Chooses where blocks lie in the arena.
pub trait Planner: std::fmt::Debug {
    /// An offset for each block. Blocks that are alive together must not overlap.
    fn place(&self, blocks: &[Block]) -> Vec<usize>;
}

/// Puts blocks end to end. The baseline for size, and the reference for results.
#[derive(Clone, Copy, Debug)]
pub struct NoReuse;

impl Planner for NoReuse {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let mut top = 0;
        let offsets = blocks.iter().map(|block| {
            top += block.bytes;
            top - block.bytes
        });
        offsets.collect()
    }
}

/// Takes blocks by decreasing size, and puts each in the lowest gap that holds it.
#[derive(Clone, Copy, Debug)]
pub struct LargestFirst;

impl Planner for LargestFirst {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        let mut by_size: Vec<usize> = (0..blocks.len()).collect();
        by_size.sort_by_key(|index| Reverse((blocks[*index].bytes, blocks[*index].alive.len())));
        let mut offsets = vec![0; blocks.len()];
        let mut placed_by_offset: Vec<(usize, &Block)> = Vec::new();
        for index in by_size {
            let (block, mut offset) = (&blocks[index], 0);
            for (start, other) in &placed_by_offset {
                if *start >= offset + block.bytes {
                    break;
                }
                if other.alive.start < block.alive.end && block.alive.start < other.alive.end {
                    offset = offset.max(start + other.bytes);
                }
            }
            offsets[index] = offset;
            let position = placed_by_offset.partition_point(|(start, _)| *start <= offset);
            placed_by_offset.insert(position, (offset, block));
        }
        offsets
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LowestFirst {
    pub rounds: usize,
}

impl Planner for LowestFirst {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub nodes: usize,
}

impl Planner for Search {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Combined {
    pub nodes: usize,
}

impl Planner for Combined {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        todo!()
    }
}

impl Combined {
    pub fn fit(&self, blocks: &[Block], capacity: usize) -> crate::Result<Fit> {
        todo!()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    Fits(super::Packing),
    Impossible { lower_bound: usize },
    GaveUp(super::Packing),
}
