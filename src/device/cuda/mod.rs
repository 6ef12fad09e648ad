//! NVIDIA GPUs.

/// How far the factors of an `f32` product may be rounded. Sums are always `f32`.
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

/// One GPU of this machine.
pub struct Gpu {
    /// Its model.
    pub name: String,
}

/// This machine's GPUs.
pub fn gpus() -> crate::Result<Vec<Gpu>> {
    todo!()
}
