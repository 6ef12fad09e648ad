//! Applies a formula to tensors of any strides, a strip at a time.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::instruction_set::{VectorKernel, enter};
use super::machine::{Machine, STRIP, Slot};
use super::operand::Operand;
use super::program::Program;
use super::runs;
use super::vector::Real;
use crate::device::Span;
use crate::graph::formula::{Formula, Rate};
use crate::graph::ir::{Node, Value};
use crate::kernels::frame::{Tiling, Transposed, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{Error, Result};

pub(super) struct Pointwise<T> {
    program: Program,
    /// The arguments in the results' shape, then any result that is not one of them. Their slots
    /// follow the product's.
    operands: Vec<View>,
    arguments: usize,
    results: Range<usize>,
    /// The weight that it updates, if it is an assignment.
    weight: Option<String>,
    cost: usize,
    element: PhantomData<T>,
}

/// The other work of a formula's tile. Its `values` are row-major, with a spare block after them.
pub(super) enum Partner<'a, T> {
    None,
    /// None, but the tile has only these columns.
    Columns(Range<usize>),
    /// Some rows of some columns of a product, just computed, are the first argument.
    Product {
        values: Span<'a, T>,
        columns: Range<usize>,
    },
    /// The result goes to a reduction, which wants `count` ranges that lie `pitch` apart.
    Reduction {
        values: Span<'a, T>,
        count: usize,
        pitch: usize,
    },
}

impl<T: Real> Pointwise<T> {
    const STAGED: usize = Operand::<T>::staged(STRIP);

    /// `products` is 1 if the formula's first argument is a product, which is not in `arguments`.
    pub(super) fn new(
        context: &Context,
        node: &Node,
        formula: &Formula,
        products: usize,
        arguments: &[Value],
    ) -> Self {
        let values = [arguments, &node.results].concat();
        let results = match node.op.targets() {
            0 => arguments.len()..values.len(),
            targets => 0..targets,
        };
        let first = values[results.start];
        let destinations: Vec<_> = results.clone().map(|index| products + index).collect();
        let shape = &context.ir.ty(first).shape;
        let views = values
            .iter()
            .map(|value| context.view_of(&context.strided(*value).broadcast(shape)));
        Self {
            program: Program::new(
                formula,
                &vec![Rate::Element; products + values.len()],
                &destinations,
            ),
            operands: views.collect(),
            arguments: arguments.len(),
            results,
            weight: context
                .ir
                .producer(first)
                .op
                .weight()
                .map(|weight| weight.name.clone()),
            cost: formula.cost(),
            element: PhantomData,
        }
    }

