//! Layers.

use super::Scope;
use crate::{Graph, Init, Variable};

/// `x.matmul(weight) + bias`.
#[derive(Clone, Copy, Debug)]
pub struct Linear<'g> {
    /// The parameter `NAME.weight`, shaped `[inputs, outputs]`.
    pub weight: Variable<'g>,
    /// The parameter `NAME.bias`.
    pub bias: Variable<'g>,
}

impl<'g> Linear<'g> {
    /// The weights start uniform within `1 / sqrt(inputs)`, and the bias at zero.
    #[track_caller]
    pub fn new(graph: &'g Graph, name: &str, inputs: usize, outputs: usize) -> Self {
        let init = super::scope::by_inputs(inputs);
        Self {
            weight: graph.parameter(&format!("{name}.weight"), [inputs, outputs], init),
            bias: graph.parameter(&format!("{name}.bias"), [outputs], Init::Zeros),
        }
    }

    /// Applies the layer to the last axis.
    #[track_caller]
    pub fn forward(&self, x: Variable<'g>) -> Variable<'g> {
        x.matmul(self.weight) + self.bias
    }
}

/// [`Scope::mlp`], at the root of the names.
#[track_caller]
pub fn mlp<'g>(x: Variable<'g>, name: &str, widths: &[usize]) -> Variable<'g> {
    Scope::new(x.graph()).mlp(name, x, widths)
}

/// In training, zeroes each element with probability `rate`, and scales the rest to keep the mean.
#[track_caller]
pub fn dropout(x: Variable<'_>, rate: f64) -> Variable<'_> {
    if !(0.0..1.0).contains(&rate) {
        return x
            .graph()
            .refuse("dropout", &[x], "the rate must be at least 0 and below 1");
    }
    if rate == 0.0 {
        return x;
    }
    let kept = x.graph().noise(x.shape()).cast(x.dtype()).less(1.0 - rate);
    x * (kept * (1.0 - rate).recip()).when_training(1.0)
}

/// Taking this from logits keeps exponentials from overflowing, and changes no softmax.
#[track_caller]
pub(super) fn row_max(logits: Variable<'_>) -> Variable<'_> {
    logits.max_axis(-1).detach().unsqueeze(-1)
}

#[track_caller]
pub(super) fn row_sum(x: Variable<'_>) -> Variable<'_> {
    x.sum_axis(-1).unsqueeze(-1)
}

/// Probabilities along the last axis.
#[track_caller]
pub fn softmax(logits: Variable<'_>) -> Variable<'_> {
    let weights = (logits - row_max(logits)).exp();
    (weights / row_sum(weights)).with_gradient([logits], |_, y, upstream| {
        [(upstream - row_sum(upstream * y)) * y]
    })
}

/// The logarithm of [`softmax`], which stays finite where the probability underflows.
#[track_caller]
pub fn log_softmax(logits: Variable<'_>) -> Variable<'_> {
    let shifted = logits - row_max(logits);
    shifted - row_sum(shifted.exp()).ln()
}
