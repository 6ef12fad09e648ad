//! Runs an assignment's formula row by row, in place. One kernel serves every optimizer.
//!
//! It takes a strip of whole rows at a time. Rows that are scattered, or that lie between their
//! optimizer's state, are gathered for the machine and then put back.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::half::HalfTable;
use super::instruction_set::VectorKernel;
use super::machine::{Machine, PADDING, STRIP, Slot};
use super::narrow::{Sums, is_narrow};
use super::pointwise::check_update;
use super::program::Program;
use super::rows::RowViews;
use super::runs;
use super::vector::Real;
use crate::device::{Span, Spread};
use crate::graph::formula::{Formula, Rate};
use crate::graph::ir::Node;
use crate::graph::op::Reach;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Lowered, Scratch, ScratchSize, View};
use crate::tensor::random::Draws;
use crate::{Dim, Layout, Result};

/// A strip of scattered rows is shorter, since later ones are fetched while it is computed.
const SCATTERED_STRIP: usize = 512;
const STRIPS_AHEAD: usize = 3;
/// Each has a cache line, which must stay in the nearest cache until it is written.
const MAX_SCATTERED_ROWS: usize = 128;
const STRIPS_PER_TILE: usize = 16;

enum Argument {
    Scalar(View),
    /// With the elements from one row to the next, and whether a row has just one.
    Matrix {
        view: View,
        pitch: usize,
        shared: bool,
    },
    Gradient,
}

pub(super) struct Update<T> {
    program: Program,
    /// The first `targets` of them are overwritten.
    arguments: Vec<Argument>,
    targets: usize,
    gradient: Option<RowViews>,
    /// The workspace in which an earlier stage has summed the gradient, if one has.
    summed: Option<usize>,
    touched_only: bool,
    rows: Dim,
    width: usize,
    rows_per_strip: usize,
    rows_per_tile: usize,
    name: String,
    spread: Spread,
    element: PhantomData<T>,
}

impl<T: Real> Update<T> {
    pub(super) fn lower(
        context: &Context,
        node: &Node,
        formula: &Formula,
        reach: Reach,
        workspace: usize,
    ) -> Lowered {
        let ir = context.ir;
        let mut update = Self::new(context, node, formula, reach);
        let mut lowered = Lowered::default();
        if let Some(&gradient) = node
            .inputs
            .iter()
            .find(|value| ir.ty(**value).layout == Layout::Rows)
            && is_narrow(ir, ir.producer(gradient).inputs[0])
        {
            lowered = Sums::<T>::lower(context, gradient, workspace);
            update.summed = Some(workspace);
        }
        lowered.stages.push(update.on(context.instruction_set));
        lowered
    }

    fn new(context: &Context, node: &Node, formula: &Formula, reach: Reach) -> Self {
        let (ir, targets) = (context.ir, formula.results.len());
        let weight = ir.ty(node.inputs[0]);
        let target = ir
            .producer(node.inputs[0])
            .op
            .weight()
            .expect("targets are weights");
        let is_rows = |value: &&_| ir.ty(**value).layout == Layout::Rows;
        let gradient = node
            .inputs
            .iter()
            .find(is_rows)
            .map(|value| RowViews::new(context, *value));
        let is_shared = |value| ir.ty(value).count() != weight.count();
        let (rows, rest) = weight.shape.split_first().unwrap_or((&Dim::ONE, &[]));
        let (rows, width) = (*rows, ir.bound(Dim::product(rest)));
        let arguments = node.inputs.iter().enumerate().map(|(position, value)| {
            let (view, shared) = (context.view(*value), is_shared(*value));
            if is_rows(&value) {
                return Argument::Gradient;
            } else if position >= targets && view.shape.is_empty() {
                return Argument::Scalar(view);
            }
            let pitch = match context.strided(*value).is_contiguous() {
                true if shared => 1,
                true => width,
                false => ir.bound(view.strides[0]),
            };
            Argument::Matrix {
                view,
                pitch,
                shared,
            }
        });
        let touched = gradient.as_ref().filter(|_| reach == Reach::TouchedRows);
        let rows_in = |elements: usize| (elements / width.max(1)).max(1);
        let (rows_per_strip, rows_per_tile) = match touched {
            Some(_) => (
                rows_in(SCATTERED_STRIP).min(MAX_SCATTERED_ROWS),
                rows_in(SCATTERED_STRIP) * STRIPS_PER_TILE,
            ),
            None => (rows_in(STRIP), rows_in(STRIP) * STRIPS_PER_TILE),
        };
        let arguments: Vec<_> = arguments.collect();
        let rates = arguments.iter().map(|argument| match argument {
            Argument::Scalar(_) => Rate::Once,
            _ => Rate::Element,
        });
        Self {
            program: Program::new(formula, &Vec::from_iter(rates), &Vec::from_iter(0..targets)),
            arguments,
            targets,
            summed: None,
            touched_only: touched.is_some(),
            rows: if width == 0 {
                Dim::ZERO
            } else {
                touched.map_or(rows, RowViews::distinct)
            },
            gradient,
            width,
            rows_per_strip,
            rows_per_tile,
            name: target.name.clone(),
            spread: target.spread,
            element: PhantomData,
        }
    }

