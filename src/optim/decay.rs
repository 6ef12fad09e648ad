//! Weight decay, for any optimizer.

use super::{Optimizer, Reach, Row};
use crate::Variable;

/// How weights are pulled toward zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay {
    /// They are not.
    None,
    /// Each step multiplies every row by `1 - rate * this`. It adds no rows to those that are visited.
    Decoupled(f64),
    /// The same, but only for the rows that the optimizer visits.
    Lazy(f64),
    /// This times the weight is added to every row's gradient, so every row is visited.
    L2(f64),
}

/// What [`Optimizer::with_decay`] returns.
#[derive(Clone, Copy, Debug)]
pub struct Decayed<O> {
    pub(super) optimizer: O,
    pub(super) decay: Decay,
}

impl<O: Optimizer> Optimizer for Decayed<O> {
    fn learning_rate(&self) -> f64 {
        self.optimizer.learning_rate()
    }

    fn reach(&self) -> Reach {
        self.optimizer.reach()
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        self.optimizer.update(row)
    }

    fn decay(&self) -> Decay {
        self.decay
    }
}
