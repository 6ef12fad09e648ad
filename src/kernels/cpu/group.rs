//! Groups the ids of a table's lookups by row.
//!
//! The lookups' ids are numbered end to end, and the *index* has two halves. The first lists an entry
//! for each id, with its row above its number, sorted. The second has, as `u32`s, where each distinct
//! row's entries start, and then where the last ends.

use pulp::Simd;

use super::ids::IdViews;
use super::instruction_set::VectorKernel;
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::op::{BagForm, Grouping, Pooling};
use crate::kernels::{Context, Frame, Kernel, Scratch, View, refusal};
use crate::tensor::grouping::{bits_below, sort_by_row};
use crate::{Dim, Result};

/// The two halves of an index, and the bits of an entry that hold the id's number.
pub(super) fn index_parts<'a>(frame: &Frame<'a>, index: &View) -> ([Span<'a, u64>; 2], u32) {
    let (words, half) = (frame.span(index), frame.size(index.shape[1]));
    (
        [words.part(0, half), words.part(half, half)],
        bits_below(half),
    )
}

pub(super) struct Group {
    lookups: Vec<IdViews>,
    height: Dim,
    label: String,
    rows: View,
    index: View,
}

impl Group {
    pub(super) fn new(context: &Context, node: &Node, grouping: &Grouping) -> Result<Self> {
        Ok(Self {
            lookups: IdViews::of_group(context, node, grouping)?,
            height: grouping.height,
            label: grouping.table.clone(),
            rows: context.view(node.results[0]),
            index: context.view(node.results[1]),
        })
    }
}

impl VectorKernel for Group {
    fn tiles(&self, _: &Frame) -> usize {
        1
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (halves, shift) = index_parts(frame, &self.index);
        let [entries, spare] = halves.map(Span::into_mut_slice);
        let height = frame.size(self.height);
        let (mut count, mut first) = (0, 0);
        for lookup in &self.lookups {
            let ids = lookup.read(frame);
            let has_padding = ids.check_ids(0..ids.ids.len(), height, &self.label)?;
            let numbered = ids.ids.iter().zip(first..);
            let entry = |(id, number): (&i64, u64)| (*id as u64) << shift | number;
            if has_padding {
                for (id, number) in numbered {
                    entries[count] = entry((id, number));
                    count += usize::from(Some(*id) != ids.padding);
                }
            } else {
                for (to, id) in entries[count..].iter_mut().zip(numbered) {
                    *to = entry(id);
                }
                count += ids.ids.len();
            }
            first += ids.ids.len() as u64;
        }
        let entries = &mut entries[..count];
        sort_by_row(entries, &mut spare[..count], height, |entry| entry >> shift);

        // Repeats are unpredictable, so each entry is written down, and kept only if its row is new.
        let starts: &mut [u32] = bytemuck::cast_slice_mut(spare);
        let (mut distinct, mut previous) = (0, u64::MAX);
        for (entry, position) in entries.iter().zip(0..) {
            starts[distinct] = position;
            distinct += usize::from(entry >> shift != previous);
            previous = entry >> shift;
        }
        starts[distinct] = count as u32;
        frame.set_size(self.rows.shape[0], distinct);
        for (row, start) in frame
            .flat(&self.rows)
            .into_mut_slice()
            .iter_mut()
            .zip(starts)
        {
            *row = entries[*start as usize] >> shift;
        }
        Ok(())
    }
}

pub(super) struct BagOf {
    ids: IdViews,
    result: View,
}

impl BagOf {
    pub(super) fn new(context: &Context, node: &Node) -> Self {
        let form = BagForm {
            pooling: Pooling::Ragged,
            weighted: false,
            padding: None,
        };
        Self {
            ids: IdViews::new(context, form, node.inputs[0], Some(node.inputs[1])),
            result: context.view(node.results[0]),
        }
    }
}

impl Kernel for BagOf {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (ids, result) = (
            self.ids.read(frame),
            frame.flat(&self.result).into_mut_slice(),
        );
        ids.check_offsets(0..ids.bags)?;
        (0..ids.bags).for_each(|bag| result[ids.start(bag)..ids.start(bag + 1)].fill(bag as i64));
        Ok(())
    }
}

/// The inverse of [`BagOf`].
pub(super) struct Offsets {
    rows: View,
    result: View,
}

impl Offsets {
    pub(super) fn new(context: &Context, node: &Node) -> Self {
        Self {
            rows: context.view(node.inputs[0]),
            result: context.view(node.results[0]),
        }
    }
}

impl Kernel for Offsets {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let rows = frame.flat::<i64>(&self.rows).as_slice();
        let offsets = frame.flat::<i64>(&self.result).into_mut_slice();
        let mut started = 0;
        for (entry, row) in (0..).zip(rows) {
            if *row as u64 >= offsets.len() as u64 || *row + 1 < started as i64 {
                return Err(refusal::entry(*row, entry, offsets.len()));
            }
            offsets[started..*row as usize + 1].fill(entry);
            started = *row as usize + 1;
        }
        offsets[started..].fill(rows.len() as i64);
        Ok(())
    }
}
