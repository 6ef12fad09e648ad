//! Named tensors, views and placeholders in one planned arena (RFC 0012).
//!
//! Every call makes all of its checks before its first change.

mod access;
mod lifespan;
mod plan;
mod registry;
mod requests;
mod spec;
mod storage;

pub use access::Rest;
pub use lifespan::{AFTER_ALL, Lifespan};
pub use plan::ArenaPlan;
use plan::Placement;
use registry::Registry;
pub use spec::Spec;
use storage::{Home, Memories};

use crate::Result;

/// Named tensors, each with the execution orders that use it.
///
/// Request tensors, [`finalize`](Self::finalize) to plan them, and [`allocate`](Self::allocate).
/// Buffers that fill its placeholders are borrowed for `'a`.
#[derive(Debug, Default)]
pub struct TensorPool<'a> {
    registry: Registry,
    seed: u64,
    plan: Option<Placement>,
    memories: Memories<'a>,
}

impl TensorPool<'_> {
    /// An empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty pool whose random initializers draw from `seed`, and not from 0.
    pub fn with_seed(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// A tensor's shape.
    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.registry.find(name)?.0.spec.shape)
    }

    /// The orders of a tensor's source, ascending.
    pub fn orders(&self, name: &str) -> Result<Vec<usize>> {
        let (_, source) = self.registry.find(name)?;
        Ok(source.uses.orders.iter().copied().collect())
    }

    /// The lifespan of a tensor's source.
    pub fn lifespan(&self, name: &str) -> Result<Lifespan> {
        Ok(self.registry.find(name)?.1.uses.lifespan)
    }
}
