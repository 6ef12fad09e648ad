//! Carries a step's header and feeds to the GPU, and its header and outputs back, through pinned memory.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::compile::{Home, Program};
use crate::device::Span;
use crate::device::cuda::{Device, Marker, Memory, Queue};
use crate::kernels::cuda::Header;
use crate::kernels::{Frame, View};

const ALIGNMENT: usize = 256;
/// Sending this much takes about as long as one more call does.
const PIECE: usize = 256 << 10;

/// A memory's number, and its bytes in a buffer.
type Slot = (usize, Range<usize>);

pub(super) struct Port {
    /// The header, the feeds, and then the constants.
    device: Memory,
    /// The header and the feeds, as they are in `device`.
    outgoing: Memory,
    /// The header, and the memories that hold outputs.
    incoming: Memory,
    header_bytes: usize,
    /// For each of the program's inputs, unless it is not read.
    feeds: Vec<Option<Slot>>,
    constants: Vec<Slot>,
    /// Where each memory that holds an output lies in `incoming`.
    pub returned: Vec<Span<'static, u8>>,
    queue: Queue,
    arrived: Marker,
}

/// Takes `bytes` from the end of a buffer.
pub(super) fn take(end: &mut usize, bytes: usize) -> Range<usize> {
    let start = end.next_multiple_of(ALIGNMENT);
    *end = start + bytes;
    start..*end
}

fn part(memory: &Memory, range: Range<usize>) -> Span<'_, u8> {
    memory.span().part(range.start, range.len())
}

impl Port {
    pub(super) fn new(device: Device, program: &Program) -> Result<Self> {
        let header_bytes = size_of::<Header>() + program.symbols.len() * size_of::<u64>();
        let mut end = header_bytes;
        let feeds = program.inputs.iter().map(|input| {
            let count = input
                .ty
                .count()
                .evaluate(|symbol| program.symbols[symbol].bound);
            Some((input.memory?, take(&mut end, count * input.ty.dtype.size())))
        });
        let (feeds, outgoing) = (feeds.collect(), Memory::pinned(device, end)?);

        let (mut constants, mut values, mut outputs, mut incoming_end) =
            (Vec::new(), Vec::new(), Vec::new(), header_bytes);
        for (memory, home) in &program.homes {
            match home {
                Home::Constant(tensor) => {
                    values.push(tensor.bytes()?);
                    constants.push((*memory, take(&mut end, tensor.bytes()?.len())));
                }
                Home::Arena(range)
                    if program
                        .outputs
                        .iter()
                        .any(|output| output.memory == *memory) =>
                {
                    outputs.push((*memory, take(&mut incoming_end, range.len())));
                }
                _ => {}
            }
        }
        let (memory, incoming) = (
            Memory::on(device, end)?,
            Memory::pinned(device, incoming_end)?,
        );
        for ((_, range), bytes) in constants.iter().zip(values) {
            device.copy(Span::read_only(bytes), part(&memory, range.clone()))?;
        }
        let mut returned = vec![Span::read_only(&[]); program.memories];
        for (number, range) in outputs {
            // SAFETY: the port keeps the memory, which never moves.
            returned[number] = unsafe { part(&incoming, range).unbound() };
        }
        Ok(Self {
            device: memory,
            outgoing,
            incoming,
            header_bytes,
            feeds,
            constants,
            returned,
            queue: Queue::new(device)?,
            arrived: Marker::new(device)?,
        })
    }

