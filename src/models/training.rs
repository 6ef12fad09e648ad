//! Deciding how long to train, and on which rows.

use std::fmt;

use fastrand::Rng;

use super::batch::Batch;
use super::head::Head;
use super::learner::{Learner, Setup};
use super::metrics::Tally;
use super::model::Design;
use super::network::Architecture;
use super::{Dataset, Error, Family, Metrics, Model, Result};
use crate::data::{Encoder, Schema, Table};
use crate::formats::Archive;
use crate::{MemoryPlan, Settings};

const MAX_EPOCHS: usize = 30;
/// The search ends after this many epochs that fail to lower the best loss by `MIN_GAIN` of it.
const PATIENCE: usize = 3;
const MIN_GAIN: f64 = 0.001;

/// The choices that a user can make about training.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// The kind of model.
    pub family: Family,
    /// Passes over all rows, with none held out. With validation rows, the most passes.
    pub epochs: Option<usize>,
    /// Rows in a step. By default a 32nd of the table, up to 512.
    pub batch: Option<usize>,
    /// Sets the first weights, the held-out rows and the order of rows.
    pub seed: u64,
    /// Changes the time that training takes, and nothing else.
    pub threads: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        let Settings { seed, threads, .. } = Settings::default();
        Self {
            family: Family::default(),
            epochs: None,
            batch: None,
            seed,
            threads,
        }
    }
}

/// What training has just done.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Progress {
    /// The current pass has been through `done` of its `of` rows.
    Rows { done: usize, of: usize },
    /// Epoch number `epoch` has ended, and gives these `metrics` on rows that it did not train on.
    Measured { epoch: usize, metrics: Metrics },
    /// Epoch number `epoch` of `of` over all rows has ended.
    Fitted { epoch: usize, of: usize },
}

/// The result of training.
pub struct Trained {
    /// The model.
    pub model: Model,
    /// How many epochs it had.
    pub epochs: usize,
    /// The measures on the held-out or validation rows after that many epochs.
    pub held_out: Option<Metrics>,
}

/// The bytes that training holds at once.
pub struct Memory {
    /// The encoded rows and their order.
    pub rows: usize,
    /// The runtime's plan for a step.
    pub step: MemoryPlan,
}

impl Memory {
    /// Everything, with one plain copy of the weights, which becomes the model.
    pub fn total(&self) -> usize {
        self.rows + self.step.total() + self.step.weights
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = self.step.weights;
        let [total, rows, model, rest] = [
            self.total(),
            self.rows,
            model,
            self.total() - self.rows - model,
        ]
        .map(|bytes| bytes as f64 / f64::from(1 << 20));
        write!(
            f,
            "{total:.1} MiB: {rows:.1} for the rows, {model:.1} for the model, {rest:.1} to train it"
        )
    }
}

/// A table made ready for training. It keeps the encoded rows, so the table can be dropped.
pub struct Training {
    setup: Setup,
    validation: Option<Dataset>,
}

impl Training {
    /// Fits an encoder to `table` and encodes it. No weights are allocated yet.
    pub fn new(table: &Table, schema: &Schema, recipe: Recipe) -> Result<Self> {
        let (target, encoder) = (schema.target.clone(), Encoder::fit(table, schema)?);
        let dataset = Dataset::encode(table, &encoder, &target)?;
        let layout = encoder.layout();
        let rows = recipe.batch.unwrap_or((table.rows() / 32).min(512));
        let batch = Batch::new(
            &layout,
            rows.clamp(1, table.rows()),
            Some(&dataset.examples),
        );
        let design = Design {
            head: Head::fit(&target, &dataset.labels),
            architecture: Architecture::new(recipe.family, &layout),
            target,
            encoder,
        };
        let setup = Setup {
            design,
            dataset,
            recipe,
            batch,
        };
        Ok(Self {
            setup,
            validation: None,
        })
    }

    /// As [`Model::columns`], for the model to come.
    pub fn columns(&self) -> Vec<&str> {
        self.setup.design.columns()
    }

