//! Collects the uses of named tensors, and turns them into a checked plan.

use std::collections::HashMap;

use super::{Block, Packing, Planner};
use crate::device::ALIGNMENT;
use crate::error::ensure;
use crate::{Error, Result};

/// Named tensors, each with the execution orders that use it.
#[derive(Debug, Default)]
pub struct TensorPool {
    indices: HashMap<String, usize>,
    blocks: Vec<Block>,
    total: usize,
}

impl TensorPool {
    /// An empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tensor that lives from the first of `orders` to the last.
    pub fn request(&mut self, name: &str, bytes: usize, orders: &[usize]) -> Result<()> {
        ensure!(
            !self.indices.contains_key(name),
            "\"{name}\" was already requested"
        );
        ensure!(
            bytes > 0 && !orders.is_empty(),
            "\"{name}\" needs a size and an order"
        );
        let padded = bytes.checked_next_multiple_of(ALIGNMENT);
        let total = padded.and_then(|bytes| bytes.checked_add(self.total));
        let (bytes, total) = padded.zip(total).ok_or(Error::OutOfMemory { bytes })?;
        self.total = total;
        self.indices.insert(name.into(), self.blocks.len());
        let alive = orders[0]..orders[0];
        self.blocks.push(Block { bytes, alive });
        self.extend(name, orders)
    }

    /// Keeps a tensor alive at more orders.
    pub fn extend(&mut self, name: &str, orders: &[usize]) -> Result<()> {
        ensure!(
            self.indices.contains_key(name),
            "\"{name}\" was never requested"
        );
        let alive = &mut self.blocks[self.indices[name]].alive;
        for order in orders {
            *alive = alive.start.min(*order)..alive.end.max(order.saturating_add(1));
        }
        Ok(())
    }

    /// Plans the arena, and checks the plan.
    pub fn finalize(&self, planner: &dyn Planner) -> Result<ArenaPlan> {
        let packing = Packing::new(&self.blocks, planner)?;
        let offsets = packing.offsets();
        ensure!(
            offsets.iter().all(|offset| offset % ALIGNMENT == 0),
            "the planner chose an offset that is not a multiple of {ALIGNMENT}"
        );
        let named = self
            .indices
            .iter()
            .map(|(name, index)| (name.clone(), offsets[*index]));
        Ok(ArenaPlan {
            size: packing.size(),
            lower_bound: packing.lower_bound(),
            offsets: named.collect(),
        })
    }
}

/// Where each tensor of a pool lies.
#[derive(Clone, Debug)]
pub struct ArenaPlan {
    size: usize,
    lower_bound: usize,
    offsets: HashMap<String, usize>,
}

impl ArenaPlan {
    /// The arena's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The most bytes alive at once. No plan is smaller.
    pub fn lower_bound(&self) -> usize {
        self.lower_bound
    }

    /// Where a tensor starts.
    pub fn offset(&self, name: &str) -> Option<usize> {
        self.offsets.get(name).copied()
    }
}
