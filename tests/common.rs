//! What several test modules share.

use proptest::test_runner::{Config, RngSeed};
use scull::{Bags, DType, Feed, Graph, Init, Tensor, Trainer, Variable, feed, nn};

/// Seeded, so that a failure repeats.
pub fn cases(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The variable that names a GPU for tests to run on.
pub const PLACE: &str = "SCULL_TEST_PLACE";

pub fn place() -> scull::Place {
    std::env::var(PLACE).map_or(scull::Place::Cpu, |name| name.parse().unwrap())
}

/// Irregular values between -1 and 1.
pub fn wave(count: usize, phase: usize) -> Vec<f32> {
    (0..count)
        .map(|i| ((i * i % 1009 + phase * 31) as f32 * 0.731).sin())
        .collect()
}

/// Irregular ids below `height`, with repeats.
pub fn ids(count: usize, height: usize, phase: usize) -> Vec<i64> {
    wave(count, phase)
        .iter()
        .map(|x| (x.abs().powi(3) * (height - 1) as f32) as i64)
        .collect()
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (a - e).abs() <= tolerance * (1.0 + e.abs()),
            "element {index}: {a} is not {e}"
        );
    }
}

pub fn doubles(tensor: &Tensor) -> Vec<f64> {
    tensor.cast(DType::F64).unwrap().to_vec().unwrap()
}

pub fn all_weights(trainer: &Trainer) -> Vec<Tensor> {
    let weights = trainer.weights();
    weights
        .names()
        .iter()
        .map(|name| weights.get(name).unwrap())
        .collect()
}

/// A model that uses every kind of kernel, large enough to have many tiles. Gives logits and loss.
pub fn mixed_model(g: &Graph) -> (Variable<'_>, Variable<'_>) {
    let (batch, words) = (g.symbol("batch", 700), g.symbol("words", 2100));
    let table = g.parameter("table", [5000, 12], Init::Normal(0.1));
    let fields = table
        .lookup(g.input("fields", DType::I64, (batch, 5)))
        .reshape((batch, 60));
    let offsets = g.input("offsets", DType::I64, [batch]);
    let text = table.bag_mean(Bags::ragged(g.input("words", DType::I64, [words]), offsets));
    let numbers = g.input("numbers", DType::F32, (batch, 9));
    let hidden =
        nn::Linear::new(g, "hidden", 81, 70).forward(Variable::concat(&[fields, text, numbers], 1));
    let logits = nn::mlp(nn::dropout(hidden.tanh(), 0.2), "top", &[33, 4]);
    (
        logits,
        nn::softmax_loss(logits, g.input("class", DType::I64, [batch])).mean(),
    )
}

pub struct MixedBatch {
    pub fields: Vec<i64>,
    pub words: Vec<i64>,
    pub offsets: Vec<i64>,
    pub numbers: Vec<f32>,
    pub class: Vec<i64>,
}

impl MixedBatch {
    pub fn new(rows: usize, phase: usize) -> Self {
        Self {
            fields: ids(rows * 5, 5000, phase),
            words: ids(rows * 3, 5000, phase + 1),
            offsets: (0..rows as i64).map(|row| row * 3).collect(),
            numbers: wave(rows * 9, phase),
            class: ids(rows, 5, phase).iter().map(|class| class % 4).collect(),
        }
    }

    pub fn feeds(&self) -> [Feed<'_>; 5] {
        [
            feed("fields", &self.fields),
            feed("words", &self.words),
            feed("offsets", &self.offsets),
            feed("numbers", &self.numbers),
            feed("class", &self.class),
        ]
    }
}

/// The weights after a few steps of the mixed model, on batches of several sizes.
pub fn train_mixed(settings: scull::Settings) -> Vec<Tensor> {
    let g = Graph::new();
    let mut trainer = Trainer::builder(mixed_model(&g).1, scull::optim::Adam::new(0.01))
        .optimizer_for(g.find("table"), scull::optim::Adagrad::new(0.1))
        .settings(settings)
        .build()
        .unwrap();
    for (step, rows) in [700, 1, 333, 0, 700].into_iter().enumerate() {
        trainer.step(&MixedBatch::new(rows, step).feeds()).unwrap();
    }
    all_weights(&trainer)
}
