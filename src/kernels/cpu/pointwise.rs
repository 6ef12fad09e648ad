//! Applies a formula to tensors of any strides. Elements that are not contiguous are gathered into a
//! strip first, so the machine sees only flat memory.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::instruction_set::{VectorKernel, enter};
use super::machine::{Machine, PADDING, STRIP, Slot};
use super::program::Program;
use super::runs;
use super::vector::Real;
use crate::Result;
use crate::device::Span;
use crate::graph::formula::Formula;
use crate::graph::ir::{Node, Value};
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::tensor::walk::Walk;

pub(super) struct Pointwise<T> {
    program: Program,
    /// The arguments in the result's shape, then the result. Their slots follow the product's.
    operands: Vec<View>,
    element: PhantomData<T>,
}

/// Some rows of some columns of a product, just computed.
pub(super) struct ProductTile<'a, T> {
    /// Row-major, and padded to whole blocks.
    pub values: Span<'a, T>,
    pub columns: Range<usize>,
}

#[derive(Clone, Copy)]
struct Operand<'a, T> {
    elements: Span<'a, T>,
    walk: Walk<1>,
    staging: Span<'a, T>,
}

impl<T: Real> Pointwise<T> {
    pub(super) fn fused(context: &Context, node: &Node, formula: &Formula) -> Self {
        Self::new(context, formula, 0, &node.inputs, node.results[0])
    }

    /// For a formula whose first argument is the product that `node` computes.
    pub(super) fn after_product(context: &Context, node: &Node, formula: &Formula) -> Self {
        Self::new(context, formula, 1, &node.inputs[2..], node.results[0])
    }

    fn new(
        context: &Context,
        formula: &Formula,
        products: usize,
        arguments: &[Value],
        result: Value,
    ) -> Self {
        let shape = &context.ir.ty(result).shape;
        let operands = arguments.iter().chain([&result]);
        let last_slot = products + arguments.len();
        Self {
            program: Program::new(formula, last_slot + 1, &[last_slot]),
            operands: operands
                .map(|value| context.view_of(&context.strided(*value).broadcast(shape)))
                .collect(),
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::new(frame.count(&self.operands[0]), 2)
    }

    /// Computes `range` of the result's elements, counted in row-major order over the product
    /// tile's columns, or over all columns if there is no product.
    #[inline(never)]
    pub(super) fn apply<'a, S: Simd>(
        &'a self,
        simd: S,
        frame: &Frame<'a>,
        mut scratch: Scratch<'a>,
        range: Range<usize>,
        product: Option<ProductTile<'a, T>>,
    ) {
        let machine = Machine::new(&self.program, STRIP, &mut scratch);
        let staging = scratch.numbers(self.operands.len() * STRIP);
        let columns = product.as_ref().map(|product| &product.columns);
        let operands = scratch.values(self.operands.len(), |index| {
            Operand::new(
                frame,
                &self.operands[index],
                columns,
                staging.part(index * STRIP, STRIP),
            )
        });
        let (result, arguments) = operands.split_last().expect("there is a result");
        let first_slot = usize::from(product.is_some());
        enter(
            simd,
            #[inline(always)]
            || {
                for strip in pieces(range.clone(), STRIP) {
                    if let Some(product) = &product {
                        machine.slots[0] =
                            Slot::Strip(product.values.skip(strip.start - range.start));
                    }
                    for (slot, argument) in machine.slots[first_slot..].iter_mut().zip(arguments) {
                        *slot = argument.read(simd, strip.clone());
                    }
                    let direct = result.direct(&strip);
                    machine.slots[first_slot + arguments.len()] =
                        Slot::Strip(direct.unwrap_or(result.staging));
                    machine.run(simd, strip.len(), 1);
                    if direct.is_none() {
                        result.write_back(simd, strip);
                    }
                }
            },
        );
    }
}

impl<'a, T: Real> Operand<'a, T> {
    fn new(
        frame: &Frame<'a>,
        view: &View,
        columns: Option<&Range<usize>>,
        staging: Span<'a, T>,
    ) -> Self {
        let (mut elements, rank) = (frame.span(view), view.shape.len());
        if let Some(columns) = columns {
            elements = elements.skip(columns.start * frame.size(view.strides[rank - 1]));
        }
        let axes = (0..rank).map(|axis| {
            let size = match columns {
                Some(columns) if axis == rank - 1 => columns.len(),
                _ => frame.size(view.shape[axis]),
            };
            (size, [frame.size(view.strides[axis])])
        });
        Self {
            elements,
            walk: Walk::new(axes),
            staging,
        }
    }

    /// The strip where it lies, if it is contiguous and whole blocks.
    #[inline(always)]
    fn direct(&self, strip: &Range<usize>) -> Option<Span<'a, T>> {
        let flat = self.walk.is_one_run() && self.walk.steps() == [1];
        (flat && strip.len().is_multiple_of(PADDING))
            .then(|| self.elements.part(strip.start, strip.len()))
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, strip: Range<usize>) -> Slot<'a, T> {
        let [step] = self.walk.steps();
        if self.walk.is_one_run() && step == 0 {
            return Slot::Uniform(self.elements.get(0));
        }
        if let Some(direct) = self.direct(&strip) {
            return Slot::Strip(direct);
        }
        for run in self.walk.runs(strip) {
            let to = self.staging.part(run.position, run.length);
            runs::gather(simd, self.elements, run.offsets[0], step, to);
        }
        Slot::Strip(self.staging)
    }

    #[inline(always)]
    fn write_back<S: Simd>(&self, simd: S, strip: Range<usize>) {
        let [step] = self.walk.steps();
        for run in self.walk.runs(strip) {
            let from = self.staging.part(run.position, run.length);
            if step == 1 {
                runs::copy(simd, from, self.elements.part(run.offsets[0], run.length));
            } else {
                // A tile of one column.
                (0..run.length).for_each(|row| {
                    self.elements
                        .set(run.offsets[0] + row * step, from.get(row))
                });
            }
        }
    }
}

impl<T: Real> VectorKernel for Pointwise<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    fn scratch(&self) -> ScratchSize {
        Machine::<T>::scratch(&self.program, STRIP)
            + ScratchSize::numbers::<T>(self.operands.len() * STRIP)
            + ScratchSize::values::<Operand<T>>(self.operands.len())
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        self.apply(simd, frame, scratch, self.tiling(frame).range(tile), None);
        Ok(())
    }
}
