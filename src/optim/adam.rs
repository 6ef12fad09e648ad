//! Optimizers that keep a moving average of squared gradients.

use super::{Decay, Optimizer, Reach, Row};
use crate::Variable;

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

/// [`Adam`] with [`Decay::Decoupled`] (Loshchilov and Hutter, 2019).
#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    /// The other settings.
    pub adam: Adam,
    /// Each step multiplies the weights by `1 - rate * weight_decay`.
    pub weight_decay: f64,
}

impl AdamW {
    /// With this learning rate and decay, and the defaults.
    pub fn new(learning_rate: f64, weight_decay: f64) -> Self {
        Self {
            adam: Adam::new(learning_rate),
            weight_decay,
        }
    }
}

impl Optimizer for AdamW {
    fn learning_rate(&self) -> f64 {
        self.adam.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::AllRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        self.adam.update(row)
    }

    fn decay(&self) -> Decay {
        Decay::Decoupled(self.weight_decay)
    }
}

/// [`Adam`] on the rows that a batch touches. The others keep their weights and their averages.
#[derive(Clone, Copy, Debug)]
pub struct LazyAdam(pub Adam);

impl LazyAdam {
    /// With this learning rate, and the defaults.
    pub fn new(learning_rate: f64) -> Self {
        Self(Adam::new(learning_rate))
    }
}

impl Optimizer for LazyAdam {
    fn learning_rate(&self) -> f64 {
        self.0.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::TouchedRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        self.0.update(row)
    }
}

/// Divides each step by the root of the average squared gradient. It sweeps a table.
#[derive(Clone, Copy, Debug)]
pub struct RmsProp {
    /// The size of a step.
    pub learning_rate: f64,
    /// How much of the average each step keeps. The default is 0.99.
    pub kept: f64,
    /// Added to the root. The default is 1e-8.
    pub epsilon: f64,
    /// How much of the last step each step repeats. The default is 0.
    pub momentum: f64,
    /// Whether to use the gradient's variance in place of its square. The default is false.
    pub centered: bool,
}

impl RmsProp {
    /// With this learning rate, and the defaults.
    pub fn new(learning_rate: f64) -> Self {
        Self {
            learning_rate,
            kept: 0.99,
            epsilon: 1e-8,
            momentum: 0.0,
            centered: false,
        }
    }
}

impl Optimizer for RmsProp {
    fn learning_rate(&self) -> f64 {
        self.learning_rate
    }

    fn reach(&self) -> Reach {
        Reach::AllRows
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        let mut square = row.average("square", row.gradient.square(), self.kept);
        if self.centered {
            // Rounding can take a steady gradient's variance below zero.
            square = (square - row.average("mean", row.gradient, self.kept).square()).maximum(0.0);
        }
        let direction = row.velocity(row.gradient / (square.sqrt() + self.epsilon), self.momentum);
        row.weight - direction * row.rate
    }
}