    pub(super) fn header(&self) -> Span<'_, u8> {
        part(&self.device, 0..self.header_bytes)
    }

    /// Points the feeds and the constants at their copies, which last as long as the port.
    pub(super) fn place(&self, memories: &mut [Span<'static, u8>]) {
        for (memory, range) in self.feeds.iter().flatten().chain(&self.constants) {
            // SAFETY: the port keeps the memory, which never moves.
            memories[*memory] = unsafe { part(&self.device, range.clone()).unbound() };
        }
    }

    pub(super) fn finish(&self) -> Result<()> {
        self.queue.finish()
    }

    /// Queues the header and a feed for each entry of `on_gpu`, ahead of what `main` is given next. Feeds leave in pieces, so
    /// that one travels while the next is staged.
    ///
    /// # Safety
    ///
    /// The port and the feeds keep the rule of [`Queue`].
    pub(super) unsafe fn send(&self, bound: &Frame, on_gpu: &[bool], main: &Queue) -> Result<()> {
        let (header, sizes) = part(&self.outgoing, 0..self.header_bytes)
            .into_mut_slice()
            .split_at_mut(size_of::<Header>());
        *bytemuck::from_bytes_mut(header) = Header::new(bound.inputs);
        for (word, size) in bytemuck::cast_slice_mut::<_, u64>(sizes)
            .iter_mut()
            .zip(bound.sizes)
        {
            *word = size.load(Relaxed) as u64;
        }
        // SAFETY: the caller's promise.
        let copy = |from: Span<u8>, to: Range<usize>| unsafe {
            self.queue.copy(from, part(&self.device, to))
        };
        let flush = |staged: Range<usize>| copy(part(&self.outgoing, staged.clone()), staged);
        let mut staged = 0..self.header_bytes;
        for ((memory, room), on_gpu) in self
            .feeds
            .iter()
            .zip(on_gpu)
            .filter_map(|(slot, on_gpu)| Some((slot.as_ref()?, *on_gpu)))
        {
            let feed = bound.memories[*memory];
            if on_gpu {
                let end = room.start + feed.len();
                flush(std::mem::replace(&mut staged, end..end))?;
                copy(feed, room.start..end)?;
                continue;
            }
            for (piece, start) in feed
                .as_slice()
                .chunks(PIECE)
                .zip((room.start..).step_by(PIECE))
            {
                if start - staged.start >= PIECE {
                    flush(std::mem::replace(&mut staged, start..start))?;
                }
                staged.end = start + piece.len();
                part(&self.outgoing, start..staged.end)
                    .into_mut_slice()
                    .copy_from_slice(piece);
            }
        }
        flush(staged)?;
        self.queue.mark(&self.arrived)?;
        main.follow(&self.arrived)
    }

    /// Queues the way back, for the header and these outputs.
    ///
    /// # Safety
    ///
    /// The port and the memories of `frame` keep the rule of [`Queue`].
    pub(super) unsafe fn fetch(
        &self,
        program: &Program,
        outputs: &[View],
        frame: &Frame,
        main: &Queue,
    ) -> Result<()> {
        let returned = Frame {
            memories: &self.returned,
            ..*frame
        };
        let outputs = outputs.iter().map(|view| {
            // The host learns a computed size only with the output itself.
            match view
                .shape
                .iter()
                .flat_map(|dim| dim.symbols())
                .any(|symbol| program.symbols[symbol].is_set_by_kernel())
            {
                true => [frame, &returned].map(|frame| frame.memories[view.memory]),
                false => [frame, &returned].map(|frame| frame.bytes(view)),
            }
        });
        let mut copies =
            outputs.chain([[self.header(), part(&self.incoming, 0..self.header_bytes)]]);
        // SAFETY: the caller's promise.
        copies.try_for_each(|[from, to]| unsafe { main.copy(from, to) })
    }

    /// Once it has arrived: sets the computed sizes, and gives the task that refused, with its details.
    pub(super) fn receive(&self, frame: &Frame) -> Option<(usize, [i64; 3])> {
        let (header, sizes) = part(&self.incoming, 0..self.header_bytes)
            .as_slice()
            .split_at(size_of::<Header>());
        for (size, word) in frame
            .sizes
            .iter()
            .zip(bytemuck::cast_slice::<_, u64>(sizes))
        {
            size.store(*word as usize, Relaxed);
        }
        bytemuck::from_bytes::<Header>(header).fault()
    }
}
