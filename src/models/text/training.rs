//! Fine-tuning: the rows, the recipe and the epochs.

use fastrand::Rng;

use super::TextModel;
use super::model::Design;
use super::texts::{Batch, Texts, truncation_note};
use crate::data::{Corpus, Kind, Schema, Windows};
use crate::models::dataset::Answers;
use crate::models::head::Head;
use crate::models::metrics::Tally;
use crate::models::{Error, Evaluation, Memory, Progress, Recipe, Result};
use crate::optim::{AdamW, LazyAdam};
use crate::pretrained::{Bert, Pretrained};
use crate::{DType, Graph, Settings, Trainer, TrainerBuilder, feed};

const BATCH: usize = 32;
const BATCH_TOKENS: usize = 2048;
const EPOCHS: [usize; 2] = [4, 20];
const WANTED_STEPS: usize = 400;
const WARM_UP: f64 = 0.06;
/// Wider models need smaller steps.
const RATE_TIMES_WIDTH: f64 = 0.04;
const HEAD_RATE: f64 = 0.003;
const DECAY: f64 = 0.01;
/// What a tokenizer's tables, and the parsing of them, take for each byte of its file.
const TOKENIZER_GROWTH: usize = 24;
/// The code and the Unicode tables that tokenizing and downloading bring into memory.
const TOKENIZER_CODE: usize = 8 << 20;

/// An input made ready for fine-tuning. Its tokens are in memory, but no weights until it runs.
pub struct TextTraining {
    design: Design,
    base: Pretrained,
    recipe: Recipe,
    rows: Rows,
    validation: Option<Rows>,
    sample_bytes: usize,
}

#[derive(Default)]
struct Rows {
    texts: Texts,
    answers: Answers,
}

impl Rows {
    fn read(design: &Design, windows: &Windows) -> Result<Self> {
        let mut rows = Self::default();
        for table in windows.all_tables() {
            let table = &table?;
            design.push(&mut rows.texts, table)?;
            rows.answers.push(&design.target, table)?;
        }
        Ok(rows)
    }

    /// With labels, weights and order, and with the room that growing lists leave behind.
    fn bytes(&self) -> usize {
        2 * (self.texts.bytes() + self.texts.rows() * size_of::<[f64; 3]>())
    }
}

impl TextTraining {
    /// Tokenizes the text columns of `corpus`. Of the recipe, the family, keys and shards do not apply.
    pub fn new(corpus: Corpus, schema: &Schema, base: Pretrained, recipe: Recipe) -> Result<Self> {
        let texts = schema
            .features
            .iter()
            .filter(|feature| feature.kind == Kind::Text);
        let columns: Vec<_> = texts.map(|feature| feature.name.clone()).collect();
        if columns.is_empty() {
            return Err(Error::NoText);
        }
        let (target, (sample, windows)) = (schema.target.clone(), corpus.into_parts());
        let design = Design {
            head: Head::fit(&target, &Answers::of(&target, &sample)?),
            target,
            columns,
            bert: Bert::of(&base)?,
            tokenizer: base.tokenizer()?,
        };
        let rows = Rows::read(&design, &windows)?;
        Ok(Self {
            design,
            base,
            recipe,
            rows,
            validation: None,
            sample_bytes: sample.bytes(),
        })
    }

    /// The text columns and the label.
    pub fn columns(&self) -> Vec<&str> {
        self.design.labelled_columns()
    }

    /// Reads all of `rows` as the model to come will, so that a bad cell is found before training.
    pub fn check(&self, rows: &Windows) -> Result<()> {
        Rows::read(&self.design, rows).map(drop)
    }

    /// Measures the model on these rows after each epoch.
    pub fn validate_on(&mut self, rows: &Windows) -> Result<()> {
        self.validation = Some(Rows::read(&self.design, rows)?);
        Ok(())
    }

    /// A sentence on the texts that are too long, if any are.
    pub fn truncation(&self) -> Option<String> {
        truncation_note(
            self.all_rows().map(|rows| rows.texts.truncated).sum(),
            self.design.limit(),
        )
    }

    /// The passes over the rows that it will make.
    pub fn epochs(&self) -> usize {
        let steps = self.rows.texts.rows().div_ceil(self.batch_rows()).max(1);
        self.recipe
            .epochs
            .unwrap_or(WANTED_STEPS.div_ceil(steps).clamp(EPOCHS[0], EPOCHS[1]))
    }

    /// The memory that [`run`](Self::run) will use, or an error if the recipe allows less.
    pub fn memory(&self) -> Result<Memory> {
        let [sample, rows, encoder] = self.reserved();
        Ok(Memory {
            sample,
            rows,
            encoder,
            measuring: 0,
            step: self.builder(&Graph::new()).plan()?,
        })
    }

