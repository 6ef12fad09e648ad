//! The bytes that placed blocks have taken, indexed by time.

use std::ops::Range;

use super::Block;
use super::budget::{Budget, Failure};

/// A look here jumps between lists, and takes about as long as this many in a row.
const SCATTERED: usize = 3;

/// Which bytes are taken when, as a binary tree over sections. A block consults a few merged lists
/// instead of every block that it meets.
pub(super) struct Occupancy {
    /// For each node, the bytes of the blocks that have it as a piece of their lifetimes.
    throughout: Vec<Taken>,
    /// For each node, the bytes of the blocks recorded at it or below it.
    within: Vec<Taken>,
    /// The nodes that make up the current block's lifetime, and those above them.
    pieces: Vec<usize>,
    ancestors: Vec<usize>,
}

impl Occupancy {
    pub fn new(sections: usize) -> Self {
        let nodes = vec![Taken::default(); 2 * sections.next_power_of_two()];
        Self {
            throughout: nodes.clone(),
            within: nodes,
            pieces: Vec::new(),
            ancestors: Vec::new(),
        }
    }

    /// Finds the pieces of `alive` and their ancestors, under a node that spans `span`.
    fn cut(&mut self, alive: &Range<usize>, node: usize, span: Range<usize>) {
        if alive.start <= span.start && span.end <= alive.end {
            self.pieces.push(node);
        } else if alive.start < span.end && span.start < alive.end {
            self.ancestors.push(node);
            let middle = span.start.midpoint(span.end);
            self.cut(alive, 2 * node, span.start..middle);
            self.cut(alive, 2 * node + 1, middle..span.end);
        }
    }

    /// Takes bytes for all of the block's life: at `fixed`, or else the lowest that are free.
    pub fn claim(
        &mut self,
        block: &Block,
        fixed: Option<usize>,
        budget: &mut Budget,
    ) -> Result<usize, Failure> {
        self.pieces.clear();
        self.ancestors.clear();
        self.cut(&block.alive, 1, 0..self.within.len() / 2);
        let offset = fixed.map_or_else(|| self.lowest_gap(block.bytes, budget), Ok)?;
        let bytes = offset..offset + block.bytes;
        for &node in &self.pieces {
            self.throughout[node].insert(bytes.clone());
        }
        for &node in self.pieces.iter().chain(&self.ancestors) {
            self.within[node].insert(bytes.clone());
        }
        Ok(offset)
    }

    fn lowest_gap(&self, bytes: usize, budget: &mut Budget) -> Result<usize, Failure> {
        let below = self.pieces.iter().map(|&node| &self.within[node].0[..]);
        let above = self
            .ancestors
            .iter()
            .map(|&node| &self.throughout[node].0[..]);
        let mut lists: Vec<_> = below.chain(above).filter(|list| !list.is_empty()).collect();
        let mut offset = 0;
        loop {
            let (before, mut looks) = (offset, lists.len());
            for list in &mut lists {
                while let Some((next, rest)) = list.split_first()
                    && next.start < offset + bytes
                {
                    (offset, *list) = (offset.max(next.end), rest);
                    looks += 1;
                }
            }
            budget.spend(SCATTERED * looks)?;
            if offset == before {
                return Ok(offset);
            }
        }
    }
}

/// Sorted ranges of bytes, no two of which touch.
#[derive(Clone, Default)]
struct Taken(Vec<Range<usize>>);

impl Taken {
    fn insert(&mut self, mut bytes: Range<usize>) {
        let first = self.0.partition_point(|range| range.end < bytes.start);
        let mut end = first;
        while let Some(touched) = self.0.get(end).filter(|range| range.start <= bytes.end) {
            bytes = bytes.start.min(touched.start)..bytes.end.max(touched.end);
            end += 1;
        }
        if end == first {
            self.0.insert(first, bytes);
        } else {
            self.0[first] = bytes;
            self.0.drain(first + 1..end);
        }
    }
}
