//! One thread's memory, and how it runs a tile.

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::profile::Timing;
use crate::compile::Program;
use crate::device::Buffer;
use crate::kernels::{Frame, Kernel, Scratch};
use crate::{Error, Result};

pub(super) type Outcome = std::result::Result<(), Failure>;

pub(crate) struct Failure {
    /// An error, or the payload of a panic.
    pub(super) cause: std::result::Result<Error, Box<dyn Any + Send>>,
    /// Whether an update was cut short.
    pub damaged: bool,
}

impl Failure {
    pub(crate) fn in_update(error: Error) -> Self {
        Self {
            cause: Ok(error),
            damaged: true,
        }
    }

    /// Returns the error, or goes on with the panic.
    pub(crate) fn raise(self) -> Error {
        self.cause
            .unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    }
}

/// An error from before any update.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            cause: Ok(error),
            damaged: false,
        }
    }
}

pub(super) struct Worker {
    pub numbers: Buffer,
    values: Box<[MaybeUninit<u128>]>,
    /// The tiles in each task that this worker has reached.
    pub tiles: Vec<usize>,
    /// Kept only while a profile is taken.
    pub timings: Option<Vec<Timing>>,
}

impl Worker {
    pub(super) fn new(program: &Program) -> Result<Self> {
        Ok(Self {
            numbers: Buffer::zeroed(program.scratch.number_bytes)?,
            values: Box::new_uninit_slice(program.scratch.value_words),
            tiles: vec![0; program.tasks.len()],
            timings: None,
        })
    }

    pub(super) fn run(
        &mut self,
        program: &Program,
        task: usize,
        tile: usize,
        frame: &Frame,
    ) -> Outcome {
        let start = self.timings.as_ref().map(|_| Instant::now());
        let mut run = |kernel: &dyn Kernel, tile| {
            kernel.run(
                tile,
                frame,
                Scratch::new(&mut self.numbers, &mut self.values),
            )
        };
        let outcome = catch_unwind(AssertUnwindSafe(
            || match &program.tasks[task].kernels[..] {
                [kernel] => run(&**kernel, tile),
                kernels => kernels.iter().try_for_each(|kernel| {
                    (0..kernel.tiles(frame)).try_for_each(|tile| run(&**kernel, tile))
                }),
            },
        ));
        if let Some((timings, start)) = self.timings.as_mut().zip(start) {
            timings.push(Timing {
                task,
                start,
                length: start.elapsed(),
            });
        }
        let cause = match outcome {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => Ok(error),
            Err(payload) => Err(payload),
        };
        Err(Failure {
            cause,
            damaged: program.tasks[task].follows_checks,
        })
    }
}
