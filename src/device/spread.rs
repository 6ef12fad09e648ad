//! Which ranks hold which rows of a weight.

use std::ops::Range;

use super::Share;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spread {
    Everywhere,
    /// This rank has all rows, and the others none.
    Owned(usize, Share),
    /// Rows are dealt out in turn.
    Dealt(Share),
}

impl Share {
    /// The rank that a row is dealt to, and its number there.
    #[inline(always)]
    pub(crate) fn locate(self, row: usize) -> (usize, usize) {
        match self.count.is_power_of_two() {
            true => (row & (self.count - 1), row >> self.count.trailing_zeros()),
            false => (row % self.count, row / self.count),
        }
    }
}

impl Spread {
    /// The numbers on this rank of those of `rows` that it has.
    pub(crate) fn held(self, rows: Range<usize>) -> Range<usize> {
        match self {
            Self::Owned(owner, share) if owner != share.rank => 0..0,
            Self::Dealt(Share { rank, count }) => {
                let below = |row: usize| row.saturating_sub(rank).div_ceil(count);
                below(rows.start)..below(rows.end)
            }
            _ => rows,
        }
    }

    /// The number in the whole weight of a row that this rank has.
    #[inline(always)]
    pub(crate) fn whole_row(self, held: usize) -> usize {
        match self {
            Self::Dealt(Share { rank, count }) => held * count + rank,
            _ => held,
        }
    }

    /// The same weight, as another rank sees it.
    pub(crate) fn on(self, rank: usize) -> Self {
        match self {
            Self::Everywhere => self,
            Self::Owned(owner, share) => Self::Owned(owner, Share { rank, ..share }),
            Self::Dealt(share) => Self::Dealt(Share { rank, ..share }),
        }
    }
}