    fn capacity(&self) -> usize {
        (self.rows_per_strip * self.width).next_multiple_of(PADDING)
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling {
            items: frame.size(self.rows),
            per_tile: self.rows_per_tile,
        }
    }
}

/// A matrix argument in one step.
#[derive(Clone, Copy)]
struct Staged<'a, T> {
    elements: Span<'a, T>,
    pitch: usize,
    /// The elements that a row has in memory: all of them, or one that they share.
    stored: usize,
    staging: Span<'a, T>,
    /// In place of `elements`, for a half-size table, with the draws that round it.
    half: Option<(HalfTable<'a>, Draws)>,
}

/// The rows of a strip: a range of the table's rows, or of those in a list.
struct Strip<'a> {
    range: Range<usize>,
    listed: Option<&'a [i64]>,
    width: usize,
    spread: Spread,
}

impl Strip<'_> {
    fn elements(&self) -> usize {
        self.range.len() * self.width
    }

    #[inline(always)]
    fn row(&self, index: usize) -> usize {
        self.listed.map_or(index, |listed| listed[index] as usize)
    }
}

impl<'a, T: Real> Staged<'a, T> {
    /// The strip where it lies, if it is contiguous.
    #[inline(always)]
    fn contiguous(&self, strip: &Strip) -> Option<Span<'a, T>> {
        let packed = self.half.is_none()
            && strip.listed.is_none()
            && self.pitch == strip.width
            && self.stored == strip.width;
        packed.then(|| {
            self.elements
                .part(strip.range.start * strip.width, strip.elements())
        })
    }

    /// For scattered rows of one number, which need no loop of their own: the strip's, and those after it.
    #[inline(always)]
    fn single_numbers<'s>(&self, strip: &Strip<'s>) -> Option<(&'s [i64], &'s [i64])> {
        let listed = strip
            .listed
            .filter(|_| strip.width == 1 && self.half.is_none())?;
        Some(listed[strip.range.start..].split_at(strip.range.len()))
    }

    #[inline(always)]
    fn prefetch(&self, strip: &Strip, index: usize) {
        if let Some(row) = strip.listed.and_then(|listed| listed.get(index)) {
            let start = *row as usize * self.pitch;
            match self.half {
                Some((half, _)) => half.bits.prefetch(start, self.stored),
                None => self.elements.prefetch(start, self.stored),
            }
        }
    }

    /// Returns the memory that the machine is to use.
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, strip: &Strip) -> Span<'a, T> {
        match self.contiguous(strip) {
            Some(all) if all.len().is_multiple_of(PADDING) => return all,
            Some(all) => runs::copy(simd, all, self.staging.part(0, all.len())),
            None if let Some((rows, later)) = self.single_numbers(strip) => {
                let (elements, pitch) = (self.elements, self.pitch);
                let staging = self.staging.into_mut_slice();
                for (at, (to, row)) in staging.iter_mut().zip(rows).enumerate() {
                    if let Some(later) = later.get(at) {
                        elements.prefetch(*later as usize * pitch, 1);
                    }
                    *to = elements.get(*row as usize * pitch);
                }
            }
            None => {
                let step = usize::from(self.stored > 1);
                for (offset, index) in strip.range.clone().enumerate() {
                    self.prefetch(strip, index + STRIPS_AHEAD * strip.range.len());
                    let to = self.staging.part(offset * strip.width, strip.width);
                    let start = strip.row(index) * self.pitch;
                    match self.half {
                        Some((half, _)) => half.widen(start, to),
                        None => runs::gather(simd, self.elements, start, step, to),
                    }
                }
            }
        }
        self.staging
    }

    /// Puts the machine's results in place, and returns them.
    #[inline(always)]
    fn write<S: Simd>(&self, simd: S, strip: &Strip) -> Span<'a, T> {
        let results = self.staging.part(0, strip.elements());
        match self.contiguous(strip) {
            Some(all) if all.len().is_multiple_of(PADDING) => return all,
            Some(all) => runs::copy(simd, results, all),
            None if let Some((rows, _)) = self.single_numbers(strip) => {
                let (elements, pitch) = (self.elements, self.pitch);
                for (result, row) in results.as_slice().iter().zip(rows) {
                    elements.set(*row as usize * pitch, *result);
                }
            }
            None => {
                for (offset, index) in strip.range.clone().enumerate() {
                    let (start, row) = (
                        strip.row(index) * self.pitch,
                        results.part(offset * strip.width, self.stored),
                    );
                    match (self.half, self.stored) {
                        (Some((half, draws)), _) => {
                            let first = strip.spread.whole_row(strip.row(index)) * strip.width;
                            half.narrow(start, row, draws, first)
                        }
                        (None, 1) => self.elements.set(start, row.get(0)),
                        _ => runs::copy(simd, row, self.elements.part(start, self.stored)),
                    }
                }
            }
        }
        results
    }
}

