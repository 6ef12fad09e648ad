//! The reference for the primitives of layers, straight from their definitions.

use super::reference::{Array, tabulate};
use crate::graph::layer::{Heads, IGNORED, Layer, Pooled};
use crate::graph::window::Window;

/// The first result. Gradients are checked by finite differences, and need no reference.
pub(super) fn evaluate(layer: Layer, x: &[Array], shape: &[usize]) -> Option<Vec<f64>> {
    Some(match layer {
        Layer::Positions(_) => tabulate(shape, |at| at[0] as f64),
        Layer::BatchedMatMul => tabulate(shape, |at| batched_matmul(x, at)),
        Layer::Attention(heads) => attention(heads, x, shape),
        Layer::ProjectedLoss { .. } => tabulate(shape, |at| projected_loss(x, at[0])),
        Layer::Convolution(sweep, groups) => tabulate(shape, |at| {
            let (inputs, group) = (x[1].shape[2], at[3] / (shape[3] / groups));
            let products =
                covered(sweep.window, &x[0], at).map(|([down, across], [row, column])| {
                    let term = |input| {
                        get(&x[0], [at[0], row, column, group * inputs + input])
                            * get(&x[1], [down, across, input, at[3]])
                    };
                    (0..inputs).map(term).sum::<f64>()
                });
            products.sum()
        }),
        Layer::Pool(sweep, pooled) => tabulate(shape, |at| {
            let pixels = covered(sweep.window, &x[0], at)
                .map(|(_, [row, column])| get(&x[0], [at[0], row, column, at[3]]));
            match pooled {
                Pooled::Max => pixels.fold(f64::NEG_INFINITY, |max, x| {
                    if x > max || x.is_nan() { x } else { max }
                }),
                Pooled::Mean => {
                    pixels.sum::<f64>() / sweep.window.size.iter().product::<usize>() as f64
                }
            }
        }),
        _ => return None,
    })
}

fn get<const N: usize>(array: &Array, index: [usize; N]) -> f64 {
    array.at(|axis| index[axis])
}

fn batched_matmul(x: &[Array], at: &[usize]) -> f64 {
    let (last, mut left, mut right) = (at.len() - 1, at.to_vec(), at.to_vec());
    let terms = (0..x[0].shape[x[0].shape.len() - 1]).map(|inner| {
        (left[last], right[last - 1]) = (inner, inner);
        x[0].broadcast_at(&left) * x[1].broadcast_at(&right)
    });
    terms.sum()
}

/// The logarithm of the sum of the exponentials.
fn soft_maximum(scores: &[f64]) -> f64 {
    let max = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    max + scores
        .iter()
        .map(|score| (score - max).exp())
        .sum::<f64>()
        .ln()
}

fn attention(heads: Heads, x: &[Array], shape: &[usize]) -> Vec<f64> {
    let (width, mixed) = (x[0].shape[2] / heads.count, shape[2] / heads.count);
    // Each visible key, with its weight for the current query and head.
    let mut weights: Vec<(usize, f64)> = Vec::new();
    tabulate(shape, |at| {
        let (example, query, head) = (at[0], at[1], at[2] / mixed);
        if at[2] % mixed == 0 {
            let is_allowed = |key: usize| match x.get(3) {
                Some(positions) if heads.packed => (key.min(query) + 1..=key.max(query))
                    .all(|between| get(positions, [example, between]) != 0.0),
                Some(present) => get(present, [example, key]) != 0.0,
                None => true,
            };
            let keys = (0..x[1].shape[1])
                .filter(|key| (!heads.causal || *key <= query) && is_allowed(*key));
            let score = |key| {
                let term = |column| {
                    get(&x[0], [example, query, column]) * get(&x[1], [example, key, column])
                };
                (head * width..(head + 1) * width).map(term).sum::<f64>()
                    / (width.max(1) as f64).sqrt()
            };
            let scores: Vec<_> = keys.clone().map(score).collect();
            let total = soft_maximum(&scores);
            weights = keys
                .zip(scores.iter().map(|score| (score - total).exp()))
                .collect();
        }
        weights
            .iter()
            .map(|(key, weight)| weight * get(&x[2], [example, *key, at[2]]))
            .sum()
    })
}

fn projected_loss(x: &[Array], row: usize) -> f64 {
    let chosen = get(&x[2], [row]);
    if chosen == IGNORED as f64 {
        return 0.0;
    }
    let logit = |class| {
        (0..x[0].shape[1])
            .map(|column| get(&x[0], [row, column]) * get(&x[1], [class, column]))
            .sum()
    };
    let logits: Vec<f64> = (0..x[1].shape[0]).map(logit).collect();
    soft_maximum(&logits) - logits[chosen as usize]
}

/// Each element of the window for this result that is not on padding, with the pixel under it.
fn covered(
    window: Window,
    images: &Array,
    at: &[usize],
) -> impl Iterator<Item = ([usize; 2], [usize; 2])> {
    let along = move |axis: usize| {
        let first = (at[1 + axis] * window.stride[axis]) as isize - window.padding[axis] as isize;
        (0..window.size[axis])
            .zip(first..)
            .filter(move |(_, pixel)| (0..images.shape[1 + axis] as isize).contains(pixel))
    };
    along(0).flat_map(move |(down, row)| {
        along(1).map(move |(across, column)| ([down, across], [row as usize, column as usize]))
    })
}
