//! One run of the optimizer over a chosen set of rows.

use fastrand::Rng;

use super::batch::Batch;
use super::head::BatchLabels;
use super::model::{Design, copy_out};
use super::network::{BIAS, Network, Role};
use super::{Dataset, Progress, Recipe, Result, Scorer};
use crate::data::{Examples, Kind, Layout};
use crate::formats::Archive;
use crate::optim::Adagrad;
use crate::{Graph, MemoryPlan, Tensor, Trainer, TrainerBuilder, Variable};

/// What every run on one table shares.
pub(super) struct Setup {
    pub design: Design,
    pub dataset: Dataset,
    pub recipe: Recipe,
    pub batch: Batch,
}

pub(super) struct Learner<'a> {
    setup: &'a Setup,
    trainer: Trainer,
    pub scorer: Scorer,
    batch: Batch,
    rows: Vec<usize>,
    rng: Rng,
}

impl Setup {
    pub fn plan(&self) -> Result<MemoryPlan> {
        Ok(self.builder(&Graph::new(), &[])?.0.plan()?)
    }

    /// A model that has learned nothing yet, and will learn from `rows`.
    pub fn learner(&self, rows: Vec<usize>) -> Result<Learner<'_>> {
        let (g, head) = (Graph::new(), self.design.head);
        let (builder, scores) = self.builder(&g, &rows)?;
        let trainer = builder.build()?;
        let prior = Tensor::new([1, head.scores()], &head.prior(&self.dataset.labels))?;
        trainer.weights().set(BIAS, &prior)?;
        let predictor = trainer.predictor([head.output(scores)])?;
        Ok(Learner {
            setup: self,
            trainer,
            scorer: Scorer::new(predictor, self.batch.clone(), head),
            batch: self.batch.clone(),
            rows,
            rng: Rng::with_seed(self.recipe.seed),
        })
    }

    fn builder<'g>(
        &self,
        g: &'g Graph,
        rows: &[usize],
    ) -> Result<(TrainerBuilder<'g>, Variable<'g>)> {
        let network = self.design.network(g, &self.batch);
        let loss = self.penalised(self.design.head.loss(network.scores), &network, rows)?;
        let mut builder = Trainer::builder(loss, optimizer(Role::Dense))
            .seed(self.recipe.seed)
            .threads(self.recipe.threads);
        for &(role, parameter) in &network.parameters {
            builder = builder.optimizer_for([parameter], optimizer(role));
        }
        Ok((builder, network.scores))
    }

    /// Adds an L2 penalty on each use of a field's row, divided by the row's uses in an epoch.
    fn penalised<'g>(
        &self,
        mut loss: Variable<'g>,
        network: &Network<'g>,
        rows: &[usize],
    ) -> Result<Variable<'g>> {
        let Some(ids) = network.ids else {
            return Ok(loss);
        };
        let (g, layout) = (loss.graph(), self.design.encoder.layout());
        let shares = g
            .constant(shares(&layout, &self.dataset.examples, rows)?)
            .lookup(ids);
        for &(role, values) in &network.lookups {
            let strengths = Tensor::from_fn([layout.fields.len(), 1], |field| {
                penalty(role, layout.fields[field].kind)
            })?;
            loss = loss + (values.square() * (shares * g.constant(strengths))).sum();
        }
        Ok(loss)
    }
}

impl Learner<'_> {
    /// One pass over the rows, in a new order.
    pub fn epoch(&mut self, observe: &mut impl FnMut(Progress)) -> Result<()> {
        let Setup {
            design, dataset, ..
        } = self.setup;
        self.rng.shuffle(&mut self.rows);
        let (mut rest, mut labels) = (&self.rows[..], BatchLabels::default());
        while !rest.is_empty() {
            let taken = self.batch.fill(&dataset.examples, &mut rest);
            let mut feeds = self.batch.feeds();
            feeds.push(design.head.feed(&dataset.labels, taken, &mut labels));
            self.trainer.step(&feeds)?;
            observe(Progress::Rows {
                done: self.rows.len() - rest.len(),
                of: self.rows.len(),
            });
        }
        Ok(())
    }

    pub fn weights(&self) -> Result<Archive> {
        copy_out(self.trainer.weights())
    }
}

/// A large first sum keeps a rare id's first steps small. N-grams are weak, and need none.
fn optimizer(role: Role) -> Adagrad {
    let (learning_rate, initial_sum) = match role {
        Role::FieldWeights => (0.2, 4.0),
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

/// Bins of a number, and vectors of ids, are many and each rests on few rows.
fn penalty(role: Role, kind: Kind) -> f32 {
    match (role, kind) {
        (Role::FieldWeights, Kind::Number) => 20.0,
        (Role::FieldWeights, _) => 1.0,
        (_, Kind::Ids | Kind::Number) => 50.0,
        _ => 5.0,
    }
}

/// For each id, one over the number of `rows` that have it.
fn shares(layout: &Layout, examples: &Examples, rows: &[usize]) -> Result<Tensor> {
    let (mut counts, width) = (vec![0usize; layout.rows()], layout.fields.len());
    for row in rows {
        for &id in &examples.ids[row * width..][..width] {
            counts[id as usize] += 1;
        }
    }
    Ok(Tensor::from_fn([counts.len(), 1], |id| {
        (counts[id].max(1) as f32).recip()
    })?)
}