    /// Trains, and gives the model with its last measures on the validation rows.
    pub fn run(
        self,
        mut progress: impl FnMut(Progress),
    ) -> Result<(TextModel, Option<Evaluation>)> {
        let mut trainer = self.builder(&Graph::new()).build()?;
        self.base.load(trainer.weights())?;
        let (Rows { texts, answers }, epochs, mut batch) =
            (&self.rows, self.epochs(), self.batch());
        let mean_weight =
            answers.rows().map(|(_, weight)| weight).sum::<f64>() / texts.rows() as f64;
        let (mut order, mut random) = (
            Vec::from_iter(0..texts.rows()),
            Rng::with_seed(self.recipe.seed),
        );
        let mut measured = None;
        for epoch in 1..=epochs {
            random.shuffle(&mut order);
            let mut rest = &order[..];
            while !rest.is_empty() {
                let taken = batch.fill(texts, &mut rest);
                let each = |number: &dyn Fn(usize) -> f32| {
                    Vec::from_iter(taken.iter().map(|row| number(*row)))
                };
                let labels = each(&|row| self.design.head.standardise(answers.labels[row]));
                let weights =
                    each(&|row| (answers.weight(row) / mean_weight.max(f64::MIN_POSITIVE)) as f32);
                // The middle of the batch, so that neither the first step nor the last has a rate of zero.
                let share =
                    1.0 - (rest.len() as f64 + taken.len() as f64 / 2.0) / order.len() as f64;
                let done = ((epoch - 1) as f64 + share) / epochs as f64;
                trainer.set_rate_factor((done / WARM_UP).min((1.0 - done) / (1.0 - WARM_UP)));
                trainer.step(
                    &[
                        &batch.feeds()[..],
                        &[feed("labels", &labels), feed("weights", &weights)],
                    ]
                    .concat(),
                )?;
                progress(Progress::Share(share));
            }
            measured = self
                .validation
                .as_ref()
                .map(|rows| self.measure(rows, &mut trainer))
                .transpose()?;
            progress(
                measured.map_or(Progress::Fitted { epoch, of: epochs }, |measured| {
                    Progress::Measured { epoch, measured }
                }),
            );
        }
        Ok((
            TextModel {
                design: self.design,
                weights: trainer.weights().clone(),
            },
            measured,
        ))
    }

    fn measure(&self, rows: &Rows, trainer: &mut Trainer) -> Result<Evaluation> {
        let mut tally = Tally::new(self.design.head);
        let run = |batch: &Batch| trainer.predict(&batch.feeds())?.tensor(0);
        let add =
            |row, prediction: crate::models::Prediction| tally.add(prediction, &rows.answers, row);
        self.design
            .predict(&rows.texts, &mut self.batch(), run, add)?;
        Ok(tally.finish())
    }

    fn all_rows(&self) -> impl Iterator<Item = &Rows> {
        [&self.rows].into_iter().chain(&self.validation)
    }

    fn batch_rows(&self) -> usize {
        self.recipe
            .batch
            .unwrap_or(BATCH)
            .min(self.rows.texts.rows())
            .max(1)
    }

    /// Its room is never less than the limit on a text, so that validation rows cannot change the batches.
    fn batch(&self) -> Batch {
        let (texts, rows) = (&self.rows.texts, self.batch_rows());
        let roomy = rows * texts.tokens() / texts.rows().max(1) * 3 / 2;
        let tokens = if self.recipe.batch.is_some() {
            roomy
        } else {
            roomy.min(BATCH_TOKENS)
        };
        Batch::new(rows, tokens.max(self.design.limit()))
    }

    /// The bytes of the sample, the tokens and the tokenizer.
    fn reserved(&self) -> [usize; 3] {
        let tokenizer = TOKENIZER_CODE + TOKENIZER_GROWTH * self.design.tokenizer.json().len();
        [
            self.sample_bytes,
            self.all_rows().map(Rows::bytes).sum(),
            tokenizer,
        ]
    }

    fn builder<'g>(&self, g: &'g Graph) -> TrainerBuilder<'g> {
        let (Design { head, bert, .. }, inputs) = (&self.design, self.batch().inputs(g));
        let scores = self.design.scores(&inputs);
        let [labels, weights] =
            ["labels", "weights"].map(|name| g.input(name, DType::F32, [inputs.rows]));
        let (loss, rate) = (
            (head.losses(scores, labels) * weights).mean(),
            RATE_TIMES_WIDTH / bert.width as f64,
        );
        let Recipe {
            seed,
            threads,
            memory,
            place,
            ..
        } = self.recipe;
        Trainer::builder(loss, AdamW::new(rate, DECAY))
            .optimizer_for(
                g.find("bert.embeddings.word_embeddings.weight"),
                LazyAdam::new(rate),
            )
            .optimizer_for(
                ["head.weight", "head.bias"]
                    .into_iter()
                    .flat_map(|name| g.find(name)),
                AdamW::new(HEAD_RATE, DECAY),
            )
            .predict([head.output(scores)])
            .settings(Settings {
                seed,
                threads,
                memory,
                place,
                reserved: self.reserved().iter().sum(),
                ..Settings::default()
            })
    }
}
