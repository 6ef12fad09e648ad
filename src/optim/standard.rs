//! The optimizers that come with scull.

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

/// Divides each step by the root of the sum of all squared gradients so far.
#[derive(Clone, Copy, Debug)]
pub struct Adagrad {
    /// The size of the first step.
    pub learning_rate: f64,
    /// Where the sum starts. The default is 0.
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
}

impl Optimizer for Adagrad {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let sum = row.state("sum", self.initial_sum);
        let sum = row.assign(sum, row.gradient.square() + sum);
        row.weight - row.gradient / (sum.sqrt() + self.epsilon) * row.rate
    }
}

/// Adam (Kingma and Ba, 2015). Its averages move every row in every step, so it sweeps a table.
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// About the largest size of a step.
    pub learning_rate: f64,
    /// How much of the average gradient each step keeps. The default is 0.9.
    pub beta1: f64,
    /// The same for the average squared gradient. The default is 0.999.
    pub beta2: f64,
    /// Added to the root. The default is 1e-8.
    pub epsilon: f64,
}

impl Adam {
    /// With this learning rate, and the defaults.
    pub fn new(learning_rate: f64) -> Self {
        Self {
            learning_rate,
            beta1: 0.9,
            beta2: 0.999,
            epsilon: 1e-8,
        }
    }
}

impl Optimizer for Adam {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::AllRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let mean = row.average("mean", row.gradient, self.beta1);
        let square = row.average("square", row.gradient.square(), self.beta2);
        let root = square.sqrt() * (1.0 / row.warmth(self.beta2).sqrt()) + self.epsilon;
        row.weight - mean / root * (row.rate / row.warmth(self.beta1))
    }
}
