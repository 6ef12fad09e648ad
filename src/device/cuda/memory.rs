//! Memory that the driver provides: on a GPU, or pinned.

use super::context::{Handle, Kind};
use super::library::call;
use super::{Device, Queue};
use crate::device::Span;
use crate::error::MIB;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Memory {
    handle: Handle,
    length: usize,
}

impl Memory {
    /// On the GPU, and not initialized.
    pub(crate) fn on(device: Device, length: usize) -> Result<Self> {
        // SAFETY: the call makes a handle of this kind.
        let handle = unsafe {
            Handle::new(device, Kind::Memory, |new| {
                call!(driver::cuMemAlloc_v2(new.cast(), length.max(1)))
            })
        };
        let handle = handle.map_err(|error| shortage(device, length).unwrap_or(error))?;
        Ok(Self { handle, length })
    }

    /// Zeroed main memory, which is pinned for every GPU.
    pub(crate) fn pinned(device: Device, length: usize) -> Result<Self> {
        // SAFETY: the call makes a handle of this kind.
        let handle = unsafe {
            Handle::new(device, Kind::Pinned, |new| {
                call!(driver::cuMemHostAlloc(
                    new.cast(),
                    length.max(1),
                    sys::CU_MEMHOSTALLOC_PORTABLE
                ))
            })
        }?;
        // SAFETY: the bytes were just allocated.
        unsafe { (handle.raw as *mut u8).write_bytes(0, length) };
        Ok(Self { handle, length })
    }

    pub(crate) fn device(&self) -> Device {
        self.handle.device
    }

    pub(crate) fn span(&self) -> Span<'_, u8> {
        // SAFETY: the handle owns these bytes.
        unsafe { Span::at_address(self.handle.raw, self.length) }
    }
}

/// The error for an allocation that failed, if that was for lack of room.
fn shortage(device: Device, wanted: usize) -> Option<Error> {
    let (mut free, mut total) = (0usize, 0usize);
    // SAFETY: it only writes these two.
    unsafe { call!(driver::cuMemGetInfo_v2(&mut free, &mut total)) }.ok()?;
    // The driver hands out pages of 2 MiB.
    (wanted.saturating_add(2 * MIB) > free).then(|| {
        Error::Gpu(format!(
            "{} has {} of its {} MiB free, which is too little for a further {} MiB; \
             use a smaller batch or model, set a memory budget, or stop other work on it",
            device.gpu.place,
            free / MIB,
            total / MIB,
            (wanted.saturating_add(MIB / 2) / MIB).max(1)
        ))
    })
}

impl Device {
    /// Copies between any two places, of which one is this GPU, and waits.
    pub(crate) fn copy(self, from: Span<u8>, to: Span<u8>) -> Result<()> {
        self.copy_all([[from, to]])
    }

    /// The same, from the first of each pair to its second.
    pub(crate) fn copy_all<'a>(
        self,
        pairs: impl IntoIterator<Item = [Span<'a, u8>; 2]>,
    ) -> Result<()> {
        let queue = Queue::of_this_thread(self);
        // SAFETY: the spans outlive the wait.
        let queued = pairs
            .into_iter()
            .try_for_each(|[from, to]| unsafe { queue.copy(from, to) });
        queued.and(queue.finish())
    }

    /// Sets each byte of some memory on this GPU, and waits.
    pub(crate) fn fill(self, to: Span<u8>, byte: u8) -> Result<()> {
        let queue = Queue::of_this_thread(self);
        // SAFETY: the span outlives the wait.
        unsafe { queue.fill(to, byte) }?;
        queue.finish()
    }
}
