//! The loss, the optimizers, and one step of them.

use super::batch::Batch;
use super::dataset::Dataset;
use super::network::{BIAS, Role};
use super::penalty::{self, Penalised};
use super::{Result, Training};
use crate::data::Task;
use crate::optim::Adagrad;
use crate::{DType, Graph, Parallel, Tensor, Trainer, TrainerBuilder, feed};

/// A finished model has no optimizer state, so full first steps would undo what it knows.
const RATE_FROM_A_MODEL: f64 = 0.5;

pub(super) struct Learner<'a> {
    training: &'a Training,
    pub trainer: Trainer,
    batch: Batch,
    labels: Vec<f32>,
    weights: Vec<f32>,
}

impl<'a> Learner<'a> {
    /// A model at its start. If the input is one window, it will learn from these `rows` of it.
    pub fn new(training: &'a Training, rows: &[usize]) -> Result<Self> {
        let mut trainer = builder(training, &Graph::new())
            .settings(training.budgeted_settings()?)
            .build()?;
        let layout = training.design.encoder.layout();
        match &training.start {
            Some(start) => {
                start.load(trainer.weights(), &layout)?;
                trainer.set_rate_factor(RATE_FROM_A_MODEL);
            }
            None => {
                let prior = Tensor::new([1, training.prior.len()], &training.prior)?;
                trainer.weights().set(BIAS, &prior)?;
                // A large input needs no penalty. In a finished model, it would shrink what
                // earlier rows have taught.
                if let Some(whole) = &training.supply.whole {
                    penalty::set(
                        trainer.weights(),
                        &layout,
                        &whole.examples,
                        rows,
                        training.batch.max_rows,
                    )?;
                }
            }
        }
        Ok(Self {
            training,
            trainer,
            batch: training.batch.clone(),
            labels: Vec::new(),
            weights: Vec::new(),
        })
    }

    /// Learns from one batch at the front of `rows`. Returns its summed loss and weight.
    pub fn step(&mut self, dataset: &Dataset, rows: &mut &[usize]) -> Result<[f64; 2]> {
        let (answers, head) = (&dataset.answers, self.training.design.head);
        let taken = self.batch.fill(&dataset.examples, rows);
        self.labels.clear();
        self.labels.extend(
            taken
                .iter()
                .map(|&row| head.standardise(answers.labels[row])),
        );
        self.weights.clear();
        self.weights.extend(
            taken
                .iter()
                .map(|&row| (answers.weight(row) / self.training.mean_weight) as f32),
        );
        let mut feeds = self.batch.feeds(&dataset.examples);
        feeds.extend([feed("labels", &self.labels), feed("weights", &self.weights)]);
        Ok([
            self.trainer.step(&feeds)?,
            self.weights.iter().sum::<f32>().into(),
        ])
    }
}

pub(super) fn builder<'g>(training: &Training, g: &'g Graph) -> TrainerBuilder<'g> {
    let network = training.design.network(g, &training.batch);
    let [labels, weights] =
        ["labels", "weights"].map(|name| g.input(name, DType::F32, [network.scores.dim(0)]));
    let loss = (training.design.head.losses(network.scores, labels) * weights).sum();
    let parallel =
        Parallel::new(labels.dim(0), training.recipe.shards).across(training.ranks.clone());
    let optimizer = |role| optimizer(role, training.design.head.task);
    let mut builder = Trainer::builder(loss, optimizer(Role::Dense)).parallel(parallel);
    for &(role, parameter) in &network.parameters {
        builder = match role {
            Role::FieldWeights | Role::FieldVectors => {
                builder.optimizer_for([parameter], Penalised(optimizer(role)))
            }
            _ => builder.optimizer_for([parameter], optimizer(role)),
        };
    }
    builder
}

/// A large first sum keeps a rare id's first steps small. N-grams are weak, and need none for a class.
fn optimizer(role: Role, task: Task) -> Adagrad {
    let (learning_rate, initial_sum) = match role {
        Role::FieldWeights | Role::Keyed => (0.2, 4.0),
        Role::FieldVectors => (0.1, 0.04),
        // A text moves many rows at once, and a squared loss punishes overshooting.
        Role::TextWeights if task == Task::Regression => (0.1, 0.25),
        Role::TextVectors if task == Task::Regression => (0.05, 0.04),
        Role::TextWeights => (0.5, 0.001),
        Role::TextVectors => (0.1, 0.001),
        Role::Dense => (0.05, 0.1),
    };
    Adagrad {
        initial_sum,
        ..Adagrad::new(learning_rate)
    }
}
