//! Losses. Each gives one value for each example; take their `mean` to train.

use super::layers::{row_max, row_sum};
use crate::Variable;

/// Broadcasting `[n, 1]` against `[n]` would train on every pair, and say nothing.
#[track_caller]
fn require_one_shape(loss: &str, prediction: Variable, target: Variable) {
    if prediction.shape() != target.shape() {
        prediction
            .graph()
            .refuse(loss, &[prediction, target], "the shapes must be equal");
    }
}

/// The squared difference.
#[track_caller]
pub fn squared_loss<'g>(prediction: Variable<'g>, target: Variable<'g>) -> Variable<'g> {
    require_one_shape("squared_loss", prediction, target);
    (prediction - target).square()
}

/// The cross-entropy of `logits.sigmoid()` against labels from 0 to 1.
#[track_caller]
pub fn logistic_loss<'g>(logits: Variable<'g>, labels: Variable<'g>) -> Variable<'g> {
    require_one_shape("logistic_loss", logits, labels);
    let loss = (logits.maximum(0.0) - logits * labels) + (-logits.abs()).exp().ln_1p();
    loss.with_gradient([logits, labels], |[logits, labels], _, upstream| {
        [(logits.sigmoid() - labels) * upstream, -logits * upstream]
    })
}

/// The cross-entropy of the softmax of the last axis, against one integer class for each example.
/// In `f32` there can be at most 2^24 classes.
#[track_caller]
pub fn softmax_loss<'g>(logits: Variable<'g>, classes: Variable<'g>) -> Variable<'g> {
    let shape = logits.shape();
    let fitting = shape
        .split_last()
        .filter(|(_, examples)| **examples == classes.shape());
    let Some(count) = fitting.map(|(count, _)| *count) else {
        let rule = "the logits need the classes' axes, and then one more";
        return logits
            .graph()
            .refuse("softmax_loss", &[logits, classes], rule);
    };
    let [own, all] = classes.beside_classes(count, logits.dtype());
    let shifted = logits - row_max(logits);
    let loss = row_sum(shifted.exp()).ln() - row_sum(shifted.mask(own.equal(all)));
    let loss = loss.reshape(classes.shape());
    loss.with_gradient([logits, classes], move |[logits, classes], _, upstream| {
        let [own, all] = classes.beside_classes(count, logits.dtype());
        let (max, total) = (row_max(logits), row_sum((logits - row_max(logits)).exp()));
        // Exponentials that the two passes shared would be kept in memory, so these are written otherwise.
        let probabilities = (-(max - logits)).exp() / total;
        [
            (probabilities - own.equal(all)) * upstream.unsqueeze(-1),
            classes,
        ]
    })
}
