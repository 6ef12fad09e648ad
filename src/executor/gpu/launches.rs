//! A program's kernels, loaded, and the streams that they are queued on.

use std::ops::Range;

use super::lanes::{Turn, assign};
use super::launch_of;
use crate::compile::Program;
use crate::device::Span;
use crate::device::cuda::{Blas, Device, Function, Marker, Memory, Module, Queue};
use crate::error::ensure;
use crate::executor::POISON;
use crate::kernels::Frame;
use crate::kernels::cuda::{Argument, Call, Launch, MOST_LAUNCHES, ModuleSource, THREADS};
use crate::{Precision, Result};

const LANES: usize = 8;

struct Loaded {
    turn: Turn,
    /// Its kernel, and where its arguments start in the table.
    kernel: Option<(Function, usize)>,
    done: Option<Marker>,
}

pub(super) struct Launches {
    tasks: Vec<Loaded>,
    /// It is dropped before the stream that it uses.
    blas: Option<Blas>,
    lanes: Vec<Queue>,
    fork_and_join: Marker,
    arguments: Memory,
    /// The arena, if memory that holds no value is to be poisoned.
    poisoned: Option<Span<'static, u8>>,
    _module: Option<Module>,
}

fn calls(program: &Program) -> impl Iterator<Item = (usize, &Call)> {
    (0..program.tasks.len()).filter_map(|task| match launch_of(program, task) {
        Launch::Call(call) => Some((task, call)),
        _ => None,
    })
}

impl Launches {
    pub(super) fn new(
        device: Device,
        program: &Program,
        poisoned: Option<Span<'static, u8>>,
        precision: Precision,
    ) -> Result<Self> {
        ensure!(
            program.tasks.len() <= MOST_LAUNCHES,
            "a step on a GPU can have at most {MOST_LAUNCHES} kernels"
        );
        let turns = assign(program, if poisoned.is_some() { 1 } else { LANES });
        let lanes = 0..=turns.iter().map(|turn| turn.lane).max().unwrap_or(0);
        let lanes: Vec<_> = lanes.map(|_| Queue::new(device)).collect::<Result<_>>()?;
        let tasks = turns.into_iter().map(|turn| {
            let done = turn.is_awaited.then(|| Marker::new(device)).transpose()?;
            Ok(Loaded {
                turn,
                kernel: None,
                done,
            })
        });
        let mut tasks: Vec<_> = tasks.collect::<Result<_>>()?;

        let source = ModuleSource::new(calls(program).map(|(_, call)| call));
        let module = calls(program)
            .next()
            .map(|_| Module::new(device, &source.text))
            .transpose()?;
        let mut bytes = 0;
        for ((task, call), module) in calls(program).zip(module.iter().cycle()) {
            tasks[task].kernel = Some((module.function(source.name(call))?, bytes));
            bytes += call.arguments.len() * size_of::<u64>();
        }
        let multiplies =
            (0..tasks.len()).any(|task| matches!(launch_of(program, task), Launch::Product(_)));
        let blas = multiplies
            .then(|| Blas::new(device, &lanes[0], program.scratch.number_bytes, precision))
            .transpose()?;
        Ok(Self {
            tasks,
            blas,
            lanes,
            fork_and_join: Marker::new(device)?,
            arguments: Memory::on(device, bytes)?,
            poisoned,
            _module: module,
        })
    }

    /// The stream on which a step starts and ends.
    pub(super) fn main(&self) -> &Queue {
        &self.lanes[0]
    }

    pub(super) fn finish(&self) -> Result<()> {
        self.lanes
            .iter()
            .map(Queue::finish)
            .fold(Ok(()), Result::and)
    }

    /// Writes the table of arguments.
    pub(super) fn link(&self, program: &Program, memories: &[Span<u8>]) -> Result<()> {
        let words = calls(program)
            .flat_map(|(_, call)| &call.arguments)
            .map(|argument| match *argument {
                Argument::Address(memory, skipped) => (memories[memory].address() + skipped) as u64,
                Argument::Symbol(number) | Argument::Number(number) => number as u64,
            });
        let words: Vec<_> = words.collect();
        self.arguments.device().copy(
            Span::read_only(bytemuck::cast_slice(&words)),
            self.arguments.span(),
        )
    }

    /// Queues `tasks`, after what is on the main stream now and before what it is given next. All earlier
    /// tasks have finished.
    ///
    /// # Safety
    ///
    /// `frame` has the memories that were linked. They and `header` keep the rule of [`Queue`].
    pub(super) unsafe fn enqueue(
        &self,
        program: &Program,
        tasks: Range<usize>,
        frame: &Frame,
        header: Span<u8>,
    ) -> Result<()> {
        let (main, others) = (self.main(), &self.lanes[1..]);
        if let Some(arena) = self.poisoned.filter(|_| tasks.start == 0) {
            // SAFETY: the caller's promise.
            unsafe { main.fill(arena, POISON) }?;
        }
        main.mark(&self.fork_and_join)?;
        others
            .iter()
            .try_for_each(|lane| lane.follow(&self.fork_and_join))?;
        for (index, task) in tasks.clone().zip(&self.tasks[tasks.clone()]) {
            let lane = &self.lanes[task.turn.lane];
            let mut awaited = task
                .turn
                .waits
                .iter()
                .filter(|earlier| tasks.contains(earlier))
                .flat_map(|earlier| &self.tasks[*earlier].done);
            awaited.try_for_each(|marker| lane.follow(marker))?;
            // SAFETY: the caller's promise.
            unsafe { self.launch(program, index, frame, header) }?;
            task.done.iter().try_for_each(|marker| lane.mark(marker))?;
        }
        others.iter().try_for_each(|lane| {
            lane.mark(&self.fork_and_join)
                .and_then(|()| main.follow(&self.fork_and_join))
        })
    }

    unsafe fn launch(
        &self,
        program: &Program,
        task: usize,
        frame: &Frame,
        header: Span<u8>,
    ) -> Result<()> {
        let lane = &self.lanes[self.tasks[task].turn.lane];
        // SAFETY: as for `enqueue`. Each kernel and product was written to stay within the planned memories.
        unsafe {
            match (
                launch_of(program, task),
                self.tasks[task].kernel,
                &self.blas,
            ) {
                (Launch::Call(call), Some((function, first)), _) => {
                    let parameters = [
                        header.address(),
                        task,
                        self.arguments.span().address() + first,
                    ];
                    lane.launch(
                        function,
                        [call.blocks as u32, THREADS as u32],
                        parameters.map(|word| word as u64),
                    )?;
                }
                (Launch::Product(product), _, Some(blas)) => match product.arguments(frame) {
                    Ok(gemm) => blas.multiply(&gemm)?,
                    Err(zeros) => lane.fill(zeros, 0)?,
                },
                _ => unreachable!("all that a task needs was loaded"),
            }
            let mut freed = self.poisoned.iter().flat_map(|arena| {
                program.tasks[task]
                    .frees
                    .iter()
                    .map(|range| arena.part(range.start, range.len()))
            });
            freed.try_for_each(|bytes| lane.fill(bytes, POISON))
        }
    }
}