impl<T: Real> VectorKernel for Update<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    fn scratch(&self) -> ScratchSize {
        Machine::<T>::scratch(&self.program, self.capacity())
            + ScratchSize::numbers::<T>(self.arguments.len() * self.capacity())
            + ScratchSize::values::<Option<Staged<T>>>(self.arguments.len())
            + self
                .gradient
                .as_ref()
                .map(RowViews::scratch::<T>)
                .unwrap_or_default()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let (mut scratch, capacity, width) = (scratch, self.capacity(), self.width);
        let mut machine = Machine::new(simd, &self.program, capacity, &mut scratch);
        let sums = self
            .gradient
            .as_ref()
            .map(|gradient| gradient.read::<T>(frame, &mut scratch));
        let all_staging = scratch.numbers(self.arguments.len() * capacity);
        let mut gradient = all_staging;
        let matrices = scratch.values(
            self.arguments.len(),
            #[inline(always)]
            |slot| {
                let staging = all_staging.part(slot * capacity, capacity);
                machine.slots[slot] = Slot::strip(staging);
                match &self.arguments[slot] {
                    Argument::Scalar(view) => {
                        machine.slots[slot] = Slot::uniform(simd, frame.span(view).get(0), staging)
                    }
                    Argument::Gradient => gradient = staging,
                    Argument::Matrix {
                        view,
                        pitch,
                        shared,
                    } => {
                        let draws = || {
                            Draws::new(frame.inputs.seed)
                                .named(&self.name)
                                .keyed(frame.inputs.step)
                        };
                        let half = HalfTable::of(frame, view).map(|half| (half, draws()));
                        return Some(Staged {
                            elements: if half.is_some() {
                                staging
                            } else {
                                frame.span(view)
                            },
                            half,
                            pitch: *pitch,
                            stored: if *shared { 1 } else { width },
                            staging,
                        });
                    }
                }
                None
            },
        );

        let listed = sums
            .as_ref()
            .filter(|_| self.touched_only)
            .map(|sums| sums.rows);
        let rows = self.tiling(frame).range(tile);
        for range in pieces(rows.clone(), self.rows_per_strip) {
            let strip = Strip {
                range,
                listed,
                width,
                spread: self.spread,
            };
            if strip.range.start == rows.start && listed.is_some() && width > 1 {
                for index in rows.start..rows.start + STRIPS_AHEAD * self.rows_per_strip {
                    for matrix in matrices.iter().flatten() {
                        matrix.prefetch(&strip, index);
                    }
                }
            }
            match &sums {
                _ if let Some(summed) = self.summed => {
                    let all = frame.memories[summed].cast::<T>();
                    let own = all.part(strip.range.start * width, strip.elements());
                    runs::copy(simd, own, gradient.part(0, own.len()));
                }
                Some(sums) if self.touched_only => {
                    sums.write_merged(simd, strip.range.clone(), width, gradient)
                }
                Some(sums) => sums.write_dense(simd, strip.range.clone(), width, gradient),
                None => {}
            }
            for (slot, matrix) in machine.slots.iter_mut().zip(&*matrices) {
                if let Some(matrix) = matrix {
                    *slot = Slot::strip(matrix.read(simd, &strip));
                }
            }
            machine.run(simd, strip.range.len(), width);
            for target in matrices[..self.targets].iter().flatten() {
                check_update(simd, target.write(simd, &strip), &self.name, frame)?;
            }
        }
        Ok(())
    }
}
