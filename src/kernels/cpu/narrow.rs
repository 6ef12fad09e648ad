//! The gradient of a table with narrow rows, for which sorting the ids would cost more than the rows.
//!
//! Each distinct row gets a *place*, in no particular order. The index lists each id's place as a
//! `u32`. One pass over the batch then adds each id's gradient to its place, so a row's terms are
//! added in the order that a sort would give them.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;
use std::marker::PhantomData;

use bytemuck::Pod;
use num_traits::AsPrimitive;
use pulp::Simd;

use super::group::index_parts;
use super::ids::IdViews;
use super::instruction_set::{VectorKernel, enter_apart};
use super::rows::RowViews;
use super::vector::{Real, V, Vector};
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{Grouping, Op, Reach};
use crate::kernels::{Context, Frame, Lowered, Scratch, View};
use crate::tensor::grouping::bits_below;
use crate::tensor::random::mix;
use crate::{Dim, Result};

const MAX_WIDTH: usize = 9;
/// An id must fit in half of a cell.
const MAX_HEIGHT: usize = u32::MAX as usize;
/// The place of padding.
const NOWHERE: u32 = u32::MAX;

/// Whether a group's `rows` are of one lookup, and serve only to update the narrow rows that it touched.
pub(super) fn is_narrow(ir: &Ir, rows: Value) -> bool {
    let mut gradients = BTreeSet::new();
    // A gradient's readers come after it.
    ir.nodes.iter().all(|node| match &node.op {
        Op::SelectedRows(grouping) if node.inputs.contains(&rows) => {
            gradients.insert(node.results[0]);
            grouping.lookups.len() == 1
                && ir.bound(grouping.height) <= MAX_HEIGHT
                && ir.bound(ir.ty(node.results[0]).shape[1]) <= MAX_WIDTH
        }
        op => node.inputs.iter().all(|input| {
            let is_update = matches!(op, Op::Assign(_, Reach::TouchedRows));
            *input != rows && (is_update || !gradients.contains(input))
        }),
    })
}

/// Finds the distinct rows, and each id's place among them.
pub(super) struct Places {
    ids: IdViews,
    height: Dim,
    label: String,
    rows: View,
    index: View,
}

impl Places {
    pub(super) fn new(context: &Context, node: &Node, grouping: &Grouping) -> Result<Self> {
        Ok(Self {
            ids: IdViews::of_group(context, node, grouping)?.remove(0),
            height: grouping.height,
            label: grouping.table.clone(),
            rows: context.view(node.results[0]),
            index: context.view(node.results[1]),
        })
    }
}

impl VectorKernel for Places {
    fn tiles(&self, _: &Frame) -> usize {
        1
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let ids = self.ids.read(frame);
        let (count, height) = (ids.ids.len(), frame.size(self.height));
        let has_padding = ids.check_ids(0..count, height, &self.label)?;
        let ([front, back], _) = index_parts(frame, &self.index);
        let (places, waiting) =
            bytemuck::cast_slice_mut(front.into_mut_slice()).split_at_mut(front.len());
        let rows = frame.span(&self.rows).part(0, height.min(count));
        let mut rounds = Rounds {
            ids: ids.ids,
            places: &mut places[..count],
            rows: rows.into_mut_slice(),
            distinct: 0,
            waiting,
            id_bits: bits_below(height + 1),
        };
        let (cells, padding) = (back.into_mut_slice(), ids.padding.filter(|_| has_padding));
        enter_apart(
            simd,
            #[inline(always)]
            || {
                if padding.is_none() && height <= count {
                    rounds.run_directly(&mut bytemuck::cast_slice_mut(cells)[..height]);
                } else if count < 1 << 16 && height < cells.len() << 15 {
                    // Places and marks fit in 16 bits. With twice the cells, half as many ids must wait.
                    rounds.run::<u32>(bytemuck::cast_slice_mut(cells), padding);
                } else {
                    rounds.run::<u64>(cells, padding);
                }
            },
        );
        frame.set_size(self.rows.shape[0], rounds.distinct);
        Ok(())
    }
}

/// A hash table with no probing, whose branches would be unpredictable. A cell serves the first id
/// that comes to it, and the others wait for a round with another hash.
///
/// The low half of a cell is its id's place. The high half is a *mark*: one more than the id's high
/// bits, which with the cell's position give the whole id.
struct Rounds<'a> {
    ids: &'a [i64],
    places: &'a mut [u32],
    rows: &'a mut [i64],
    distinct: usize,
    /// The positions of the ids that have no place yet.
    waiting: &'a mut [u32],
    id_bits: u32,
}

