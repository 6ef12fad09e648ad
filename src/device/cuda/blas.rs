//! Matrix products, by cuBLAS.

use std::ffi::c_void;

use super::context::{Handle, Kind};
use super::library::call;
use super::{CudaLibrary, Device, Memory, Queue};
use crate::device::Span;
use crate::{DType, Result};

/// How far the factors of an `f32` product may be rounded. Its sums are always `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Not at all.
    #[default]
    F32,
    /// To 11 significant bits, for tensor cores.
    Tf32,
    /// To 8 significant bits, for tensor cores.
    Bf16,
}

/// A column-major matrix, in cuBLAS's terms.
pub(crate) struct Factor<'a> {
    pub elements: Span<'a, u8>,
    pub transposed: bool,
    pub leading: i32,
}

/// `c = a b`, where `c` is `m` by `n` with no gaps, and `k` is the inner size. None is zero.
pub(crate) struct Gemm<'a> {
    pub a: Factor<'a>,
    pub b: Factor<'a>,
    pub c: Span<'a, u8>,
    pub sizes: [i32; 3],
    pub dtype: DType,
}

pub(crate) struct Blas {
    handle: Handle,
    precision: Precision,
    _workspace: Memory,
}

impl Blas {
    /// Its products go to `queue`, which must outlive it. With a workspace of its own, cuBLAS allocates
    /// nothing during a capture, and repeats its bits whatever other streams are doing.
    pub(crate) fn new(
        device: Device,
        queue: &Queue,
        workspace: usize,
        precision: Precision,
    ) -> Result<Self> {
        CudaLibrary::Cublas.version()?;
        let (memory, stream) = (Memory::on(device, workspace)?, queue.enter()?);
        // SAFETY: the first call makes a handle of this kind, and the workspace is dropped after it.
        unsafe {
            let handle = Handle::new(device, Kind::Blas, |new| {
                call!(cublas::cublasCreate_v2(new.cast()))
            })?;
            // In this order, since setting the stream resets the workspace.
            call!(cublas::cublasSetStream_v2(handle.raw as _, stream as _))?;
            call!(cublas::cublasSetWorkspace_v2(
                handle.raw as _,
                memory.span().as_ptr().cast(),
                workspace
            ))?;
            Ok(Self {
                handle,
                precision,
                _workspace: memory,
            })
        }
    }

    /// # Safety
    ///
    /// The matrices lie within their spans, which keep the rule of [`Queue`].
    pub(crate) unsafe fn multiply(&self, gemm: &Gemm) -> Result<()> {
        #[cfg(feature = "cuda")]
        let (element, compute, [a_operation, b_operation]) = {
            use cudarc::cublas::sys::cublasComputeType_t::*;
            use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
            use cudarc::cublas::sys::cudaDataType_t::{CUDA_R_32F, CUDA_R_64F};
            let (element, compute) = match (gemm.dtype, self.precision) {
                (DType::F64, _) => (CUDA_R_64F, CUBLAS_COMPUTE_64F),
                (_, Precision::F32) => (CUDA_R_32F, CUBLAS_COMPUTE_32F),
                (_, Precision::Tf32) => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
                (_, Precision::Bf16) => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_16BF),
            };
            let operation = |factor: &Factor| {
                if factor.transposed {
                    CUBLAS_OP_T
                } else {
                    CUBLAS_OP_N
                }
            };
            (element, compute, [&gemm.a, &gemm.b].map(operation))
        };
        let [one, zero]: [*const c_void; 2] = match gemm.dtype {
            DType::F64 => [&1f64, &0.0].map(|number| std::ptr::from_ref(number).cast()),
            _ => [&1f32, &0.0].map(|number| std::ptr::from_ref(number).cast()),
        };
        let (
            handle,
            Gemm {
                a,
                b,
                c,
                sizes: [m, n, k],
                ..
            },
        ) = (self.handle.enter()?, gemm);
        // SAFETY: the caller's promise. With a zero beta, cuBLAS does not read `c`.
        unsafe {
            call!(cublas::cublasGemmEx(
                handle as _,
                a_operation,
                b_operation,
                *m,
                *n,
                *k,
                one,
                a.elements.as_ptr().cast(),
                element,
                a.leading,
                b.elements.as_ptr().cast(),
                element,
                b.leading,
                zero,
                c.as_ptr().cast(),
                element,
                *m,
                compute,
                sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))
        }
    }
}
