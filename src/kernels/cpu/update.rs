//! Runs an assignment's formula row by row, in place. One kernel serves every optimizer.
//!
//! It takes a strip of whole rows at a time. Rows that are scattered, or that lie between their
//! optimizer's state, are gathered for the machine and then put back.

use std::marker::PhantomData;

use pulp::Simd;

use super::half::HalfTable;
use super::instruction_set::VectorKernel;
use super::machine::{Machine, PADDING, STRIP, Slot};
use super::narrow::{Sums, is_narrow};
use super::pointwise::check_update;
use super::program::Program;
use super::rows::RowViews;
use super::runs;
use super::staging::{Pairing, STRIPS_AHEAD, Staged, Strip};
use super::vector::Real;
use crate::device::Spread;
use crate::graph::formula::{Formula, Rate};
use crate::graph::ir::Node;
use crate::graph::op::Reach;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Lowered, Scratch, ScratchSize, View};
use crate::tensor::random::Draws;
use crate::{Dim, Layout, Result};

/// A strip of scattered rows is shorter, since later ones are fetched while it is computed.
const SCATTERED_STRIP: usize = 512;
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
                            pairing: Pairing::Alone,
                        });
                    }
                }
                None
            },
        );

        if let [Some(weight), Some(state), ..] = &mut matrices[..self.targets]
            && width == 1
        {
            weight.pair_with(state);
        }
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
