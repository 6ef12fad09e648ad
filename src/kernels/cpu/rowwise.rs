//! Applies a formula with sums and maxima of rows, to a strip of whole rows at a time.

use std::marker::PhantomData;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::machine::{Machine, PADDING};
use super::operand::Operand;
use super::program::Program;
use super::vector::Real;
use crate::graph::formula::{Formula, Rate};
use crate::graph::ir::Node;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{Dim, Result};

/// Enough rows to pay for the work that is done once a row, and few enough to stay in the cache.
const STRIP_BYTES: usize = 8 << 10;

/// A row this wide is a strip of its own, whose values for the row need not be spread over it.
const WIDE: usize = 512;

pub(super) struct Rowwise<T> {
    program: Program,
    /// The arguments and then the results, each with a value for every element or for every row.
    operands: Vec<(View, Rate)>,
    arguments: usize,
    rows: Dim,
    width: Dim,
    /// The most elements in a strip.
    capacity: usize,
    cost: usize,
    element: PhantomData<T>,
}

impl<T: Real> Rowwise<T> {
    pub(super) fn new(context: &Context, node: &Node, formula: &Formula) -> Self {
        let shape = &context.broadcast(&node.inputs)[0].shape;
        let (&width, leading) = shape.split_last().expect("it has rows");
        let operands = node.inputs.iter().chain(&node.results).map(|value| {
            let rate = Rate::of(&context.ir.ty(*value).shape);
            let shape = match rate {
                Rate::Element => shape,
                _ => &[leading, &[Dim::ONE]].concat(),
            };
            (
                context.view_of(&context.strided(*value).broadcast(shape)),
                rate,
            )
        });
        let operands: Vec<_> = operands.collect();
        let rates = Vec::from_iter(operands.iter().map(|(_, rate)| *rate));
        let destinations = Vec::from_iter(node.inputs.len()..operands.len());
        let capacity = context.ir.bound(width).max(STRIP_BYTES / size_of::<T>());
        Self {
            program: Program::new(formula, &rates, &destinations),
            operands,
            arguments: node.inputs.len(),
            rows: Dim::product(leading),
            width,
            capacity: capacity.next_multiple_of(PADDING),
            cost: formula.cost(),
            element: PhantomData,
        }
    }

    /// Of the rows, and the rows in a strip.
    fn tiling(&self, frame: &Frame) -> (Tiling, usize) {
        let (rows, width) = (frame.size(self.rows), frame.size(self.width).max(1));
        let (strip, elements) = (
            if width < WIDE {
                self.capacity / width
            } else {
                1
            },
            Tiling::of_formula(rows * width, self.cost),
        );
        let per_tile = (elements.per_tile / width).max(1).next_multiple_of(strip);
        (
            Tiling {
                items: rows,
                per_tile,
            },
            strip,
        )
    }
}

impl<T: Real> VectorKernel for Rowwise<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).0.tiles()
    }

    fn scratch(&self) -> ScratchSize {
        Machine::<T>::scratch(&self.program, self.capacity)
            + ScratchSize::numbers::<T>(self.operands.len() * Operand::<T>::staged(self.capacity))
            + ScratchSize::values::<Operand<T>>(self.operands.len())
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let (mut scratch, staged) = (scratch, Operand::<T>::staged(self.capacity));
        let mut machine = Machine::<T>::new(simd, &self.program, self.capacity, &mut scratch);
        let staging = scratch.numbers(self.operands.len() * staged);
        let operands = &*scratch.values(self.operands.len(), |index| {
            Operand::new(
                frame,
                &self.operands[index].0,
                None,
                staging.part(index * staged, staged),
            )
        });
        machine.streams = Operand::streams(operands);
        let ((tiling, strip), width) = (self.tiling(frame), frame.size(self.width));
        let (rows, per_row) = (tiling.range(tile), |index: usize| {
            match self.operands[index].1 {
                Rate::Element => width,
                _ => 1,
            }
        });
        for (index, operand) in operands.iter().enumerate() {
            // Only a weight for each column is sure to start again with each strip.
            let anywhere = self.operands[index]
                .0
                .strides
                .iter()
                .rev()
                .skip(1)
                .any(|stride| *stride != Dim::ZERO);
            operand.prepare(simd, strip.min(rows.len()) * per_row(index), anywhere);
            if self.operands[index].1 == Rate::Once {
                machine.slots[index] = operand.uniform(simd);
            }
        }
        for rows in pieces(rows, strip) {
            let own = |index| rows.start * per_row(index)..rows.end * per_row(index);
            for (index, operand) in operands.iter().enumerate() {
                if self.operands[index].1 != Rate::Once {
                    machine.slots[index] = operand.read(simd, &own(index), index < self.arguments);
                }
            }
            machine.run(simd, rows.len(), width);
            for (index, result) in operands.iter().enumerate().skip(self.arguments) {
                result.write(simd, &own(index));
            }
        }
        Ok(())
    }
}
