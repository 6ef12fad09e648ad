//! Runs a program over a strip of elements. The accumulator is a *block* of eight vectors, which
//! stays in registers and pays for the decoding of each instruction.

use pulp::Simd;

use super::instruction_set::{enter, enter_apart};
use super::program::{Code, Program, SlotKind, Transfer, with_primitives};
use super::runs;
use super::vector::{Real, V, Vector, each};
use crate::Element;
use crate::device::{ALIGNMENT, Span, prefetch};
use crate::graph::op::Reduction;
use crate::graph::scalar::{Binary, Unary};
use crate::kernels::{Scratch, ScratchSize};

/// The vectors in a block.
const BLOCK: usize = 8;

/// A multiple of every instruction set's block. The machine works in whole blocks, so a tail takes
/// the same path as the rest, and the memory of a strip is padded to this.
pub(super) const PADDING: usize = 128;

/// Elements in a strip: few enough that several arguments fit in the first-level cache.
pub(super) const STRIP: usize = 1024;

/// The elements in a block.
pub(super) const fn block_length<T: Real, S: Simd>() -> usize {
    BLOCK * V::<T, S>::LANES
}

/// Where the blocks of an operand lie.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a, T> {
    memory: Span<'a, T>,
    /// Is applied to a block's position, so that zero gives every block the same memory.
    mask: usize,
    /// Stands in for the block in which `memory` ends.
    tail: Span<'a, T>,
}

impl<'a, T: Real> Slot<'a, T> {
    /// For memory that is padded to whole blocks.
    #[inline(always)]
    pub(super) fn strip(memory: Span<'a, T>) -> Self {
        Self::ragged(memory, memory.part(0, 0))
    }

    #[inline(always)]
    pub(super) fn ragged(memory: Span<'a, T>, tail: Span<'a, T>) -> Self {
        Self {
            memory,
            mask: usize::MAX,
            tail,
        }
    }

    /// One block's memory, which serves all blocks.
    #[inline(always)]
    pub(super) fn block(memory: Span<'a, T>) -> Self {
        Self {
            mask: 0,
            ..Self::strip(memory)
        }
    }

    /// One value for every element, which is put in `memory`.
    #[inline(always)]
    pub(super) fn uniform<S: Simd>(simd: S, value: T, memory: Span<'a, T>) -> Self {
        runs::fill(simd, value, memory.part(0, block_length::<T, S>()));
        Self::block(memory)
    }

    #[inline(always)]
    fn at(&self, position: usize, length: usize) -> Span<'a, T> {
        if let Some(block) = self.memory.try_part(position & self.mask, length) {
            return block;
        }
        std::hint::cold_path();
        self.tail.part(0, length)
    }
}

pub(super) struct Machine<'a, T> {
    program: &'a Program,
    /// The caller sets its own before each run.
    pub slots: &'a mut [Slot<'a, T>],
    /// Those of its slots whose next strip follows in memory, and is likely not in the cache.
    pub streams: u64,
}

impl<'a, T: Real> Machine<'a, T> {
    /// Spreading a row's value may write one vector too many.
    fn length(kind: SlotKind, capacity: usize) -> usize {
        match kind {
            SlotKind::Callers => 0,
            SlotKind::Constant(_) | SlotKind::Block => PADDING,
            SlotKind::Strip => capacity + PADDING,
        }
    }

    /// For strips of at most `capacity` elements, a multiple of [`PADDING`].
    pub(super) fn scratch(program: &Program, capacity: usize) -> ScratchSize {
        let lengths = program
            .slots
            .iter()
            .map(|kind| Self::length(*kind, capacity));
        ScratchSize::numbers::<T>(lengths.sum())
            + ScratchSize::values::<Slot<T>>(program.slots.len())
    }

    #[inline(always)]
    pub(super) fn new<S: Simd>(
        simd: S,
        program: &'a Program,
        capacity: usize,
        scratch: &mut Scratch<'a>,
    ) -> Self {
        let unset = Slot::strip(scratch.numbers(0));
        let slots = scratch.values(program.slots.len(), |_| unset);
        for (slot, &kind) in slots.iter_mut().zip(&program.slots) {
            let memory = scratch.numbers(Self::length(kind, capacity));
            *slot = match kind {
                SlotKind::Constant(value) => Slot::uniform(simd, value.cast(), memory),
                SlotKind::Block => Slot::block(memory),
                SlotKind::Callers | SlotKind::Strip => Slot::strip(memory),
            };
        }
        Self {
            program,
            slots,
            streams: 0,
        }
    }

