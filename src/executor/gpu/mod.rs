//! Replays a program on a GPU.
//!
//! A run waits for the GPU before it returns, even if it fails. So all that its queued work uses
//! outlives that work, which is the rule of [`Queue`](crate::device::cuda::Queue).
#![allow(unsafe_code)]

mod graphs;
mod lanes;
mod launches;
mod port;

use super::worker::{Failure, Outcome};
use crate::compile::Program;
use crate::device::Span;
use crate::device::cuda::Device;
use crate::kernels::Frame;
use crate::kernels::cuda::{Call, Launch};
use crate::{Result, Settings};
use graphs::Graphs;
use launches::Launches;
use port::Port;

pub(super) struct Replay {
    graphs: Graphs,
    launches: Launches,
    port: Port,
    /// Where each memory is on the GPU. It is empty until the first run says where the weights are.
    memories: Vec<Span<'static, u8>>,
}

fn launch_of(program: &Program, task: usize) -> &Launch {
    let [kernel] = &program.tasks[task].kernels[..] else {
        unreachable!("a GPU's tasks are never joined");
    };
    kernel.launch().expect("the program is for a GPU")
}

impl Replay {
    /// `arena` is on the GPU, and outlives this.
    pub(super) fn new(
        device: Device,
        program: &Program,
        arena: Span<'static, u8>,
        settings: &Settings,
    ) -> Result<Self> {
        Ok(Self {
            graphs: Graphs::new(program),
            launches: Launches::new(
                device,
                program,
                settings.poison.then_some(arena),
                settings.precision,
            )?,
            port: Port::new(device, program)?,
            memories: Vec::new(),
        })
    }

    /// Main memory, in which the outputs of the last run lie as they did on the GPU.
    pub(super) fn returned(&self) -> &[Span<'static, u8>] {
        &self.port.returned
    }

    /// In `bound`, the arena and the weights are on the GPU, and are the same in every run.
    /// The feeds are in main memory, but for the inputs that are `on_gpu`.
    pub(super) fn run(&mut self, program: &Program, bound: &Frame, on_gpu: &[bool]) -> Outcome {
        if self.memories.is_empty() {
            // SAFETY: the arena and the weights outlive this, and the port replaces the rest.
            let mut memories: Vec<_> = bound
                .memories
                .iter()
                .map(|span| unsafe { span.unbound() })
                .collect();
            self.port.place(&mut memories);
            self.launches.link(program, &memories)?;
            self.memories = memories;
        }
        let frame = Frame {
            memories: &self.memories,
            ..*bound
        };
        let (launches, main) = (&self.launches, self.launches.main());
        // SAFETY: the module's rule.
        let queued = unsafe {
            self.port
                .send(bound, on_gpu, main)
                .and_then(|()| {
                    self.graphs.run(&frame, main, || {
                        launches.enqueue(program, &frame, self.port.header())
                    })
                })
                .and_then(|()| self.port.fetch(program, &frame, main))
        };
        let finished = match queued {
            Ok(()) => main.finish(),
            Err(_) => queued.and(self.port.finish()).and(launches.finish()),
        };
        // Nothing says how far a GPU that failed had got.
        let updates = program.tasks.last().is_some_and(|task| task.follows_checks);
        finished.map_err(|error| Failure {
            cause: Ok(error),
            damaged: updates,
        })?;
        let Some((task, details)) = self.port.receive(&frame) else {
            return Ok(());
        };
        let Launch::Call(Call {
            explain: Some(explain),
            ..
        }) = launch_of(program, task)
        else {
            unreachable!("a kernel that refuses can say why");
        };
        Err(Failure {
            cause: Ok(explain(details, &frame)),
            damaged: program.tasks[task].follows_checks,
        })
    }
}
