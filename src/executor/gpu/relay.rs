//! Runs a step's host tasks, on copies of their values in pinned memory.

use super::launch_of;
use super::port::take;
use crate::Result;
use crate::compile::Program;
use crate::device::Span;
use crate::device::cuda::{Device, Memory};
use crate::executor::worker::{Failure, Outcome, Worker};
use crate::kernels::cuda::{HostTask, Launch};
use crate::kernels::{Frame, View};

pub(super) struct Relay {
    /// The tasks use it one at a time.
    room: Memory,
    memories: Vec<Span<'static, u8>>,
}

pub(super) fn host_task(program: &Program, task: usize) -> Option<&HostTask> {
    match launch_of(program, task) {
        Launch::Host(task) => Some(task),
        _ => None,
    }
}

impl Relay {
    pub(super) fn new(device: Device, program: &Program) -> Result<Self> {
        let tasks = (0..program.tasks.len()).filter_map(|task| host_task(program, task));
        let sizes = tasks.map(|task| {
            task.memories
                .iter()
                .fold(0, |mut end, (_, bytes)| take(&mut end, *bytes).end)
        });
        Ok(Self {
            room: Memory::pinned(device, sizes.max().unwrap_or(0))?,
            memories: vec![Span::read_only(&[]); program.memories],
        })
    }

    /// The GPU is idle. `frame` has its memories.
    pub(super) fn run(
        &mut self,
        program: &Program,
        index: usize,
        frame: &Frame,
        worker: &mut Worker,
    ) -> Outcome {
        let (task, mut end) = (
            host_task(program, index).expect("a stretch ends at a host task"),
            0,
        );
        for (memory, bytes) in &task.memories {
            // SAFETY: the relay keeps the room, which never moves.
            self.memories[*memory] = unsafe {
                self.room
                    .span()
                    .part(take(&mut end, *bytes).start, *bytes)
                    .unbound()
            };
        }
        let host = &Frame {
            memories: &self.memories,
            ..*frame
        };
        let carry = |views: &[View], ends: [&Frame; 2]| {
            let copies = views.iter().map(|view| ends.map(|end| end.bytes(view)));
            self.room
                .device()
                .copy_all(copies)
                .map_err(|error| Failure {
                    cause: Ok(error),
                    damaged: program.tasks[index].follows_checks,
                })
        };
        carry(&task.inputs, [frame, host])?;
        worker.run(program, index, 0, host)?;
        carry(&task.results, [host, frame])
    }
}
