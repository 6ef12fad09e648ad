//! The CUDA boundary: owners of the driver's handles, over cudarc's bindings.
//!
//! Every call enters its device's context first, so any thread can make it.
#![allow(unsafe_code)]
// Without the feature, `call!` drops its arguments.
#![cfg_attr(not(feature = "cuda"), allow(unused))]

mod blas;
mod cache;
mod context;
mod library;
mod memory;
mod module;
mod queue;

pub use blas::Precision;
pub(crate) use blas::{Blas, Factor, Gemm};
pub(crate) use context::Device;
pub use context::{Gpu, gpus};
pub use library::CudaLibrary;
pub(crate) use memory::Memory;
pub(crate) use module::{Function, Module};
pub(crate) use queue::{Marker, Queue, Recording};
