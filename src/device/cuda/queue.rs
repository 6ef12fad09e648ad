//! CUDA's streams, events and graphs.
//!
//! Queued work uses its memory later. So the methods that queue it are unsafe, with one rule: all that
//! the work uses stays alive, and is not otherwise written, until `finish` has waited for it.

use std::ptr::null_mut;

use super::context::{Handle, Kind};
use super::library::call;
use super::{Device, Function};
use crate::Result;
use crate::device::Span;

/// `CU_STREAM_PER_THREAD`, which the driver makes for each thread and context.
const PER_THREAD: usize = 2;

/// A CUDA stream.
pub(crate) struct Queue {
    device: Device,
    own: Option<Handle>,
}

/// A CUDA event.
pub(crate) struct Marker(Handle);

/// An executable CUDA graph.
pub(crate) struct Recording(Handle);

impl Marker {
    pub(crate) fn new(device: Device) -> Result<Self> {
        // SAFETY: the call makes a handle of this kind.
        unsafe {
            Handle::new(device, Kind::Event, |new| {
                call!(driver::cuEventCreate(
                    new.cast(),
                    sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as _
                ))
            })
        }
        .map(Self)
    }
}

impl Queue {
    /// It never waits for the legacy stream, which another library's use of would spoil a capture.
    pub(crate) fn new(device: Device) -> Result<Self> {
        // SAFETY: the call makes a handle of this kind.
        let own = unsafe {
            Handle::new(device, Kind::Stream, |new| {
                call!(driver::cuStreamCreate(
                    new.cast(),
                    sys::CUstream_flags::CU_STREAM_NON_BLOCKING as _
                ))
            })
        }?;
        Ok(Self {
            device,
            own: Some(own),
        })
    }

    pub(super) fn of_this_thread(device: Device) -> Self {
        Self { device, own: None }
    }

    pub(super) fn enter(&self) -> Result<usize> {
        self.device.enter()?;
        Ok(self.own.as_ref().map_or(PER_THREAD, |own| own.raw))
    }

    /// Waits for all that was queued.
    pub(crate) fn finish(&self) -> Result<()> {
        let stream = self.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(driver::cuStreamSynchronize(stream as _)) }
    }

    /// Moves `marker` to the end of what has been queued.
    pub(crate) fn mark(&self, marker: &Marker) -> Result<()> {
        let stream = self.enter()?;
        // SAFETY: both handles are alive.
        unsafe { call!(driver::cuEventRecord(marker.0.raw as _, stream as _)) }
    }

    /// Holds later work until the point that `marker` is at now.
    pub(crate) fn follow(&self, marker: &Marker) -> Result<()> {
        let stream = self.enter()?;
        // SAFETY: both handles are alive.
        unsafe { call!(driver::cuStreamWaitEvent(stream as _, marker.0.raw as _, 0)) }
    }

    /// The driver tells each side's place from its address.
    pub(crate) unsafe fn copy(&self, from: Span<u8>, to: Span<u8>) -> Result<()> {
        assert_eq!(from.len(), to.len());
        match self.enter()? {
            _ if to.len() == 0 => Ok(()),
            // SAFETY: the module's rule.
            stream => unsafe {
                call!(driver::cuMemcpyAsync(
                    to.as_ptr() as _,
                    from.as_ptr() as _,
                    to.len(),
                    stream as _
                ))
            },
        }
    }

    pub(crate) unsafe fn fill(&self, to: Span<u8>, byte: u8) -> Result<()> {
        match self.enter()? {
            _ if to.len() == 0 => Ok(()),
            // SAFETY: the module's rule.
            stream => unsafe {
                call!(driver::cuMemsetD8Async(
                    to.as_ptr() as _,
                    byte,
                    to.len(),
                    stream as _
                ))
            },
        }
    }

    /// The function's module is alive too, and it takes three parameters of 64 bits.
    pub(crate) unsafe fn launch(
        &self,
        function: Function,
        [blocks, threads]: [u32; 2],
        mut parameters: [u64; 3],
    ) -> Result<()> {
        let (stream, mut pointers) = (self.enter()?, parameters.each_mut().map(std::ptr::from_mut));
        // SAFETY: the module's rule. The driver copies the parameters before it returns.
        unsafe {
            call!(driver::cuLaunchKernel(
                function.0 as _,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream as _,
                pointers.as_mut_ptr().cast(),
                null_mut()
            ))
        }
    }

    /// Records what `enqueue` queues, in place of running it. `enqueue` must not wait, or make or drop a handle, and
    /// any other stream that it uses must first follow this one, and be followed by it in the end.
    pub(crate) fn record(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Recording> {
        let (device, stream) = (self.device, self.enter()?);
        // SAFETY: the stream is alive, and the last two calls make handles of these kinds.
        unsafe {
            let mut queued = Ok(());
            let graph = Handle::new(device, Kind::Graph, |new| {
                // In this mode other threads can go on with their steps.
                call!(driver::cuStreamBeginCapture_v2(
                    stream as _,
                    sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
                ))?;
                // The capture must be ended even if this fails.
                queued = enqueue();
                call!(driver::cuStreamEndCapture(stream as _, new.cast()))
            });
            let graph = queued.and(graph)?;
            Handle::new(device, Kind::Executable, |new| {
                call!(driver::cuGraphInstantiateWithFlags(
                    new.cast(),
                    graph.raw as _,
                    0
                ))
            })
            .map(Recording)
        }
    }

    pub(crate) unsafe fn replay(&self, recording: &Recording) -> Result<()> {
        let stream = self.enter()?;
        // SAFETY: the module's rule.
        unsafe { call!(driver::cuGraphLaunch(recording.0.raw as _, stream as _)) }
    }
}
