//! Optimizers that sum squared gradients. They visit only the rows that a batch touches.

use super::{Optimizer, Reach, Row};
use crate::Variable;

/// Divides each step by the root of the sum of all squared gradients so far.
#[derive(Clone, Copy, Debug)]
pub struct Adagrad {
    /// The size of the first step.
    pub learning_rate: f64,
    /// Added to the sum, as if it started there. The default is 0.
    pub initial_sum: f64,
    /// Added to the root. The default is 1e-10.
    pub epsilon: f64,
}

impl Adagrad {
    /// With this learning rate, and the defaults.
    pub fn new(learning_rate: f64) -> Self {
        Self {
            learning_rate,
            initial_sum: 0.0,
            epsilon: 1e-10,
        }
    }

    /// The stored `sum` leaves out `initial_sum`, so that unused rows stay zero pages, which take no memory.
    fn step<'g>(&self, row: &Row<'g>, sum: Variable<'g>) -> Variable<'g> {
        let sum = match self.initial_sum {
            0.0 => sum,
            initial => sum + initial,
        };
        row.weight - row.gradient / (sum.sqrt() + self.epsilon) * row.rate
    }
}

impl Optimizer for Adagrad {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let sum = row.state("sum", 0.0);
        let sum = row.assign(sum, row.gradient.square() + sum);
        self.step(row, sum)
    }
}

/// [`Adagrad`] with one sum for each row, so that its state is a small part of the table.
#[derive(Clone, Copy, Debug)]
pub struct RowWiseAdagrad(pub Adagrad);

impl RowWiseAdagrad {
    /// With this learning rate, and the defaults.
    pub fn new(learning_rate: f64) -> Self {
        Self(Adagrad::new(learning_rate))
    }
}

impl Optimizer for RowWiseAdagrad {
    fn learning_rate(&self) -> f64 {
        self.0.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let sum = row.shared_state("row_sum", 0.0);
        let sum = row.assign(sum, row.mean(row.gradient.square()) + sum);
        self.0.step(row, sum)
    }
}

/// FTRL-Proximal (McMahan and others, 2013), which sets unneeded weights to exactly zero.
#[derive(Clone, Copy, Debug)]
pub struct Ftrl {
    /// The size of the first step.
    pub learning_rate: f64,
    /// A weight is zero while its summed gradient is within this. The default is 0.
    pub l1: f64,
    /// The penalty on a weight's square. The default is 0.
    pub l2: f64,
}

impl Ftrl {
    /// With this learning rate, and no penalties.
    pub fn new(learning_rate: f64) -> Self {
        Self {
            learning_rate,
            l1: 0.0,
            l2: 0.0,
        }
    }
}

impl Optimizer for Ftrl {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let (old_sum, old_linear) = (row.state("sum", 0.0), row.state("linear", 0.0));
        let root = row.assign(old_sum, row.gradient.square() + old_sum).sqrt();
        // A schedule can reach zero, and the rule divides by the rate.
        let paused = row.rate.equal(0.0);
        let change = row.gradient - row.weight * (root - old_sum.sqrt()) / row.rate;
        let linear = row.assign(old_linear, old_linear + change.mask(1.0 - paused));
        let excess = linear.clamp(-self.l1, self.l1) - linear;
        paused.select(
            row.weight,
            (excess / (root / row.rate + 2.0 * self.l2)).mask(excess),
        )
    }
}
