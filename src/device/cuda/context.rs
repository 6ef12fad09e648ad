//! The machine's GPUs, and handles that belong to one of them.

use std::ffi::CStr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::CudaLibrary;
use super::library::call;
use crate::{Error, Place, Result};

/// One GPU of this machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// What [`Settings::place`](crate::Settings::place) calls it.
    pub place: Place,
    /// Its model.
    pub name: String,
    /// Its major and minor compute capability.
    pub capability: [i32; 2],
    /// Its memory, in bytes.
    pub memory: usize,
}

/// This machine's GPUs. Without a driver, the error says what to install.
pub fn gpus() -> Result<&'static [Gpu]> {
    static FOUND: OnceLock<Result<Vec<Gpu>, String>> = OnceLock::new();
    let found = FOUND.get_or_init(|| find().map_err(|error| error.to_string()));
    found.as_deref().map_err(|error| Error::Gpu(error.clone()))
}

fn find() -> Result<Vec<Gpu>> {
    CudaLibrary::Driver.version()?;
    let mut count = 0;
    // SAFETY: the driver is present, and only writes `count`.
    unsafe { call!(driver::cuInit(0)).and_then(|()| call!(driver::cuDeviceGetCount(&mut count))) }
        .map_err(|error| {
            Error::Gpu(format!(
                "no GPU can be used ({error}); check nvidia-smi and CUDA_VISIBLE_DEVICES"
            ))
        })?;
    (0..count as usize).map(describe).collect()
}

fn handle_of(number: usize) -> Result<i32> {
    let mut device = 0;
    // SAFETY: it only writes `device`.
    unsafe { call!(driver::cuDeviceGet(&mut device, number as i32)) }?;
    Ok(device)
}

fn describe(number: usize) -> Result<Gpu> {
    let (device, mut name, mut memory, mut major, mut minor) =
        (handle_of(number)?, [0u8; 256], 0, 0, 0);
    // SAFETY: they only write these variables, and are told a length that leaves the name its last zero.
    unsafe {
        call!(driver::cuDeviceGetName(
            name.as_mut_ptr().cast(),
            255,
            device
        ))?;
        call!(driver::cuDeviceTotalMem_v2(&mut memory, device))?;
        call!(driver::cuDeviceGetAttribute(
            &mut major,
            sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            device
        ))?;
        call!(driver::cuDeviceGetAttribute(
            &mut minor,
            sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            device
        ))?;
    }
    Ok(Gpu {
        place: Place::Cuda(number),
        name: CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        capability: [major, minor],
        memory,
    })
}

/// A GPU's primary context, which is kept until the process ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Device {
    pub gpu: &'static Gpu,
    context: usize,
}

impl Device {
    pub(crate) fn open(number: usize) -> Result<Self> {
        let all = gpus()?;
        let gpu = all.get(number).ok_or_else(|| {
            Error::Gpu(format!(
                "there is no cuda:{number}; this machine has {} GPUs, numbered from 0",
                all.len()
            ))
        })?;
        let (device, mut context) = (handle_of(number)?, 0usize);
        // SAFETY: it only writes one pointer.
        unsafe {
            call!(driver::cuDevicePrimaryCtxRetain(
                (&raw mut context).cast(),
                device
            ))
        }?;
        Ok(Self { gpu, context })
    }

    pub(super) fn enter(self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { call!(driver::cuCtxSetCurrent(self.context as _)) }
    }
}

/// Making or releasing a handle can wait for the whole device, as `cublasDestroy` does. That spoils a
/// capture on any thread. A capture is the making of a graph's handle, so all of these take turns.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a handle is of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Memory,
    Pinned,
    Stream,
    Event,
    Graph,
    Executable,
    Module,
    Blas,
}

/// A pointer from the driver, which is released when this is dropped.
#[derive(Debug)]
pub(super) struct Handle {
    pub device: Device,
    pub kind: Kind,
    pub raw: usize,
}

impl Handle {
    /// # Safety
    ///
    /// If `create` succeeds, it has written a new handle of this kind through its argument.
    pub(super) unsafe fn new(
        device: Device,
        kind: Kind,
        create: impl FnOnce(*mut usize) -> Result<()>,
    ) -> Result<Self> {
        let (mut raw, _turn) = (0, take_turn());
        device.enter()?;
        create(&raw mut raw)?;
        Ok(Self { device, kind, raw })
    }

    /// The pointer, for a call that follows at once.
    pub(super) fn enter(&self) -> Result<usize> {
        self.device.enter().map(|()| self.raw)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _turn = take_turn();
        // SAFETY: it is of this kind, and is ours alone. Whoever queued work that uses it has waited.
        let released = self.enter().and_then(|raw| unsafe {
            match self.kind {
                Kind::Memory => call!(driver::cuMemFree_v2(raw as _)),
                Kind::Pinned => call!(driver::cuMemFreeHost(raw as _)),
                Kind::Stream => call!(driver::cuStreamDestroy_v2(raw as _)),
                Kind::Event => call!(driver::cuEventDestroy_v2(raw as _)),
                Kind::Graph => call!(driver::cuGraphDestroy(raw as _)),
                Kind::Executable => call!(driver::cuGraphExecDestroy(raw as _)),
                Kind::Module => call!(driver::cuModuleUnload(raw as _)),
                Kind::Blas => call!(cublas::cublasDestroy_v2(raw as _)),
            }
        });
        // Only a context that has already failed refuses, and that failure was reported.
        drop(released);
    }
}