    /// As [`Model::dataset`], for the model to come.
    pub fn dataset(&self, table: &Table) -> Result<Dataset> {
        self.setup.design.dataset(table)
    }

    /// Stops on the loss of `dataset`, instead of holding rows out.
    pub fn validate_on(&mut self, dataset: Dataset) -> Result<()> {
        if dataset.unseen_labels() == dataset.examples.rows {
            return Err(Error::NoKnownLabel);
        }
        self.validation = Some(dataset);
        Ok(())
    }

    /// The memory that [`Training::run`] will use.
    pub fn memory(&self) -> Result<Memory> {
        let datasets = self.validation.iter().chain([&self.setup.dataset]);
        Ok(Memory {
            rows: datasets
                .map(|d| d.bytes() + d.examples.rows * size_of::<usize>())
                .sum(),
            step: self.setup.plan()?,
        })
    }

    /// Trains, and tells `observe` how it is going.
    pub fn run(self, mut observe: impl FnMut(Progress)) -> Result<Trained> {
        let (setup, observe) = (&self.setup, &mut observe);
        let (weights, epochs, held_out) = match (&self.validation, setup.recipe.epochs) {
            (Some(validation), _) => {
                let mut weights = Archive::default();
                let fold = (
                    setup.learner(setup.dataset.all_rows())?,
                    validation.all_rows(),
                );
                let (epochs, metrics) = self.search(fold, validation, observe, |best| {
                    weights.tensors.clear();
                    weights = best.weights()?;
                    Ok(())
                })?;
                (weights, epochs, Some(metrics))
            }
            (None, Some(epochs)) => (self.fit(epochs, observe)?, epochs, None),
            (None, None) => {
                let (epochs, metrics) =
                    self.search(self.hold_out()?, &setup.dataset, observe, |_| Ok(()))?;
                (self.fit(epochs, observe)?, epochs, Some(metrics))
            }
        };
        Ok(Trained {
            model: Model::new(self.setup.design, &weights)?,
            epochs,
            held_out,
        })
    }

    /// A learner that leaves out a random tenth of the rows, and those rows.
    fn hold_out(&self) -> Result<(Learner<'_>, Vec<usize>)> {
        let mut rows = self.setup.dataset.all_rows();
        Rng::with_seed(self.setup.recipe.seed).shuffle(&mut rows);
        let kept = rows.split_off(rows.len().div_ceil(10));
        Ok((self.setup.learner(kept)?, rows))
    }

    /// Trains until the loss on `rows` of `judge` stops falling. Gives the best epoch.
    fn search(
        &self,
        (mut learner, rows): (Learner, Vec<usize>),
        judge: &Dataset,
        observe: &mut impl FnMut(Progress),
        mut on_best: impl FnMut(&Learner) -> Result<()>,
    ) -> Result<(usize, Metrics)> {
        let (mut best, mut lowest) = ((0, Metrics::default()), f64::INFINITY);
        for epoch in 1..=self.setup.recipe.epochs.unwrap_or(MAX_EPOCHS).max(1) {
            let mut tally = Tally::new(&judge.labels, self.setup.design.head.task);
            learner.epoch(observe)?;
            learner.scorer.tally(judge, &rows, &mut tally)?;
            let metrics = tally.finish();
            observe(Progress::Measured { epoch, metrics });
            let loss = metrics.loss().map_or(f64::INFINITY, |(_, loss)| loss);
            if epoch == 1 || loss < lowest * (1.0 - MIN_GAIN) {
                (best, lowest) = ((epoch, metrics), loss);
                on_best(&learner)?;
            } else if epoch - best.0 >= PATIENCE {
                break;
            }
        }
        Ok(best)
    }

    fn fit(&self, epochs: usize, observe: &mut impl FnMut(Progress)) -> Result<Archive> {
        let mut learner = self.setup.learner(self.setup.dataset.all_rows())?;
        for epoch in 1..=epochs {
            learner.epoch(observe)?;
            observe(Progress::Fitted { epoch, of: epochs });
        }
        learner.weights()
    }
}
