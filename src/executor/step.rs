//! Runs one step: binds its memories, runs its tasks, and keeps in step with other ranks.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use super::feeds::Binder;
use super::gpu::Replay;
use super::progress::Progress;
use super::worker::{Failure, Outcome, Worker};
use super::{Feed, Outputs, Pool, Profile};
use crate::compile::{Fetch, Home, Program};
use crate::device::cuda::{Device, Memory};
use crate::device::{Buffer, Span};
use crate::kernels::{Frame, StepInputs};
use crate::{Error, Place, Result, Settings};

/// Executors can share one, if they never run at once and only the last to run has its outputs read.
#[derive(Clone)]
pub(crate) struct Arena {
    pub(super) bytes: Span<'static, u8>,
    _owner: Arc<dyn Send + Sync>,
}

impl Arena {
    pub(crate) fn new(size: usize, place: Place) -> Result<Self> {
        if let Place::Cuda(number) = place {
            let memory = Memory::on(Device::open(number)?, size)?;
            // SAFETY: the arena keeps the memory, which never moves.
            let bytes = unsafe { memory.span().unbound() };
            return Ok(Self {
                bytes,
                _owner: Arc::new(memory),
            });
        }
        let mut buffer = Buffer::zeroed(size)?;
        // SAFETY: the arena keeps the buffer, whose memory never moves, and uses it only so.
        let bytes = unsafe { Span::writable(&mut buffer).unbound() };
        Ok(Self {
            bytes,
            _owner: Arc::new(buffer),
        })
    }
}

pub(crate) struct ParallelExecutor {
    pub program: Program,
    pub pool: Option<Arc<Pool>>,
    /// How many of the pool's threads the next step may use. It is at least one.
    pub threads: usize,
    pub place: Place,
    /// In place of the workers, on a GPU.
    replay: Option<Replay>,
    fetches: Vec<Fetch>,
    pub(super) poison: bool,
    pub(super) shuffle: Option<u64>,
    pub(super) arena: Arena,
    /// Those of feeds and weights are valid only during `run`, and are set again by the next.
    memories: Vec<Span<'static, u8>>,
    blocks: Vec<Span<'static, u8>>,
    sizes: Vec<AtomicUsize>,
    binder: Binder,
    pub(super) workers: Vec<Mutex<Worker>>,
    pub(super) progress: Progress,
    /// The inputs of the last step, if it succeeded.
    finished: Option<StepInputs>,
}

impl ParallelExecutor {
    /// Uses `pool` if it has as many threads as the program wants.
    pub(crate) fn new(
        program: Program,
        fetches: Vec<Fetch>,
        blocks: usize,
        arena: Arena,
        pool: Option<Arc<Pool>>,
        settings: &Settings,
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
        let workers = (0..program.threads).map(|_| Worker::new(&program).map(Mutex::new));
        let pool = match pool.filter(|pool| pool.threads() == program.threads) {
            None if program.threads > 1 => Some(Arc::new(Pool::new(program.threads)?)),
            shared => shared,
        };
        let replay = match settings.place {
            Place::Cuda(number) => Some(Replay::new(
                Device::open(number)?,
                &program,
                arena.bytes,
                settings,
            )?),
            _ => None,
        };
        Ok(Self {
            pool,
            threads: program.threads,
            place: settings.place,
            replay,
            fetches,
            poison: settings.poison,
            shuffle: settings.shuffle,
            arena,
            memories,
            blocks: Vec::with_capacity(blocks),
            sizes: program
                .symbols
                .iter()
                .map(|_| AtomicUsize::new(0))
                .collect(),
            binder: Binder::new(&program, settings.place),
            workers: workers.collect::<Result<_>>()?,
            progress: Progress::new(program.tasks.len(), program.threads),
            finished: None,
            program,
        })
    }

    /// `blocks` are the weights' blocks, at this executor's place. They must be writable if the program assigns.
    pub(crate) fn run<'a>(
        &mut self,
        feeds: &[Feed<'a>],
        blocks: impl Iterator<Item = Span<'a, u8>>,
        inputs: StepInputs,
    ) -> Outcome {
        self.finished = None;
        let ranks = self.program.ranks.clone();
        let run = || {
            if let Some(ranks) = &ranks {
                ranks.compare(
                    "the batch, the step or the rate; each must be fed the whole batch",
                    checksum(feeds, inputs),
                )?;
            }
            self.bind(feeds, blocks)?;
            if let Some(replay) = &mut self.replay {
                let frame = Frame {
                    memories: &self.memories,
                    sizes: &self.sizes,
                    inputs,
                    is_shared: false,
                };
                let worker = self.workers[0]
                    .get_mut()
                    .unwrap_or_else(std::sync::PoisonError::into_inner);
                return replay.run(&self.program, &frame, &self.binder.on_gpu, worker);
            }
            self.progress.reset();
            self.run_tasks(&self.frame(inputs))
        };
        let mut outcome = run();
        if let Some(ranks) = &ranks {
            let panicked;
            let own = match &outcome {
                Ok(()) => None,
                Err(Failure {
                    cause: Ok(error), ..
                }) => Some(error),
                Err(_) => {
                    panicked = Error::Invalid("a worker panicked".into());
                    Some(&panicked)
                }
            };
            // A rank that got this far passed the barrier, so any other that failed did so in an update.
            let others = ranks.conclude(own).map_err(Failure::in_update);
            outcome = outcome.and(others);
        }
        self.finished = outcome.is_ok().then_some(inputs);
        outcome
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
            is_shared: false,
        }
    }

    /// Starts to time each tile.
    pub(crate) fn start_profile(&mut self) {
        (0..self.workers.len()).for_each(|index| self.worker(index).timings = Some(Vec::new()));
    }

    /// Stops, and adds the timings to `profile`, with this program's tasks after its own.
    pub(crate) fn finish_profile(&mut self, profile: &mut Profile) {
        profile
            .timings
            .resize_with(profile.timings.len().max(self.workers.len()), Vec::new);
        for index in 0..self.workers.len() {
            let mut timings = self.worker(index).timings.take().unwrap_or_default();
            timings
                .iter_mut()
                .for_each(|timing| timing.task += profile.names.len());
            profile.timings[index].extend(timings);
        }
        profile
            .names
            .extend(self.program.tasks.iter().map(|task| task.name.clone()));
    }

    /// For when another executor is about to use the arena.
    pub(crate) fn forget_outputs(&mut self) {
        self.finished = None;
    }

    /// Outputs lie in the arena, so reading them follows no pointer to a feed or a weight.
    pub(crate) fn outputs(&self) -> Outputs<'_> {
        Outputs {
            frame: self.finished.map(|inputs| Frame {
                memories: self
                    .replay
                    .as_ref()
                    .map_or(&self.memories[..], Replay::returned),
                ..self.frame(inputs)
            }),
            views: &self.program.outputs,
            fetches: &self.fetches,
        }
    }
}

fn checksum(feeds: &[Feed], inputs: StepInputs) -> u64 {
    let mut checksum = crc32fast::Hasher::new();
    feeds.iter().for_each(|feed| feed.add_to(&mut checksum));
    checksum.update(bytemuck::bytes_of(&[
        inputs.seed,
        inputs.step,
        inputs.rate_factor.to_bits(),
        inputs.batch_weight.to_bits(),
    ]));
    checksum.finalize().into()
}
