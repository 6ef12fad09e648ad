//! Blocks in the form that the planners work on.

use std::cmp::Reverse;
use std::ops::Range;

use super::Block;

/// Blocks whose lifetimes are counted in sections: one for each largest set that is alive together.
///
/// No block is empty. They are sorted by start, then longest and largest first, which also makes
/// plans independent of the caller's order.
pub(super) struct Timeline {
    pub blocks: Vec<Block>,
    /// Where each block was in the caller's list.
    pub origins: Vec<usize>,
    pub sections: usize,
}

impl Timeline {
    pub fn new(blocks: &[Block]) -> Self {
        let mut origins: Vec<usize> = (0..blocks.len()).collect();
        origins.retain(|&index| !blocks[index].is_empty());
        let mut by_end = origins.clone();
        by_end.sort_unstable_by_key(|&index| blocks[index].alive.end);
        origins.sort_unstable_by_key(|&index| {
            (blocks[index].alive.start, blocks[index].alive.end, index)
        });

        // A section closes at the first death after a birth.
        let (mut cut, mut sections) = (blocks.to_vec(), 0);
        let mut births = origins.iter().copied().peekable();
        for dying in by_end {
            let (now, closed) = (blocks[dying].alive.end, sections);
            while let Some(born) = births.next_if(|&next| blocks[next].alive.start < now) {
                cut[born].alive.start = closed;
                sections = closed + 1;
            }
            cut[dying].alive.end = sections;
        }

        origins.sort_by_key(|&index| {
            let Block { bytes, alive } = &cut[index];
            (alive.start, Reverse((alive.end, *bytes)))
        });
        Self::select(&cut, origins, sections)
    }

    /// Some consecutive blocks, which together span `sections`, as a timeline of their own.
    pub fn slice(&self, blocks: Range<usize>, sections: Range<usize>) -> Self {
        let shift = |Block { bytes, alive }: &Block| Block {
            bytes: *bytes,
            alive: alive.start - sections.start..alive.end - sections.start,
        };
        Self {
            blocks: self.blocks[blocks.clone()].iter().map(shift).collect(),
            origins: self.origins[blocks].to_vec(),
            sections: sections.len(),
        }
    }

    /// The longest-lived blocks, up to a `share` of the area. Their origins are in this timeline.
    pub fn longest(&self, share: f64) -> Self {
        let area = |block: &Block| block.bytes as f64 * block.alive.len() as f64;
        let mut left = share * self.blocks.iter().map(area).sum::<f64>();
        let mut origins: Vec<usize> = (0..self.blocks.len()).collect();
        origins.sort_by_key(|&index| Reverse(self.blocks[index].alive.len()));
        origins.retain(|&index| {
            left -= area(&self.blocks[index]);
            left >= 0.0
        });
        origins.sort_unstable();
        Self::select(&self.blocks, origins, self.sections)
    }

    fn select(blocks: &[Block], origins: Vec<usize>, sections: usize) -> Self {
        Self {
            blocks: origins.iter().map(|&index| blocks[index].clone()).collect(),
            origins,
            sections,
        }
    }

    /// For each section, the sum of `amount` over the blocks alive in it, given by their indices.
    pub fn totals(&self, amount: impl Fn(usize) -> usize) -> Vec<usize> {
        let mut changes = vec![(0, 0); self.sections];
        for (index, Block { alive, .. }) in self.blocks.iter().enumerate() {
            let amount = amount(index);
            changes[alive.start].0 += amount;
            changes[alive.end - 1].1 += amount;
        }
        let mut running = 0;
        let total = |(arriving, leaving)| {
            running += arriving;
            running -= leaving;
            running + leaving
        };
        changes.into_iter().map(total).collect()
    }

    /// The bytes alive in each section.
    pub fn loads(&self) -> Vec<usize> {
        self.totals(|index| self.blocks[index].bytes)
    }

    pub fn lower_bound(&self) -> usize {
        self.loads().into_iter().max().unwrap_or(0)
    }

    /// Writes offsets for these blocks, raised by `base`, into a plan in the caller's order.
    pub fn export(&self, offsets: &[usize], base: usize, plan: &mut [usize]) {
        for (origin, offset) in self.origins.iter().zip(offsets) {
            plan[*origin] = base + offset;
        }
    }
}