    /// One whose result goes to a [`Partner::Reduction`], in a slot after those of the arguments.
    pub(super) fn for_reduction(context: &Context, formula: &Formula, arguments: &[Value]) -> Self {
        let operands = context.broadcast(arguments);
        Self {
            program: Program::new(
                formula,
                &vec![Rate::Element; arguments.len() + 1],
                &[arguments.len()],
            ),
            operands: Vec::from_iter(operands.iter().map(|operand| context.view_of(operand))),
            arguments: arguments.len(),
            results: 0..0,
            weight: None,
            cost: formula.cost(),
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::of_formula(frame.count(&self.operands[0]), self.cost)
    }

    /// Computes `range` of the result's elements, counted in row-major order over the partner's
    /// columns, or over all if it names none.
    #[inline(never)]
    pub(super) fn apply<'a, S: Simd>(
        &'a self,
        simd: S,
        frame: &Frame<'a>,
        mut scratch: Scratch<'a>,
        range: Range<usize>,
        partner: Partner<'a, T>,
    ) -> Result<()> {
        let staging = scratch.numbers(self.operands.len() * Self::STAGED);
        let (columns, count, pitch) = match &partner {
            Partner::None => (None, 1, 0),
            Partner::Columns(columns) | Partner::Product { columns, .. } => (Some(columns), 1, 0),
            Partner::Reduction { count, pitch, .. } => (None, *count, *pitch),
        };
        let operands = scratch.values(self.operands.len(), |index| {
            Operand::new(
                frame,
                &self.operands[index],
                columns,
                staging.part(index * Self::STAGED, Self::STAGED),
            )
        });
        let first_slot = usize::from(matches!(partner, Partner::Product { .. }));
        // A long row of a tile is a strip of its own, which then needs no gathering.
        let is_part = |columns: &&Range<usize>| {
            self.operands[self.results.start]
                .shape
                .last()
                .is_some_and(|all| frame.size(*all) > columns.len())
        };
        let length = columns
            .filter(is_part)
            .map(Range::len)
            .filter(|length| (STRIP / 8..STRIP).contains(length))
            .unwrap_or(STRIP);
        let strips = (0..count)
            .flat_map(|line| pieces(range.start + line * pitch..range.end + line * pitch, length));
        enter(
            simd,
            #[inline(always)]
            || {
                let mut machine = Machine::new(simd, &self.program, STRIP, &mut scratch);
                let is_fixed =
                    |index: usize| operands[index].is_uniform() && !self.results.contains(&index);
                for (index, operand) in operands.iter().enumerate() {
                    operand.prepare(simd, range.len().min(length), true);
                    if is_fixed(index) {
                        machine.slots[first_slot + index] = operand.uniform(simd);
                    }
                }
                if count == 1 && columns.is_none() {
                    machine.streams = Operand::streams(operands);
                }
                let mut done = 0;
                for strip in strips {
                    match &partner {
                        Partner::None | Partner::Columns(_) => {}
                        Partner::Product { values, .. } => {
                            machine.slots[0] = Slot::strip(values.skip(done));
                            let next = strip.end..range.end.min(strip.end + length);
                            operands.iter().for_each(|operand| operand.prefetch(&next));
                        }
                        Partner::Reduction { values, .. } => {
                            machine.slots[self.arguments] = Slot::strip(values.skip(done));
                            if count > 1 {
                                let later = strip.start + 2 * pitch..strip.end + 2 * pitch;
                                operands.iter().for_each(|operand| operand.prefetch(&later));
                            }
                        }
                    }
                    done += strip.len();
                    for (index, operand) in operands.iter().enumerate() {
                        if !is_fixed(index) {
                            machine.slots[first_slot + index] =
                                operand.read(simd, &strip, index < self.arguments);
                        }
                    }
                    machine.run(simd, 1, strip.len());
                    for result in &operands[self.results.clone()] {
                        let written = result.write(simd, &strip);
                        if let Some(weight) = &self.weight {
                            check_update(simd, written, weight, frame)?;
                        }
                    }
                }
                Ok(())
            },
        )
    }
}

/// Fails unless all that an update wrote is finite.
#[inline(always)]
pub(super) fn check_update<T: Real, S: Simd>(
    simd: S,
    written: Span<T>,
    weight: &str,
    frame: &Frame,
) -> Result<()> {
    if runs::all_finite(simd, written) {
        return Ok(());
    }
    Err(Error::NonFiniteUpdate {
        weight: weight.into(),
        step: frame.inputs.step,
    })
}

impl<T: Real> VectorKernel for Pointwise<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        Transposed::of(frame, &self.operands)
            .map_or_else(|| self.tiling(frame).tiles(), Transposed::tiles)
    }

    fn scratch(&self) -> ScratchSize {
        Machine::<T>::scratch(&self.program, STRIP)
            + ScratchSize::numbers::<T>(self.operands.len() * Self::STAGED)
            + ScratchSize::values::<Operand<T>>(self.operands.len())
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let (range, partner) =
            match Transposed::of(frame, &self.operands).map(|tiles| tiles.place(tile)) {
                Some((range, columns)) => (range, Partner::Columns(columns)),
                None => (self.tiling(frame).range(tile), Partner::None),
            };
        self.apply(simd, frame, scratch, range, partner)
    }
}
