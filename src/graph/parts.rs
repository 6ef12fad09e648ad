//! Symbols for the number of examples in some shards of a batch.

use std::ops::Range;

use super::Dim;
use super::ir::{Ir, Symbol};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub batch: Dim,
    pub shards: Range<usize>,
    /// The shards in the whole batch.
    pub count: usize,
}

impl Part {
    /// Shards differ by at most one example.
    pub(crate) fn size(&self, batch: usize) -> usize {
        let start = |shard: usize| (batch as u128 * shard as u128 / self.count as u128) as usize;
        start(self.shards.end) - start(self.shards.start)
    }
}

impl Ir {
    /// Returns nothing when the graph has as many symbols as it can.
    pub(crate) fn add_symbol(&mut self, symbol: Symbol) -> Option<Dim> {
        let index = u16::try_from(self.symbols.len()).ok()?;
        self.symbols.push(symbol);
        Some(Dim::symbol(self.id, index))
    }

    fn find_part(&self, part: &Part) -> Option<Dim> {
        let index = || {
            self.symbols
                .iter()
                .position(|symbol| symbol.part.as_ref() == Some(part))
        };
        match part.shards.len() {
            0 => Some(Dim::ZERO),
            all if all == part.count => Some(part.batch),
            _ => Some(Dim::symbol(self.id, index()? as u16)),
        }
    }

    /// The number of examples in `part`.
    pub(crate) fn examples(&mut self, part: Part) -> Option<Dim> {
        self.find_part(&part).or_else(|| {
            self.add_symbol(Symbol {
                name: format!("{}[{:?}]", self.dim_text(part.batch), part.shards),
                bound: self
                    .bound(part.batch)
                    .saturating_mul(part.shards.len())
                    .div_ceil(part.count),
                computed: true,
                part: Some(part),
            })
        })
    }

    /// Whether `dim` is one of this graph's symbols, and no more.
    pub(crate) fn is_symbol(&self, dim: Dim) -> bool {
        dim.symbols()
            .next()
            .is_some_and(|symbol| dim == Dim::symbol(self.id, symbol as u16))
    }

    /// The part that `dim` is a multiple of, and that multiple.
    pub(super) fn part_in(&self, dim: Dim) -> Option<(&Part, Dim)> {
        dim.symbols().find_map(|symbol| {
            let part = self.symbols.get(symbol)?.part.as_ref()?;
            Some((part, dim.checked_div(Dim::symbol(self.id, symbol as u16))?))
        })
    }

    /// The total size of the neighbouring parts from `first` to `last`.
    pub(super) fn joined_parts(&self, first: Dim, last: Dim) -> Option<Dim> {
        let ((first, multiple), (last, _)) = (self.part_in(first)?, self.part_in(last)?);
        Some(
            self.find_part(&Part {
                shards: first.shards.start..last.shards.end,
                ..first.clone()
            })? * multiple,
        )
    }
}
