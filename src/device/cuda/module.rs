//! Compiles CUDA C++ with NVRTC, and loads the result.

use std::ffi::CString;
use std::ptr::null;

use super::cache::cached;
use super::context::{Handle, Kind};
use super::library::call;
use super::{CudaLibrary, Device};
use crate::{Error, Result};

/// As on the CPU, each operation rounds on its own, and denormal numbers count as zero.
const OPTIONS: [&str; 4] = [
    "--std=c++17",
    "--device-as-default-execution-space",
    "--fmad=false",
    "--ftz=true",
];

pub(crate) struct Module(Handle);

/// A kernel, which is valid while its module is.
#[derive(Clone, Copy)]
pub(crate) struct Function(pub(super) usize);

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("CUDA code cannot hold a zero byte".into()))
}

impl Module {
    pub(crate) fn new(device: Device, source: &str) -> Result<Self> {
        // Machine code, unlike PTX, loads on a driver that is older than NVRTC by a minor version.
        let [major, minor] = device.gpu.capability;
        let architecture = format!("--gpu-architecture=sm_{major}{minor}");
        let options = [&OPTIONS[..], &[&architecture]].concat();
        let key = format!("{:?} {options:?}\n{source}", CudaLibrary::Nvrtc.version()?);
        let image = cached(&key, || compile(source, &options))?;
        // SAFETY: the call makes a handle of this kind, from a whole image that NVRTC gave.
        unsafe {
            Handle::new(device, Kind::Module, |new| {
                call!(driver::cuModuleLoadData(new.cast(), image.as_ptr().cast()))
            })
        }
        .map(Self)
    }

    pub(crate) fn function(&self, name: &str) -> Result<Function> {
        let (module, name, mut function) = (self.0.enter()?, c_string(name)?, 0usize);
        // SAFETY: the module is alive, and the call only writes one pointer.
        unsafe {
            call!(driver::cuModuleGetFunction(
                (&raw mut function).cast(),
                module as _,
                name.as_ptr()
            ))
        }?;
        Ok(Function(function))
    }
}

fn compile(source: &str, options: &[&str]) -> Result<Vec<u8>> {
    let source = c_string(source)?;
    let options: Vec<_> = options
        .iter()
        .map(|option| c_string(option))
        .collect::<Result<_>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size) = (0usize, 0usize);
    // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC has just named.
    unsafe {
        call!(nvrtc::nvrtcCreateProgram(
            (&raw mut program).cast(),
            source.as_ptr(),
            c"scull.cu".as_ptr(),
            0,
            null(),
            null()
        ))?;
        let mut run = || {
            if let Err(error) = call!(nvrtc::nvrtcCompileProgram(
                program as _,
                options.len() as i32,
                options.as_ptr()
            )) {
                call!(nvrtc::nvrtcGetProgramLogSize(program as _, &mut size))?;
                let mut log = vec![0u8; size];
                call!(nvrtc::nvrtcGetProgramLog(
                    program as _,
                    log.as_mut_ptr().cast()
                ))?;
                let log = String::from_utf8_lossy(&log);
                return Err(Error::Gpu(format!(
                    "{error}\n{}",
                    log.trim_end_matches(['\0', '\n'])
                )));
            }
            call!(nvrtc::nvrtcGetCUBINSize(program as _, &mut size))?;
            let mut image = vec![0u8; size];
            call!(nvrtc::nvrtcGetCUBIN(
                program as _,
                image.as_mut_ptr().cast()
            ))
            .map(|()| image)
        };
        let image = run();
        call!(nvrtc::nvrtcDestroyProgram((&raw mut program).cast())).and(image)
    }
}