    #[inline(always)]
    pub(super) fn run<S: Simd>(&mut self, simd: S, rows: usize, width: usize) {
        let mut left = self.streams;
        let segments = &self.program.segments;
        for (number, segment) in segments.iter().enumerate() {
            // Each pass fetches one stream, and the last all that are left, so that memory is never idle.
            let streams = match segment.per_row {
                true => 0,
                false if number + 2 < segments.len() => left & left.wrapping_neg(),
                false => left,
            };
            left &= !streams;
            for transfer in &segment.transfers {
                self.transfer(simd, *transfer, rows, width);
            }
            match if segment.per_row { rows } else { rows * width } {
                // So few are a whole tail, and a whole block would mostly compute padding.
                length if length < V::<T, S>::LANES => {
                    run_blocks::<T, S, 1>(simd, &segment.instructions, self.slots, length, 0)
                }
                length => run_blocks::<T, S, BLOCK>(
                    simd,
                    &segment.instructions,
                    self.slots,
                    length,
                    streams,
                ),
            }
        }
    }

    #[inline(never)]
    fn transfer<S: Simd>(&mut self, simd: S, transfer: Transfer, rows: usize, width: usize) {
        let [from, to] = [transfer.from, transfer.to].map(|slot| self.slots[slot].memory);
        let terms = |row| from.part(row * width, width);
        self.slots[transfer.to] = Slot::strip(to);
        enter(
            simd,
            #[inline(always)]
            || match transfer.fold {
                // Each arm gets a loop of its own, with no choice left in it.
                Some(Reduction::Sum) => {
                    for row in 0..rows {
                        to.set(row, runs::fold_run(simd, terms(row), Reduction::Sum));
                    }
                }
                Some(Reduction::Max) => {
                    for row in 0..rows {
                        to.set(row, runs::fold_run(simd, terms(row), Reduction::Max));
                    }
                }
                None if rows == 1 => self.slots[transfer.to] = Slot::uniform(simd, from.get(0), to),
                None => {
                    for row in 0..rows {
                        // After the first, each store is aligned. The next row overwrites the excess.
                        let (value, lanes) =
                            (V::<T, S>::splat(simd, from.get(row)), V::<T, S>::LANES);
                        let mut at = row * width;
                        while at < (row + 1) * width {
                            value.store(to, at);
                            at = (at + lanes) / lanes * lanes;
                        }
                    }
                }
            },
        );
    }
}

/// Runs on `length` elements, in blocks of so many `VECTORS`.
#[inline(never)]
fn run_blocks<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    instructions: &[(Code, usize)],
    slots: &[Slot<T>],
    length: usize,
    streams: u64,
) {
    enter(
        simd,
        #[inline(always)]
        move || {
            let (mut held, mut at) = ([V::<T, S>::splat(simd, T::zero()); VECTORS], 0);
            while at < length {
                let mut left = streams;
                while left != 0 {
                    let next = slots[left.trailing_zeros() as usize]
                        .memory
                        .as_ptr()
                        .wrapping_add(at + length);
                    each!(line < VECTORS => if (line * size_of::<V<T, S>>()).is_multiple_of(ALIGNMENT) {
                        prefetch(next.wrapping_add(line * V::<T, S>::LANES));
                    });
                    left &= left - 1;
                }
                for (code, slot) in instructions {
                    execute(simd, *code, &slots[*slot], at, &mut held);
                }
                at += VECTORS * V::<T, S>::LANES;
            }
        },
    );
}

#[inline(always)]
fn execute<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    code: Code,
    slot: &Slot<T>,
    at: usize,
    held: &mut [V<T, S>; VECTORS],
) {
    let lanes = V::<T, S>::LANES;
    macro_rules! with_operand {
        (|$own:pat_param, $other:ident| $body:expr) => {{
            let block = slot.at(at, VECTORS * lanes);
            each!(index < VECTORS => {
                let ($own, $other) = (held[index], V::<T, S>::load(simd, block, index * lanes));
                held[index] = $body
            })
        }};
    }
    macro_rules! decode {
        ($($Short:ident)+; $($Long:ident)+; $($Binary:ident)+) => {
            match code {
                Code::Load => with_operand!(|_, other| other),
                Code::Store => {
                    let block = slot.at(at, VECTORS * lanes);
                    each!(index < VECTORS => held[index].store(block, index * lanes));
                }
                Code::SubtractFrom => with_operand!(|own, other| other - own),
                Code::DivideInto => with_operand!(|own, other| other / own),
                $(Code::$Binary => with_operand!(|own, other| Binary::$Binary.apply(own, other)),)+
                $(Code::$Short => each!(index < VECTORS => held[index] = Unary::$Short.apply(held[index])),)+
                $(Code::$Long if S::REGISTER_COUNT >= 32 => each!(index < VECTORS => held[index] = Unary::$Long.apply(held[index])),)+
                // With fewer registers, their constants would crowd the accumulator out.
                $(Code::$Long => {
                    let mut spilled = *held;
                    enter_apart(simd, #[inline(always)] || {
                        for vector in &mut spilled {
                            *vector = Unary::$Long.apply(*vector);
                        }
                    });
                    *held = spilled;
                })+
            }
        };
    }
    with_primitives!(decode);
}
