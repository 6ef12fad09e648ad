//! How a step is divided among shards and ranks.

use super::store::Store;
use crate::compile::{Spreads, spreads};
use crate::device::Spread;
use crate::error::{MIB, ensure};
use crate::graph::ir::Ir;
use crate::passes::Shards;
use crate::{Dim, Ranks, Result};

const MAX_SHARDS: usize = 1024;

/// Who updates the dense weights, when there are several ranks. It changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Every rank gets every gradient, and updates every weight.
    #[default]
    AllReduce,
    /// Each weight has an owner, which alone keeps its optimizer state and sends the others the result.
    Reduce,
}

/// What [`TrainerBuilder::parallel`](crate::TrainerBuilder::parallel) takes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Parallel {
    shards: Shards,
    strategy: Strategy,
    pub(super) ranks: Option<Ranks>,
}

impl Parallel {
    /// Cuts each step along the symbol `batch`. The number of shards changes how sums round.
    pub fn new(batch: Dim, shards: usize) -> Self {
        Self {
            shards: Shards {
                batch,
                count: shards,
            },
            strategy: Strategy::default(),
            ranks: None,
        }
    }

    /// Sets who updates the dense weights.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// Divides the shards among these ranks, which changes no result. Each rank builds the same
    /// trainer, feeds it the whole batch, and makes the same calls on it and its weights, from one thread.
    pub fn across(self, ranks: impl Into<Option<Ranks>>) -> Self {
        Self {
            ranks: ranks.into().filter(|ranks| ranks.count() > 1),
            ..self
        }
    }

    /// `None` if there is nothing to cut.
    pub(super) fn checked_shards(&self, ir: &Ir) -> Result<Option<Shards>> {
        let (Shards { batch, count }, ranks) =
            (self.shards, self.ranks.as_ref().map_or(1, Ranks::count));
        ensure!(
            ir.is_symbol(batch),
            "shards are cut along a symbol of the loss's graph, such as its batch size"
        );
        ensure!(
            (1..=MAX_SHARDS).contains(&count),
            "the number of shards must be from 1 to {MAX_SHARDS}"
        );
        ensure!(
            ranks <= count,
            "{ranks} ranks need at least {ranks} shards, not {count}; raise --shards, or the count in Parallel::new"
        );
        Ok((count > 1).then_some(self.shards))
    }

    pub(super) fn spreads(&self, graphs: &[&Ir]) -> Spreads {
        self.ranks
            .as_ref()
            .map(|ranks| spreads(graphs, ranks.share, self.strategy == Strategy::Reduce))
            .unwrap_or_default()
    }

    /// What the ranks must agree on.
    pub(super) fn description(&self) -> String {
        format!("{} {:?}", self.shards.count, self.strategy)
    }
}

impl Store {
    /// Has each owner send the parameters that it has just updated.
    pub(super) fn share_owned(&mut self) -> Result<()> {
        let Some(ranks) = &self.map.ranks else {
            return Ok(());
        };
        for (name, spread) in &self.map.spreads {
            let Spread::Owned(owner, share) = *spread else {
                continue;
            };
            let block = self.map.placements[name].block;
            if let Some(mirror) = &mut self.mirror {
                mirror.hand_back(block, &mut self.blocks[block])?;
            }
            for piece in self.blocks[block].chunks_mut(1024 * MIB) {
                match owner == share.rank {
                    true => ranks.exchange(
                        piece,
                        |rank| 0..if rank == owner { 0 } else { piece.len() },
                        &mut [],
                        |_, _| {},
                    )?,
                    false => ranks.exchange(&[], |_| 0..0, piece, |_, _| {})?,
                }
            }
        }
        Ok(())
    }
}
