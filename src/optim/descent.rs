//! Optimizers whose step is proportional to the gradient.

use super::{Optimizer, Reach, Row};
use crate::Variable;

/// Plain gradient descent: `w -= rate * g`.
#[derive(Clone, Copy, Debug)]
pub struct Sgd {
    /// The size of a step.
    pub learning_rate: f64,
}

impl Sgd {
    /// With this learning rate.
    pub fn new(learning_rate: f64) -> Self {
        Self { learning_rate }
    }
}

impl Optimizer for Sgd {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        row.weight - row.gradient * row.rate
    }
}

/// Descent along a decaying sum of gradients. The sum moves every row, so it sweeps a table.
#[derive(Clone, Copy, Debug)]
pub struct Momentum {
    /// The size of a step.
    pub learning_rate: f64,
    /// How much of the sum each step keeps.
    pub momentum: f64,
    /// Whether to step from where the sum is about to lead. The default is false.
    pub nesterov: bool,
}

impl Momentum {
    /// With this learning rate and momentum.
    pub fn new(learning_rate: f64, momentum: f64) -> Self {
        Self {
            learning_rate,
            momentum,
            nesterov: false,
        }
    }
}

impl Optimizer for Momentum {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::AllRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let velocity = row.velocity(row.gradient, self.momentum);
        let direction = if self.nesterov {
            velocity * self.momentum + row.gradient
        } else {
            velocity
        };
        row.weight - direction * row.rate
    }
}
