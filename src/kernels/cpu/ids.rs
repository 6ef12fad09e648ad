//! Reads and checks the ids and offsets of a lookup.

use std::ops::Range;

use crate::Result;
pub(super) use crate::kernels::ids::IdViews;
use crate::kernels::{Frame, refusal};

/// The ids of one step.
#[derive(Clone, Copy)]
pub(super) struct Ids<'a> {
    pub ids: &'a [i64],
    pub padding: Option<i64>,
    pub bags: usize,
    offsets: Option<&'a [i64]>,
    length: usize,
    examples: usize,
}

impl IdViews {
    pub(super) fn read<'a>(&self, frame: &Frame<'a>) -> Ids<'a> {
        Ids {
            ids: frame.flat(&self.ids).as_slice(),
            padding: self.padding,
            bags: frame.size(self.bags),
            offsets: self
                .offsets
                .as_ref()
                .map(|offsets| frame.flat(offsets).as_slice()),
            length: frame.size(self.length),
            examples: self.ids.shape.first().map_or(1, |dim| frame.size(*dim)),
        }
    }
}

impl Ids<'_> {
    /// Where a bag starts among the ids. The bag after the last starts at their end.
    #[inline(always)]
    pub(super) fn start(&self, bag: usize) -> usize {
        match self.offsets {
            Some(offsets) => offsets
                .get(bag)
                .map_or(self.ids.len(), |offset| *offset as usize),
            None => bag * self.length,
        }
    }

    pub(super) fn check_offsets(&self, bags: Range<usize>) -> Result<()> {
        let Some(offsets) = self.offsets else {
            return Ok(());
        };
        let count = self.ids.len();
        if self.start(0) != 0 {
            return Err(refusal::first_offset(count));
        }
        // One further, since the next bag's offset ends the last of these.
        for bag in bags.start.max(1)..offsets.len().min(bags.end + 1) {
            let (previous, offset) = (offsets[bag - 1], offsets[bag]);
            if offset < previous.max(0) || offset > count as i64 {
                return Err(refusal::offset(offset, bag, previous, count));
            }
        }
        Ok(())
    }

    /// Returns whether any of them is padding. `table` is the table as errors name it.
    #[inline(always)]
    pub(super) fn check_ids(
        &self,
        positions: Range<usize>,
        height: usize,
        table: &str,
    ) -> Result<bool> {
        let is_bad = |id: &i64| (*id as u64 >= height as u64) & (Some(*id) != self.padding);
        let ids = &self.ids[positions.clone()];
        // Without an early exit the search is a vector loop. As a `u64`, a negative id is large.
        let largest = ids.iter().fold(0, |largest, id| largest.max(*id as u64));
        if largest < height as u64 && self.padding.is_none_or(|padding| padding as u64 > largest) {
            return Ok(false);
        }
        let [has_bad, has_padding] = ids.iter().fold([false; 2], |[bad, padded], id| {
            [bad | is_bad(id), padded | (Some(*id) == self.padding)]
        });
        if !has_bad {
            return Ok(has_padding);
        }
        let position = positions.start + ids.iter().take_while(|id| !is_bad(id)).count();
        let example = match self.offsets {
            Some(offsets) => offsets
                .partition_point(|start| *start <= position as i64)
                .saturating_sub(1),
            None => position / (self.ids.len() / self.examples),
        };
        Err(refusal::id(self.ids[position], example, table, height))
    }
}
