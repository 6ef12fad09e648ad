//! The loss, the optimizers, and one step of them.

use super::batch::Batch;
use super::dataset::Dataset;
use super::network::{BIAS, Network, Role};
use super::{Result, Training};
use crate::data::{Field, Kind};
use crate::optim::Adagrad;
use crate::{DType, Graph, Tensor, Trainer, TrainerBuilder, Variable, feed};

/// A finished model has no optimizer state, so full first steps would undo what it knows.
const RATE_FROM_A_MODEL: f64 = 0.5;
/// A category with more values than this has few rows for each.
const MANY_VALUES: usize = 256;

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
        let mut trainer = builder(training, &Graph::new(), rows)?.build()?;
        match &training.start {
            Some(start) => {
                start.load(trainer.weights(), &training.design.encoder.layout())?;
                trainer.set_rate_factor(RATE_FROM_A_MODEL);
            }
            None => {
                let prior = Tensor::new([1, training.prior.len()], &training.prior)?;
                trainer.weights().set(BIAS, &prior)?;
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
        let mut feeds = self.batch.feeds();
        feeds.extend([feed("labels", &self.labels), feed("weights", &self.weights)]);
        self.trainer.step(&feeds)?;
        let loss = self.trainer.outputs().values::<f32>(0)?[0];
        Ok([loss, self.weights.iter().sum()].map(f64::from))
    }
}

pub(super) fn builder<'g>(
    training: &Training,
    g: &'g Graph,
    rows: &[usize],
) -> Result<TrainerBuilder<'g>> {
    let network = training.design.network(g, &training.batch);
    let [labels, weights] =
        ["labels", "weights"].map(|name| g.input(name, DType::F32, [network.scores.dim(0)]));
    let loss = (training.design.head.losses(network.scores, labels) * weights).sum();
    let mut builder = Trainer::builder(
        penalised(loss, training, &network, rows)?,
        optimizer(Role::Dense),
    )
    .fetch([loss])
    .settings(training.settings());
    for &(role, parameter) in &network.parameters {
        builder = builder.optimizer_for([parameter], optimizer(role));
    }
    Ok(builder)
}

/// Adds an L2 penalty on each use of a field's row, divided by the row's uses in an epoch. A large
/// input needs none, and in a finished model it would shrink what earlier rows have taught.
fn penalised<'g>(
    mut loss: Variable<'g>,
    training: &Training,
    network: &Network<'g>,
    rows: &[usize],
) -> Result<Variable<'g>> {
    let (Some(ids), Some(whole), None) = (network.ids, &training.supply.whole, &training.start)
    else {
        return Ok(loss);
    };
    let (g, layout) = (loss.graph(), training.design.encoder.layout());
    let (mut counts, width) = (vec![0usize; layout.rows()], layout.fields.len());
    for row in rows {
        for &id in &whole.examples.ids[row * width..][..width] {
            counts[id as usize] += 1;
        }
    }
    for &(role, values) in &network.lookups {
        let strengths = layout
            .fields
            .iter()
            .flat_map(|field| field.rows.clone().map(move |_| penalty(role, field)));
        let shares: Vec<_> = strengths
            .zip(&counts)
            .map(|(strength, &count)| strength / count.max(1) as f32)
            .collect();
        let shares = g
            .constant(Tensor::new([shares.len(), 1], &shares)?)
            .lookup(ids);
        loss = loss + (values.square() * shares).sum();
    }
    Ok(loss)
}

/// A large first sum keeps a rare id's first steps small. N-grams are weak, and need none.
fn optimizer(role: Role) -> Adagrad {
    let (learning_rate, initial_sum) = match role {
        Role::FieldWeights | Role::Keyed => (0.2, 4.0),
        Role::FieldVectors => (0.1, 0.04),
        Role::TextWeights => (0.5, 0.001),
        Role::TextVectors => (0.1, 0.001),
        Role::Dense => (0.05, 0.1),
    };
    Adagrad {
        initial_sum,
        ..Adagrad::new(learning_rate)
    }
}

/// The bins of a number, and the vectors of ids, are many and each rests on few rows.
fn penalty(role: Role, field: &Field) -> f32 {
    match (role, field.kind) {
        (Role::FieldWeights, Kind::Number) => 20.0,
        (Role::FieldWeights, _) => 1.0,
        (_, kind) if kind == Kind::Number || field.rows.len() > MANY_VALUES => 50.0,
        _ => 5.0,
    }
}
