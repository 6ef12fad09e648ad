//! Runs one step: binds its memories, and has each worker walk the tasks.
#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use super::feeds::Binder;
use super::pool::spin_until;
use super::progress::Progress;
use super::{Feed, Outputs, Pool};
use crate::compile::{Fetch, Home, Program, Task};
use crate::device::{Buffer, Span};
use crate::kernels::{FlushDenormals, Frame, Kernel, Scratch, StepInputs};
use crate::{Error, Result};

/// Every bit set is NaN in each float type, and -1 as an id.
const POISON: u8 = 0xff;

pub(crate) struct Failure {
    /// An error, or the payload of a panic.
    cause: std::result::Result<Error, Box<dyn Any + Send>>,
    /// Whether an update was cut short.
    pub damaged: bool,
}

impl Failure {
    /// Returns the error, or goes on with the panic.
    pub(crate) fn raise(self) -> Error {
        self.cause
            .unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    }
}

struct Worker {
    numbers: Buffer,
    values: Box<[MaybeUninit<u128>]>,
    /// The tiles in each task that this worker has reached.
    tiles: Vec<usize>,
}

impl Worker {
    fn run(&mut self, task: &Task, tile: usize, frame: &Frame) -> std::result::Result<(), Failure> {
        let mut run = |kernel: &dyn Kernel, tile| {
            kernel.run(
                tile,
                frame,
                Scratch::new(&mut self.numbers, &mut self.values),
            )
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| match &task.kernels[..] {
            [kernel] => run(&**kernel, tile),
            kernels => kernels.iter().try_for_each(|kernel| {
                (0..kernel.tiles(frame)).try_for_each(|tile| run(&**kernel, tile))
            }),
        }));
        let cause = match outcome {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => Ok(error),
            Err(payload) => Err(payload),
        };
        Err(Failure {
            cause,
            damaged: task.follows_checks,
        })
    }
}

/// Executors can share one, if they never run at once and only the last to run has its outputs read.
#[derive(Clone)]
pub(crate) struct Arena {
    bytes: Span<'static, u8>,
    _owner: Arc<Buffer>,
}

impl Arena {
    pub(crate) fn new(size: usize) -> Result<Self> {
        let mut buffer = Buffer::zeroed(size)?;
        // SAFETY: the arena keeps the buffer, whose memory never moves, and uses it only so.
        let bytes = unsafe { Span::writable(&mut buffer).unbound() };
        Ok(Self {
            bytes,
            _owner: Arc::new(buffer),
        })
    }
}

pub(crate) struct Executor {
    pub program: Program,
    pub pool: Option<Arc<Pool>>,
    fetches: Vec<Fetch>,
    poison: bool,
    arena: Arena,
    /// Those of feeds and weights are valid only during `run`, and are set again by the next.
    memories: Vec<Span<'static, u8>>,
    blocks: Vec<Span<'static, u8>>,
    sizes: Vec<AtomicUsize>,
    binder: Binder,
    workers: Vec<Mutex<Worker>>,
    progress: Progress,
    /// The inputs of the last step, if it succeeded.
    finished: Option<StepInputs>,
}

impl Executor {
    /// Uses `pool` if it has as many threads as the program wants.
    pub(crate) fn new(
        program: Program,
        fetches: Vec<Fetch>,
        blocks: usize,
        arena: Arena,
        pool: Option<Arc<Pool>>,
        poison: bool,
    ) -> Result<Self> {
        let mut memories = vec![arena.bytes.part(0, 0); program.memories];
        for (memory, home) in &program.homes {
            memories[*memory] = match home {
                Home::Arena(range) => arena.bytes.part(range.start, range.len()),
                // SAFETY: the program keeps its constants, whose memory never moves.
                Home::Constant(tensor) => unsafe { Span::read_only(tensor.bytes()?).unbound() },
                Home::Weight { .. } => continue,
            };
        }
        let workers = (0..program.threads).map(|_| {
            Ok(Mutex::new(Worker {
                numbers: Buffer::zeroed(program.scratch.number_bytes)?,
                values: Box::new_uninit_slice(program.scratch.value_words),
                tiles: vec![0; program.tasks.len()],
            }))
        });
        let pool = match pool.filter(|pool| pool.threads() == program.threads) {
            None if program.threads > 1 => Some(Arc::new(Pool::new(program.threads)?)),
            shared => shared,
        };
        Ok(Self {
            pool,
            fetches,
            poison,
            arena,
            memories,
            blocks: Vec::with_capacity(blocks),
            sizes: program
                .symbols
                .iter()
                .map(|_| AtomicUsize::new(0))
                .collect(),
            binder: Binder::new(&program),
            workers: workers.collect::<Result<_>>()?,
            progress: Progress::new(program.tasks.len(), program.threads),
            finished: None,
            program,
        })
    }

