//! Making an input ready to train on.

use super::batch::Batch;
use super::dataset::{Answers, Dataset};
use super::head::Head;
use super::model::Design;
use super::network::Architecture;
use super::start::Start;
use super::supply::Supply;
use super::{Checkpoints, Error, Family, Model, Result};
use crate::data::{Corpus, Encoder, Schema, Windows};
use crate::tensor::keys::KeyIndex;
use crate::{Ranks, Settings};

/// By default, the keyed table with its index and optimizer state takes at most this.
const MAX_KEYED_BYTES: usize = 512 << 20;
/// With less of a batch than this each, threads lose more in passing rows around than they gain.
const BYTES_FOR_A_THREAD: usize = 1 << 17;

/// The choices that a user can make about training.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// The kind of model.
    pub family: Family,
    /// Passes over all rows, with none held out. With validation rows, the most passes.
    pub epochs: Option<usize>,
    /// Rows in a step. By default a 32nd of the rows up to 512, and up to 2,048 for millions.
    pub batch: Option<usize>,
    /// How many values of keyed columns can have a row. By default it is estimated from the sample.
    pub keys: Option<usize>,
    /// Sets the first weights, the held-out rows and the order of rows.
    pub seed: u64,
    /// The pieces that a batch is cut into, for ranks to share. It changes how sums round.
    pub shards: usize,
    /// Changes the time that training takes, and nothing else.
    pub threads: usize,
    /// A bound on the process's resident memory, in bytes. It too can change only the time.
    pub memory: Option<usize>,
    /// Where the steps run.
    pub place: crate::Place,
}

impl Default for Recipe {
    fn default() -> Self {
        let Settings {
            seed,
            threads,
            place,
            ..
        } = Settings::default();
        Self {
            family: Family::default(),
            epochs: None,
            batch: None,
            keys: None,
            seed,
            shards: 1,
            threads,
            memory: None,
            place,
        }
    }
}

/// An input made ready for [`Training::run`]. No weights are allocated until then.
pub struct Training {
    pub(super) design: Design,
    pub(super) supply: Supply,
    pub(super) recipe: Recipe,
    pub(super) batch: Batch,
    pub(super) prior: Vec<f32>,
    pub(super) mean_weight: f64,
    pub(super) start: Option<Start>,
    pub(super) validation: Option<Windows>,
    pub(super) checkpoints: Option<Checkpoints>,
    pub(super) ranks: Option<Ranks>,
    /// What the sample took while it was examined, and what each of its rows takes when encoded.
    pub(super) sample_bytes: usize,
    pub(super) row_bytes: usize,
}

impl Training {
    /// Fits an encoder to the sample of `corpus`.
    pub fn new(corpus: Corpus, schema: &Schema, recipe: Recipe) -> Result<Self> {
        let (target, encoder) = (
            schema.target.clone(),
            Encoder::fit(corpus.sample(), schema)?,
        );
        let design = Design {
            head: Head::fit(&target, &Answers::of(&target, corpus.sample())?),
            architecture: Architecture::new(recipe.family, &encoder.layout()),
            target,
            encoder,
            keys: 0,
        };
        Self::prepare(corpus, design, None, recipe)
    }

    /// Goes on from a finished model, which gains the new values and classes of `corpus`. It keeps
    /// its family, whatever the recipe's.
    pub fn from_model(corpus: Corpus, model: &Model, recipe: Recipe) -> Result<Self> {
        let (old, target) = (&model.design, corpus.extend(model.target())?);
        let design = Design {
            head: Head::new(&target, [old.head.mean, old.head.deviation]),
            target,
            encoder: old.encoder.extended(corpus.sample())?,
            ..old.clone()
        };
        Self::prepare(corpus, design, Some(Start::new(model)?), recipe)
    }

    fn prepare(
        corpus: Corpus,
        mut design: Design,
        start: Option<Start>,
        recipe: Recipe,
    ) -> Result<Self> {
        let (sample, windows) = corpus.into_parts();
        let dataset = Dataset::encode(&design, [Ok(&sample)], sample.rows())?;
        let key_bytes =
            KeyIndex::BYTES_PER_KEY + 8 * (design.architecture.width() + design.head.scores());
        let new_keys = (design.encoder.expected_keys(&sample)? * 3 / 2 + 1024)
            .min(MAX_KEYED_BYTES / key_bytes);
        design.keys = recipe
            .keys
            .unwrap_or(start.as_ref().map_or(0, Start::keys) + new_keys);

        let rows = sample.rows() * windows.count();
        let batch = recipe
            .batch
            .unwrap_or((rows / 32).min(512).max((rows / 1024).min(2048)));
        let total_weight: f64 = dataset.answers.rows().map(|(_, weight)| weight).sum();
        let mean_weight = (total_weight / sample.rows() as f64).max(f64::MIN_POSITIVE);
        let is_whole = windows.count() == 1;
        Ok(Self {
            batch: design.batch(batch.clamp(1, sample.rows()), Some(&dataset.examples)),
            prior: design.head.prior(&dataset.answers, mean_weight),
            sample_bytes: sample.bytes() + sample.helper_bytes(),
            row_bytes: dataset.bytes().div_ceil(sample.rows()),
            supply: Supply {
                windows,
                whole: is_whole.then_some(dataset),
                loaders: if is_whole {
                    0
                } else {
                    (recipe.threads / 2).min(8)
                },
            },
            design,
            recipe,
            mean_weight,
            start,
            validation: None,
            checkpoints: None,
            ranks: None,
        })
    }

    /// As [`Model::columns`], for the model to come.
    pub fn columns(&self) -> Vec<&str> {
        self.design.columns()
    }

    /// Reads all of `rows` as the model to come will, so that a bad cell is found before training.
    /// Returns how many have a label that training has.
    pub fn check(&self, rows: &Windows) -> Result<usize> {
        let known = rows.all_tables().map(|table| {
            let labels = Dataset::encode(&self.design, [table], 0)?.answers.labels;
            Ok(labels.iter().filter(|label| !label.is_nan()).count())
        });
        known.sum()
    }

    /// Stops on the loss of `rows`, instead of holding rows out.
    pub fn validate_on(&mut self, rows: Windows) -> Result<()> {
        if self.check(&rows)? == 0 {
            return Err(Error::NoKnownLabel);
        }
        self.validation = Some(rows);
        Ok(())
    }

    /// Shares the run with these ranks. Each makes the same calls on it, and on the trained model.
    pub fn spread_over(&mut self, ranks: Option<Ranks>) {
        self.ranks = ranks;
    }

    /// The runtime's settings, with no more threads than a step can keep busy.
    pub(super) fn settings(&self) -> Settings {
        let work = self.batch.max_rows * self.row_bytes * self.design.head.scores();
        Settings {
            seed: self.recipe.seed,
            place: self.recipe.place,
            threads: self.recipe.threads.min(1 + work / BYTES_FOR_A_THREAD),
            ..Settings::default()
        }
    }
}
