//! Replays a program on a GPU.
//!
//! A run waits for the GPU before it returns, even if it fails. So all that its queued work uses
//! outlives that work, which is the rule of [`Queue`](crate::device::cuda::Queue).
#![allow(unsafe_code)]

mod graphs;
mod lanes;
mod launches;
mod port;
mod relay;

use std::ops::Range;

use super::worker::{Failure, Outcome, Worker};
use crate::compile::Program;
use crate::device::Span;
use crate::device::cuda::Device;
use crate::kernels::Frame;
use crate::kernels::cuda::{Call, Launch};
use crate::{Result, Settings};
use graphs::Graphs;
use launches::Launches;
use port::Port;
use relay::{Relay, host_task};

pub(super) struct Replay {
    /// The tasks before, between and after those of the host. Without ranks there is one stretch.
    stretches: Vec<(Range<usize>, Graphs)>,
    relay: Relay,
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
        let (count, mut start) = (program.tasks.len(), 0);
        let ends = (0..=count).filter(|task| *task == count || host_task(program, *task).is_some());
        let stretches = ends.map(|end| {
            let tasks = std::mem::replace(&mut start, end + 1)..end;
            (tasks.clone(), Graphs::new(program, tasks))
        });
        Ok(Self {
            stretches: stretches.collect(),
            relay: Relay::new(device, program)?,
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
    pub(super) fn run(
        &mut self,
        program: &Program,
        bound: &Frame,
        on_gpu: &[bool],
        worker: &mut Worker,
    ) -> Outcome {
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
        let frame = &Frame {
            memories: &self.memories,
            ..*bound
        };
        let (launches, port, main) = (&self.launches, &self.port, self.launches.main());
        for (tasks, graphs) in &mut self.stretches {
            let (is_first, is_last) = (tasks.start == 0, tasks.end == program.tasks.len());
            // SAFETY: the module's rule.
            let mut enqueue = || unsafe {
                port.send(bound, if is_first { on_gpu } else { &[] }, main)?;
                if tasks.start < tasks.end {
                    graphs.run(frame, main, || {
                        launches.enqueue(program, tasks.clone(), frame, port.header())
                    })?;
                }
                port.fetch(
                    program,
                    if is_last { &program.outputs } else { &[] },
                    frame,
                    main,
                )
            };
            let finished = match enqueue() {
                Ok(()) => main.finish(),
                failed => failed.and(port.finish()).and(launches.finish()),
            };
            // Nothing says how far a GPU that failed had got.
            let damaged = program.tasks[..tasks.end]
                .last()
                .is_some_and(|task| task.follows_checks);
            finished.map_err(|error| Failure {
                cause: Ok(error),
                damaged,
            })?;
            if let Some((task, details)) = port.receive(frame) {
                return Err(refusal(program, task, details, frame));
            } else if !is_last {
                self.relay.run(program, tasks.end, frame, worker)?;
            }
        }
        Ok(())
    }
}

fn refusal(program: &Program, task: usize, details: [i64; 3], frame: &Frame) -> Failure {
    let Launch::Call(Call {
        explain: Some(explain),
        ..
    }) = launch_of(program, task)
    else {
        unreachable!("a kernel that refuses can say why");
    };
    Failure {
        cause: Ok(explain(details, frame)),
        damaged: program.tasks[task].follows_checks,
    }
}