    /// `blocks` are the weights' blocks. They must be writable if the program assigns.
    pub(crate) fn run<'a>(
        &mut self,
        feeds: &[Feed<'a>],
        blocks: impl Iterator<Item = Span<'a, u8>>,
        inputs: StepInputs,
    ) -> std::result::Result<(), Failure> {
        self.finished = None;
        self.bind(feeds, blocks).map_err(|error| Failure {
            cause: Ok(error),
            damaged: false,
        })?;
        self.progress.reset();
        let frame = self.frame(inputs);
        let worthwhile = || !self.poison && self.program.is_worth_sharing(|dim| frame.size(dim));
        match &self.pool {
            Some(pool) if worthwhile() => match self.run_shared(pool, &frame) {
                // Which worker met a bad id first is chance. Running alone finds the first in the batch.
                Err(Failure {
                    cause: Ok(error),
                    damaged: false,
                }) => {
                    self.run_alone(&frame, true)?;
                    return Err(Failure {
                        cause: Ok(error),
                        damaged: false,
                    });
                }
                outcome => outcome?,
            },
            _ => self.run_alone(&frame, false)?,
        }
        self.finished = Some(inputs);
        Ok(())
    }

    fn bind<'a>(
        &mut self,
        feeds: &[Feed<'a>],
        blocks: impl Iterator<Item = Span<'a, u8>>,
    ) -> Result<()> {
        // SAFETY: kernels run only within `run`, which the feeds and blocks outlive.
        let unbound = |span: Span<'a, u8>| unsafe { span.unbound() };
        let memories = &mut self.memories;
        self.binder.bind(&self.program, feeds, |memory, span| {
            memories[memory] = unbound(span)
        })?;
        for (size, solved) in self.sizes.iter_mut().zip(&self.binder.sizes) {
            *size.get_mut() = solved.unwrap_or(0);
        }
        self.blocks.clear();
        self.blocks.extend(blocks.map(unbound));
        for (memory, home) in &self.program.homes {
            if let Home::Weight { block, offset } = home {
                memories[*memory] = self.blocks[*block].skip(*offset);
            }
        }
        Ok(())
    }

    fn frame(&self, inputs: StepInputs) -> Frame<'_> {
        Frame {
            memories: &self.memories,
            sizes: &self.sizes,
            inputs,
        }
    }

    fn worker(&self, index: usize) -> std::sync::MutexGuard<'_, Worker> {
        self.workers[index]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn run_alone(&self, frame: &Frame, only_checks: bool) -> std::result::Result<(), Failure> {
        let (_flush, mut worker) = (FlushDenormals::new(), self.worker(0));
        if self.poison {
            self.arena.bytes.into_mut_slice().fill(POISON);
            worker.numbers.fill(POISON);
        }
        for task in self
            .program
            .tasks
            .iter()
            .take_while(|task| !(only_checks && task.follows_checks))
        {
            (0..task.tiles(frame)).try_for_each(|tile| worker.run(task, tile, frame))?;
            for freed in task.frees.iter().filter(|_| self.poison) {
                self.arena
                    .bytes
                    .part(freed.start, freed.len())
                    .into_mut_slice()
                    .fill(POISON);
            }
        }
        Ok(())
    }

    fn run_shared(&self, pool: &Pool, frame: &Frame) -> std::result::Result<(), Failure> {
        let (failed, first_failure) = (AtomicBool::new(false), Mutex::new(None));
        pool.run(&|index| {
            if let Err(failure) = self.walk(index, frame, &failed) {
                failed.store(true, Relaxed);
                let mut first = first_failure.lock().unwrap_or_else(PoisonError::into_inner);
                first.get_or_insert(failure);
            }
        });
        first_failure
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Ok(()), Err)
    }

    /// A task that failed never counts as done, so no worker passes a wait for it.
    fn walk(
        &self,
        index: usize,
        frame: &Frame,
        failed: &AtomicBool,
    ) -> std::result::Result<(), Failure> {
        let (_flush, mut worker) = (FlushDenormals::new(), self.worker(index));
        for (number, task) in self.program.tasks.iter().enumerate() {
            for &earlier in &task.after {
                let is_done = || self.progress.done(earlier) == worker.tiles[earlier];
                spin_until(|| is_done() || failed.load(Relaxed));
            }
            if failed.load(Relaxed) {
                break;
            }
            let tiles = task.tiles(frame);
            worker.tiles[number] = tiles;
            self.progress
                .work(number, tiles, index, |tile| worker.run(task, tile, frame))?;
        }
        Ok(())
    }

    /// For when another executor is about to use the arena.
    pub(crate) fn forget_outputs(&mut self) {
        self.finished = None;
    }

    /// Outputs lie in the arena, so reading them follows no pointer to a feed or a weight.
    pub(crate) fn outputs(&self) -> Outputs<'_> {
        Outputs {
            frame: self.finished.map(|inputs| self.frame(inputs)),
            views: &self.program.outputs,
            fetches: &self.fetches,
        }
    }
}
