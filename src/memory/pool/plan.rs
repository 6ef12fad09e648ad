//! From a pool's requests to offsets.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::registry::Source;
use super::{AFTER_ALL, TensorPool};
use crate::Result;
use crate::device::ALIGNMENT;
use crate::error::ensure;
use crate::memory::{Block, Packing, Planner, lower_bound};

/// What a pool keeps of its plan.
#[derive(Debug)]
pub(super) struct Placement {
    /// Where each source starts in the arena, if it lies there.
    pub bases: Vec<Option<usize>>,
    pub size: usize,
}

/// Where each tensor of a pool lies.
#[derive(Clone, Debug)]
pub struct ArenaPlan {
    packing: Packing,
    offsets: BTreeMap<String, usize>,
}

impl ArenaPlan {
    /// The arena's size in bytes.
    pub fn size(&self) -> usize {
        self.packing.size()
    }

    /// The most bytes alive at once. No plan is smaller.
    pub fn lower_bound(&self) -> usize {
        self.packing.lower_bound()
    }

    /// The byte at which a tensor starts, if it is in the arena. A source's is a multiple of 64.
    pub fn offset(&self, name: &str) -> Option<usize> {
        self.offsets.get(name).copied()
    }
}

impl TensorPool<'_> {
    /// The most bytes alive at once, found without planning.
    pub fn lower_bound(&self) -> usize {
        lower_bound(&self.blocks(&(0..=AFTER_ALL)).1)
    }

    /// Plans the arena afresh, and checks the plan.
    pub fn finalize(&mut self, planner: &dyn Planner) -> Result<ArenaPlan> {
        self.finalize_within(planner, 0..=AFTER_ALL)
    }

    /// Plans as if only these orders run, such as those of the forward pass.
    pub fn finalize_within(
        &mut self,
        planner: &dyn Planner,
        orders: RangeInclusive<usize>,
    ) -> Result<ArenaPlan> {
        self.check_released()?;
        ensure!(!orders.is_empty(), "there are no orders in {orders:?}");
        let (sources, blocks) = self.blocks(&orders);
        let packing = Packing::new(&blocks, planner)?;
        let mut bases = vec![None; self.registry.sources.len()];
        for (source, &offset) in sources.into_iter().zip(packing.offsets()) {
            ensure!(
                offset % ALIGNMENT == 0,
                "the planner chose an offset that is not a multiple of {ALIGNMENT}"
            );
            bases[source] = Some(offset);
        }
        let entries = self.registry.entries.iter();
        let offsets = entries.filter_map(|(name, entry)| {
            Some((name.clone(), entry.bytes_from(bases[entry.source]?).start))
        });
        let (offsets, size) = (offsets.collect(), packing.size());
        self.plan = Some(Placement { bases, size });
        Ok(ArenaPlan { packing, offsets })
    }

    /// The numbers of the sources that need memory, and their blocks.
    fn blocks(&self, orders: &RangeInclusive<usize>) -> (Vec<usize>, Vec<Block>) {
        let block = |(index, source): (usize, &Source)| {
            let (mut alive, spec) = (source.uses.alive(orders)?, self.registry.spec_of(source));
            if spec.init.is_some() {
                alive.start = 0;
            }
            let bytes = spec.bytes().next_multiple_of(ALIGNMENT);
            Some((index, Block { bytes, alive }))
        };
        let sources = self.registry.sources.iter().enumerate();
        sources.filter_map(block).unzip()
    }
}