impl Rounds<'_> {
    /// Serves all ids at once, with a cell for each row of a small table.
    #[inline(always)]
    fn run_directly(&mut self, cells: &mut [u32]) {
        let mut distinct = 0;
        cells.fill(0);
        self.ids.iter().for_each(|id| cells[*id as usize] = 1);
        for (cell, row) in cells.iter_mut().zip(0..) {
            self.rows[distinct] = row;
            distinct += std::mem::replace(cell, distinct as u32) as usize;
        }
        for (place, id) in self.places.iter_mut().zip(self.ids) {
            *place = cells[*id as usize];
        }
        self.distinct = distinct;
    }

    /// Runs rounds until every id but the `padding` has a place.
    #[inline(always)]
    fn run<C: Pod + Into<u64>>(&mut self, cells: &mut [C], padding: Option<i64>)
    where
        u64: AsPrimitive<C>,
    {
        let mut count = 0;
        if padding.is_some() {
            self.places.fill(NOWHERE);
            for (id, position) in self.ids.iter().zip(0..) {
                self.waiting[count] = position;
                count += usize::from(Some(*id) != padding);
            }
        } else {
            // Neighbouring ids, as a keyed table's oldest and newest slots are, never share their low bits.
            count = self.round(cells, self.ids.len(), |_, at| at, 0);
        }
        for round in 1.. {
            if count == 0 {
                break;
            }
            count = self.round(cells, count, |waiting, at| waiting[at] as usize, mix(round));
        }
    }

    /// Serves `count` positions. Lists those that must wait, and returns how many. `factor` scatters
    /// ids that share their low bits.
    #[inline(always)]
    fn round<C: Pod + Into<u64>>(
        &mut self,
        cells: &mut [C],
        count: usize,
        position: impl Fn(&[u32], usize) -> usize,
        factor: u64,
    ) -> usize
    where
        u64: AsPrimitive<C>,
    {
        let half = 4 * size_of::<C>() as u32;
        let for_marks = (self.id_bits + 1).saturating_sub(half);
        let bits = (4 * count + 1)
            .ilog2()
            .max(for_marks)
            .min(cells.len().ilog2());
        let cells = &mut cells[..1 << bits];
        cells.fill(C::zeroed());
        let (ids, mask) = (self.ids, cells.len() - 1);
        let (places, waiting) = (&mut self.places[..ids.len()], &mut self.waiting[..count]);
        let (rows, mut distinct, mut unserved) = (&mut *self.rows, self.distinct, 0);
        for at in 0..count {
            let position = position(waiting, at);
            let id = ids[position] as u64;
            let high = id >> bits;
            let cell = &mut cells[(id ^ (high.wrapping_mul(factor) >> 32)) as usize & mask];
            let mark = (high + 1) << half;
            let old: u64 = (*cell).into();
            let new = select_unpredictable(old == 0, mark | distinct as u64, old);
            (*cell, places[position]) = (new.as_(), (new ^ mark) as u32);
            if let Some(free) = rows.get_mut(distinct) {
                *free = id as i64;
            }
            distinct += usize::from(old == 0);
            waiting[unserved] = position as u32;
            unserved += usize::from((new ^ mark) >> half != 0);
        }
        self.distinct = distinct;
        unserved
    }
}

/// Writes the gradient of each distinct row, one after another, for an update to read.
pub(super) struct Sums<T> {
    gradient: RowViews,
    width: usize,
    workspace: usize,
    element: PhantomData<T>,
}

impl<T: Real> Sums<T> {
    pub(super) fn lower(context: &Context, gradient: Value, workspace: usize) -> Lowered {
        let width = context.ir.bound(context.ir.ty(gradient).shape[1]);
        let gradient = RowViews::new(context, gradient);
        let bytes = context.ir.bound(gradient.distinct()) * width * size_of::<T>();
        let sums = Self {
            gradient,
            width,
            workspace,
            element: PhantomData,
        };
        Lowered {
            stages: vec![sums.on(context.instruction_set)],
            workspace: bytes,
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&self, frame: &Frame, width: usize) {
        let (lookup, count) = (
            &self.gradient.lookups[0],
            frame.size(self.gradient.distinct()),
        );
        let ([index, _], _) = index_parts(frame, &self.gradient.index);
        let places: &[u32] = &bytemuck::cast_slice(index.as_slice())[..frame.size(lookup.ids)];
        let sums = frame.memories[self.workspace].cast::<T>();
        let sums = sums.part(0, count * width).into_mut_slice();
        sums.fill(T::zero());
        let (terms, pitch) = (
            frame.span::<T>(&lookup.gradient),
            frame.size(lookup.gradient.strides[0]),
        );
        let term = |bag: usize| terms.part(bag * pitch, width).as_slice();
        let mut add = |place: u32, term: &[T], weight: T| {
            if (place as usize) < count {
                for (sum, term) in sums[place as usize * width..][..width].iter_mut().zip(term) {
                    // As `fold_rows` rounds.
                    *sum = match V::<T, S>::LANES {
                        1 => *term * weight + *sum,
                        _ => term.mul_add(weight, *sum),
                    };
                }
            }
        };
        let length = frame.size(lookup.bag_length).max(1);
        let bag_of = lookup.bag_of.as_ref().map(|view| frame.flat::<i64>(view));
        let weights = lookup.weights.as_ref().map(|view| frame.flat::<T>(view));
        for (bag, places) in places.chunks(length).enumerate() {
            // A ragged lookup counts as bags of one id.
            let term = term(bag_of.map_or(bag, |bag_of| bag_of.get(bag) as usize));
            match weights {
                None => places.iter().for_each(|place| add(*place, term, T::one())),
                Some(weights) => {
                    for (place, position) in places.iter().zip(bag * length..) {
                        add(*place, term, weights.get(position));
                    }
                }
            }
        }
    }
}

impl<T: Real> VectorKernel for Sums<T> {
    fn tiles(&self, _: &Frame) -> usize {
        1
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        // With a constant width, a row takes no loop.
        macro_rules! widths {
            ($($width:literal)*) => {
                match self.width {
                    $($width => self.add::<S>(frame, $width),)*
                    width => self.add::<S>(frame, width),
                }
            };
        }
        widths!(1 2 3 4 5 6 7 8 9);
        Ok(())
    }
}
