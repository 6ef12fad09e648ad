//! Chooses among the processor's vector instructions at run time.

use pulp::{Arch, Simd, WithSimd};

use crate::Result;
use crate::kernels::{Frame, Kernel, Scratch, ScratchSize};

/// A set of vector instructions that this processor has. The default is the widest.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionSet(Arch);

impl InstructionSet {
    /// This one, or scalar code for runs so short that masking a vector would cost more.
    pub(super) fn for_runs_of(self, length: usize) -> Self {
        if length > 2 { self } else { Self(Arch::Scalar) }
    }

    /// Every set that this processor has, from plain scalar code to the widest.
    pub fn available() -> Vec<Self> {
        let mut sets = vec![Arch::Scalar];
        #[cfg(target_arch = "x86_64")]
        {
            sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
            sets.extend(pulp::x86::V4::try_new().map(Arch::V4));
        }
        #[cfg(target_arch = "aarch64")]
        sets.extend(pulp::aarch64::Neon::try_new().map(Arch::Neon));
        sets.into_iter().map(Self).collect()
    }
}

impl std::fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "Neon",
            _ => "scalar",
        })
    }
}

/// A [`Kernel`] that is generic over the instruction set.
///
/// Only inlined code gets the set's instructions. So `run`, and all that it calls with vectors, is
/// either `#[inline(always)]` or enters the set again through [`enter`].
pub(super) trait VectorKernel: Send + Sync + Sized + 'static {
    fn tiles(&self, frame: &Frame) -> usize;

    fn scratch(&self) -> ScratchSize {
        ScratchSize::default()
    }

    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()>;

    fn on(self, set: InstructionSet) -> Box<dyn Kernel> {
        Box::new(OnSet(self, set))
    }
}

struct OnSet<K>(K, InstructionSet);

impl<K: VectorKernel> Kernel for OnSet<K> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.0.tiles(frame)
    }

    fn scratch(&self) -> ScratchSize {
        self.0.scratch()
    }

    fn run(&self, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        self.1.0.dispatch(Tile(&self.0, tile, *frame, scratch))
    }
}

struct Tile<'a, 's, K>(&'a K, usize, Frame<'a>, Scratch<'s>);

impl<K: VectorKernel> WithSimd for Tile<'_, '_, K> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        self.0.run(simd, self.1, &self.2, self.3)
    }
}

/// Runs an `#[inline(always)]` closure with the set's instructions. The bound matters: a closure
/// that is more than `FnOnce` is called through a shim, which is not inlined.
#[inline(always)]
pub(super) fn enter<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

/// The same in a function of its own, which has the registers to itself.
#[inline(never)]
pub(super) fn enter_apart<S: Simd>(simd: S, body: impl FnOnce()) {
    enter(simd, body);
}
