//! Random models, for tests that compare two ways of running one.

use proptest::prelude::*;
use scull::optim::{Adagrad, Adam, Decay, Optimizer};
use scull::{Bags, DType, Graph, Init, Keyed, Tensor, Trainer, TrainerBuilder, Variable, feed, nn};

use crate::common::{all_weights, ids, wave};

/// Each layer has a kind, and says how far back its two inputs are.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub batch: usize,
    width: usize,
    layers: Vec<(u8, usize, usize)>,
    clipped: bool,
}

pub fn recipes(batch: std::ops::Range<usize>, layers: usize) -> impl Strategy<Value = Recipe> {
    let layers = prop::collection::vec((0..18u8, 0..2usize, 0..6usize), 1..layers);
    (batch, 1..70usize, layers, prop::bool::weighted(0.2)).prop_map(
        |(batch, width, layers, clipped)| Recipe {
            batch,
            width,
            layers,
            clipped,
        },
    )
}

impl Recipe {
    pub fn builder<'g>(&self, g: &'g Graph) -> TrainerBuilder<'g> {
        let (batch, width) = (g.symbol("batch", self.batch), self.width);
        let x = g.input("x", DType::F32, (batch, width)).cast(g.dtype());
        let (fixed, words) = (
            g.input("ids", DType::I64, (batch, 2)),
            g.symbol("words", 3 * self.batch),
        );
        let ragged = Bags::ragged(
            g.input("words", DType::I64, [words]),
            g.input("offsets", DType::I64, [batch]),
        );
        let table = g.parameter("table", [50, width], Init::Normal(0.5));
        let shared = nn::Linear::new(g, "shared", width, width);
        let mut values = vec![x, shared.forward(x) + table.bag_sum(Bags::fixed(fixed))];
        let mut is_read = vec![true, false];
        for (index, &(kind, near, far)) in self.layers.iter().enumerate() {
            let name = &format!("layer{index}");
            let [a, b] = [near, far].map(|back| values.len().saturating_sub(back + 1));
            is_read[a] = true;
            is_read[b] |= matches!(kind, 3..=6);
            let (a, b) = (values[a], values[b]);
            values.push(match kind {
                0 | 1 => nn::mlp(a, name, &[2 * width, width]).tanh(),
                2 => shared.forward(a).relu(),
                3 => a + b,
                4 => a.sigmoid() * b,
                5 => nn::mlp(Variable::concat(&[a, b], 1), name, &[width]),
                6 => Variable::concat(&[a, b], 1)
                    .slice(1, width / 2..width / 2 + width)
                    .tanh(),
                7 => nn::dropout(a, 0.3),
                8 => nn::softmax(a),
                9 => a / (a.square().mean_axis(1).unsqueeze(1) + 1.0).sqrt(),
                10 => a * table.bag_mean(ragged),
                11 => {
                    a + g
                        .keyed_table(name, Keyed::new(40, width, Init::Normal(0.5)))
                        .bag_sum(Bags::fixed(fixed))
                }
                12 => {
                    let (mean, average) = (a.mean_axis(0), g.state(name, [width], Init::Zeros));
                    average.assign(average * 0.5 + mean);
                    a - mean + average
                }
                13 => nn::softmax(a.matmul(a.transpose(0, 1)) * 0.1).matmul(a),
                14 => a - a.max_axis(0) * 0.1,
                15 => a + table.square().mean_axis(0),
                16 => nn::layer_norm(a, shared.bias, shared.bias, 0.1),
                _ => {
                    a.transpose(0, 1).tanh().transpose(0, 1)
                        * g.parameter(name, [width], Init::Normal(1.0))
                }
            });
            is_read.push(false);
        }
        let ends = values
            .iter()
            .zip(is_read)
            .filter(|(_, is_read)| !is_read)
            .map(|(value, _)| *value);
        let logits = nn::mlp(ends.reduce(|sum, end| sum + end).unwrap(), "head", &[3]);
        let (losses, weights) = (
            nn::softmax_loss(logits, g.input("class", DType::I64, [batch])),
            x.square().sum_axis(1),
        );
        let loss = (losses * weights).sum() / (weights.sum() + 1.0);
        let builder = Trainer::builder(
            loss,
            Adam {
                epsilon: 1e-3,
                ..Adam::new(0.01)
            },
        )
        .fetch([logits]);
        let adagrad = Adagrad {
            initial_sum: 0.1,
            ..Adagrad::new(0.1)
        };
        let builder = builder.optimizer_for([table], adagrad.with_decay(Decay::Decoupled(0.1)));
        if self.clipped {
            builder.clip_norm(0.1)
        } else {
            builder
        }
    }

    /// Each step's loss and logits, and then the weights.
    pub fn train(&self, mut trainer: Trainer) -> Vec<Tensor> {
        let mut results = Vec::new();
        for (step, rows) in [self.batch, self.batch.min(2), 0, self.batch * 2 / 3]
            .into_iter()
            .enumerate()
        {
            let (x, fixed, class) = (
                wave(rows * self.width, step),
                ids(rows * 2, 50, step),
                ids(rows, 4, step),
            );
            let (words, class) = (
                ids(rows * 3, 50, step + 1),
                Vec::from_iter(class.iter().map(|class| class % 3)),
            );
            let offsets = Vec::from_iter((0..rows as i64).map(|row| row * row * 3 / rows as i64));
            let feeds = [
                feed("x", &x),
                feed("ids", &fixed),
                feed("words", &words),
                feed("offsets", &offsets),
                feed("class", &class),
            ];
            results.push(Tensor::new([], &[trainer.step(&feeds).unwrap()]).unwrap());
            results.push(trainer.outputs().tensor(0).unwrap());
        }
        [results, all_weights(&trainer)].concat()
    }
}

pub fn batch_of(g: &Graph) -> scull::Dim {
    g.find("x").unwrap().dim(0)
}
