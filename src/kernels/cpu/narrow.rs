//! The gradient of a table with narrow rows, for which sorting the ids would cost more than the rows.
//!
//! Each distinct row gets a *place*, in no particular order. The index lists each id's place as a
//! `u32`. One pass over the batch then adds each id's gradient to its place, so a row's terms are
//! added in the order that a sort would give them.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use bytemuck::Pod;
use num_traits::AsPrimitive;
use pulp::Simd;

use super::group::index_parts;
use super::ids::IdViews;
use super::instruction_set::VectorKernel;
use super::rows::RowViews;
use super::vector::{Real, V, Vector};
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{Grouping, Op, Reach};
use crate::kernels::{Context, Frame, Lowered, Scratch, View};
use crate::tensor::random::mix;
use crate::{Dim, Result};

const MAX_WIDTH: usize = 9;
/// The place of padding.
const NOWHERE: u32 = u32::MAX;

/// Whether a group's `rows` are of one lookup, and serve only to update the narrow rows that it touched.
pub(super) fn is_narrow(ir: &Ir, rows: Value) -> bool {
    let readers = |value| ir.nodes.iter().filter(move |n| n.inputs.contains(&value));
    readers(rows).all(|gradient| match &gradient.op {
        Op::SelectedRows(grouping) => {
            let gradient = gradient.results[0];
            grouping.lookups.len() == 1
                && ir.bound(ir.ty(gradient).shape[1]) <= MAX_WIDTH
                && readers(gradient).all(|n| matches!(n.op, Op::Assign(_, Reach::TouchedRows)))
        }
        _ => false,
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
    fn run<S: Simd>(&self, _: S, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        // Twice as many cells fit in the same cache, and so half as many ids must wait.
        match u16::try_from(frame.count(&self.ids.ids)) {
            Ok(_) => self.find::<u16>(frame),
            Err(_) => self.find::<u32>(frame),
        }
    }
}

impl Places {
    #[inline(always)]
    fn find<C: Pod + AsPrimitive<usize>>(&self, frame: &Frame) -> Result<()>
    where
        usize: AsPrimitive<C>,
    {
        let ids = self.ids.read(frame);
        let all = 0..ids.ids.len();
        let height = frame.size(self.height);
        let has_padding = ids.check_ids(all.clone(), height, &self.label)?;
        let ([front, back], _) = index_parts(frame, &self.index);
        let (places, left) =
            bytemuck::cast_slice_mut(front.into_mut_slice()).split_at_mut(front.len());
        let mut rounds = Rounds::<C> {
            ids: ids.ids,
            places: &mut places[all.clone()],
            rows: frame
                .span(&self.rows)
                .part(0, height.min(all.len()))
                .into_mut_slice(),
            distinct: 0,
            cells: bytemuck::cast_slice_mut(back.into_mut_slice()),
        };
        let mut count = 0;
        if has_padding {
            rounds.places.fill(NOWHERE);
            for (id, position) in ids.ids.iter().zip(0..) {
                left[count] = position;
                count += usize::from(Some(*id) != ids.padding);
            }
        } else if height <= all.len() {
            rounds.run_directly(height);
        } else {
            // Neighbouring ids, as a keyed table's oldest and newest slots are, never share their low bits.
            count = rounds.run(left, all.len(), |_, at| at, |id| id);
        }
        for round in 1.. {
            if count == 0 {
                break;
            }
            let scatter = |id| mix(id ^ mix(round));
            count = rounds.run(left, count, |left, at| left[at] as usize, scatter);
        }
        frame.set_size(self.rows.shape[0], rounds.distinct);
        Ok(())
    }
}

/// A hash table with no probing, whose branches would be unpredictable. A cell serves the first id
/// that comes to it, and the others wait for a round with another hash.
struct Rounds<'a, C> {
    ids: &'a [i64],
    places: &'a mut [u32],
    rows: &'a mut [i64],
    distinct: usize,
    cells: &'a mut [C],
}

impl<C: Pod + AsPrimitive<usize>> Rounds<'_, C>
where
    usize: AsPrimitive<C>,
{
    /// Serves all ids at once, with a cell for each row of a small table.
    #[inline(always)]
    fn run_directly(&mut self, height: usize) {
        let (cells, mut distinct) = (&mut self.cells[..height], 0);
        cells.fill(0usize.as_());
        self.ids
            .iter()
            .for_each(|id| cells[*id as usize] = 1usize.as_());
        for (cell, row) in cells.iter_mut().zip(0..) {
            if let Some(free) = self.rows.get_mut(distinct) {
                *free = row;
            }
            distinct += std::mem::replace(cell, distinct.as_()).as_();
        }
        for (place, id) in self.places.iter_mut().zip(self.ids) {
            *place = cells[*id as usize].as_() as u32;
        }
        self.distinct = distinct;
    }

    /// Serves `count` rising positions. Lists those that must wait in `left`, and returns how many.
    #[inline(always)]
    fn run(
        &mut self,
        left: &mut [u32],
        count: usize,
        position: impl Fn(&[u32], usize) -> usize,
        hash: impl Fn(u64) -> u64,
    ) -> usize {
        let size = 1 << (4 * count + 1).min(self.cells.len()).ilog2();
        let (ids, cells) = (self.ids, &mut self.cells[..size]);
        let (places, rows) = (&mut self.places[..ids.len()], &mut *self.rows);
        let mask = cells.len() - 1;
        let cell = |id: i64| hash(id as u64) as usize & mask;
        // Every cell that is read is written here first, so none needs clearing.
        for at in (0..count).rev() {
            let position = position(left, at);
            cells[cell(ids[position])] = position.as_();
        }
        let (mut distinct, mut waiting) = (self.distinct, 0);
        for at in 0..count {
            let position = position(left, at);
            let id = ids[position];
            let first = cells[cell(id)].as_();
            places[position] =
                select_unpredictable(first == position, distinct as u32, places[first]);
            if let Some(free) = rows.get_mut(distinct) {
                *free = id;
            }
            distinct += usize::from(first == position);
            left[waiting] = position as u32;
            waiting += usize::from(ids[first] != id);
        }
        self.distinct = distinct;
        waiting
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
