//! The epochs of a run: on which rows, in what order, and for how long.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::learner::Learner;
use super::metrics::Tally;
use super::model::copy_out;
use super::network::KEYED;
use super::{Error, Evaluation, Model, Result, Scorer, Training};
use crate::Weights;
use crate::formats::Archive;

const MAX_EPOCHS: usize = 30;
/// An epoch is better only if it lowers the best loss by this share of it.
const MIN_GAIN: f64 = 0.001;
/// A tenth of the rows is held out, of at most this many windows.
const HELD_OUT_WINDOWS: usize = 10;

/// How one epoch went.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Epoch {
    /// The log loss or RMSE of the training rows, each just before it was learned.
    pub training_loss: f64,
    /// The measures on held-out or validation rows, if there were any.
    pub measured: Option<Evaluation>,
}

/// What training has just done.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Progress {
    /// The run goes on from a checkpoint.
    Resumed,
    /// The current pass has been through this share of its rows.
    Share(f64),
    /// Epoch number `epoch` has ended, and is so `measured` on rows that it did not train on.
    Measured { epoch: usize, measured: Evaluation },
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
    pub held_out: Option<Evaluation>,
    /// The epochs that were measured or, if none was, those of the model.
    pub curve: Vec<Epoch>,
    /// The capacity of the keyed table, if it has filled up.
    pub full_at: Option<usize>,
    /// The share of the run's time in which the trainer waited for rows.
    pub waited: f64,
}

/// Where a run is. With the trainer, this is all that a checkpoint needs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// The epochs of the search for the best number of them, and then those on all rows.
    searched: Vec<Epoch>,
    fitted: Vec<Epoch>,
    /// Within this epoch: the windows done, the rows done of the next, and their loss and weight.
    windows: usize,
    rows: usize,
    sums: [f64; 2],
}

struct Run<'a> {
    training: &'a Training,
    observe: &'a mut dyn FnMut(Progress),
    state: State,
    /// Whether the next learner starts from the checkpoint.
    resumes: bool,
    /// With validation rows, the best epoch's weights.
    best: Archive,
    saved_at: Instant,
    waited: Duration,
}

impl Training {
    /// Trains, and tells `observe` how it is going.
    pub fn run(self, mut observe: impl FnMut(Progress)) -> Result<Trained> {
        let (started, saved) = (Instant::now(), self.saved_state()?);
        self.agree(&saved)?;
        let mut run = Run {
            training: &self,
            observe: &mut observe,
            resumes: saved.is_some(),
            state: saved.unwrap_or_default(),
            best: Archive::default(),
            saved_at: started,
            waited: Duration::ZERO,
        };
        let (weights, epochs) = match (&self.validation, self.recipe.epochs) {
            (Some(_), _) => {
                let weights = run.search()?;
                weights.load(&run.best)?;
                (weights, run.best_epoch())
            }
            (None, Some(epochs)) => (run.fit(epochs)?, epochs),
            (None, None) => {
                if !run.has_searched() {
                    run.search()?;
                }
                (run.fit(run.best_epoch())?, run.best_epoch())
            }
        };
        let Run { state, waited, .. } = run;
        let curve = if state.searched.is_empty() {
            state.fitted
        } else {
            state.searched
        };
        let keys = self.design.keys;
        Ok(Trained {
            epochs,
            held_out: curve[..epochs].last().and_then(|epoch| epoch.measured),
            curve,
            full_at: weights
                .shape(KEYED)
                .is_ok_and(|shape| shape[0] == keys)
                .then_some(keys),
            waited: waited.div_duration_f64(started.elapsed()),
            model: Model {
                design: self.design,
                weights,
            },
        })
    }

    /// A generator of its own for each use, so that a run can start anywhere.
    fn rng(&self, purpose: [usize; 3]) -> Rng {
        let next = |seed, part| Rng::with_seed(seed ^ part as u64).u64(..);
        Rng::with_seed(purpose.into_iter().fold(self.recipe.seed, next))
    }

    /// The rows of a window of `count` to learn from and, if any are to be held out, those.
    fn split(&self, window: usize, count: usize, holds_out: bool) -> [Vec<usize>; 2] {
        let mut rows = Vec::from_iter(0..count);
        let mut kept = rows.len();
        if holds_out && window < HELD_OUT_WINDOWS {
            self.rng([0, 0, window]).shuffle(&mut rows);
            kept -= rows.len().div_ceil(10);
        }
        let held_out = rows.split_off(kept);
        [rows, held_out]
    }
}

impl<'a> Run<'a> {
    /// Trains until the loss on other rows stops falling.
    fn search(&mut self) -> Result<Weights> {
        let (training, holds_out) = (self.training, self.training.validation.is_none());
        let mut learner = self.learner(holds_out)?;
        let mut scorer = Scorer::new(&training.design, training.batch.clone(), |outputs| {
            learner.trainer.predictor(outputs)
        })?;
        while !self.has_searched() {
            let epoch = self.state.searched.len() + 1;
            let training_loss = self.epoch(&mut learner, epoch, holds_out)?;
            let measured = self.measure(&mut scorer)?;
            (self.observe)(Progress::Measured { epoch, measured });
            let measured = Some(measured);
            self.state.searched.push(Epoch {
                training_loss,
                measured,
            });
            if !holds_out && self.best_epoch() == epoch {
                // The old copy goes first, so that there are never two.
                self.best = Archive::default();
                self.best = copy_out(learner.trainer.weights())?;
            }
        }
        Ok(learner.trainer.weights().clone())
    }

    fn fit(&mut self, epochs: usize) -> Result<Weights> {
        let mut learner = self.learner(false)?;
        for epoch in self.state.fitted.len() + 1..=epochs {
            let training_loss = self.epoch(&mut learner, epoch, false)?;
            self.state.fitted.push(Epoch {
                training_loss,
                measured: None,
            });
            (self.observe)(Progress::Fitted { epoch, of: epochs });
        }
        Ok(learner.trainer.weights().clone())
    }

    /// The last epoch that was better than those before it, counted from 1.
    fn best_epoch(&self) -> usize {
        let (mut best, mut lowest) = (1, f64::INFINITY);
        for (number, epoch) in (1..).zip(&self.state.searched) {
            if let Some((_, loss)) = epoch.measured.as_ref().and_then(|m| m.metrics.loss())
                && loss < lowest * (1.0 - MIN_GAIN)
            {
                (best, lowest) = (number, loss);
            }
        }
        best
    }

    fn has_searched(&self) -> bool {
        // An epoch of a large input is long, and its loss is hardly noisy.
        let patience = if self.training.supply.whole.is_some() {
            3
        } else {
            1
        };
        let most = self.training.recipe.epochs.unwrap_or(MAX_EPOCHS).max(1);
        self.state.searched.len() >= most.min(self.best_epoch() + patience)
    }

    fn learner(&mut self, holds_out: bool) -> Result<Learner<'a>> {
        let training = self.training;
        let whole = training.supply.whole.as_ref();
        let [rows, _] = whole
            .map(|whole| training.split(0, whole.examples.rows, holds_out))
            .unwrap_or_default();
        let mut learner = Learner::new(training, &rows)?;
        if let Some(checkpoints) = &training.checkpoints
            && std::mem::take(&mut self.resumes)
        {
            self.best = checkpoints.restore(&mut learner.trainer)?;
            (self.observe)(Progress::Resumed);
        }
        Ok(learner)
    }

    /// Finishes one pass over the rows, and returns their loss.
    fn epoch(&mut self, learner: &mut Learner, epoch: usize, holds_out: bool) -> Result<f64> {
        let training = self.training;
        let mut order = Vec::from_iter(0..training.supply.windows.count());
        training.rng([1, epoch, 0]).shuffle(&mut order);
        let left = &order[self.state.windows..];
        let shuffled = |window, count| {
            let [mut rows, _] = training.split(window, count, holds_out);
            training.rng([2, epoch, window]).shuffle(&mut rows);
            rows
        };
        let waited = training.supply.each(
            &training.design,
            left,
            Some(&learner.trainer.weights().clone()),
            shuffled,
            |dataset, rows, loaders| {
                let mut rest = &rows[self.state.rows..];
                while !rest.is_empty() {
                    // A worker that shares its core with a loader would hold up every step.
                    learner
                        .trainer
                        .limit_threads(training.recipe.threads - loaders());
                    let ([loss, weight], state) =
                        (learner.step(dataset, &mut rest)?, &mut self.state);
                    state.sums = [state.sums[0] + loss, state.sums[1] + weight];
                    state.rows = rows.len() - rest.len();
                    let done = state.windows as f64 + state.rows as f64 / rows.len() as f64;
                    (self.observe)(Progress::Share(done / order.len() as f64));
                    self.save_if_due(learner)?;
                }
                (self.state.windows, self.state.rows) = (self.state.windows + 1, 0);
                Ok(())
            },
        )?;
        self.waited += waited;
        self.state.windows = 0;
        let [loss, weight] = std::mem::take(&mut self.state.sums);
        Ok(training
            .design
            .head
            .measure(loss / weight.max(f64::MIN_POSITIVE)))
    }

    fn measure(&mut self, scorer: &mut Scorer) -> Result<Evaluation> {
        let training = self.training;
        if let Some(rows) = &training.validation {
            return scorer.evaluate(rows.all_tables());
        }
        let mut tally = Tally::new(training.design.head);
        let windows = Vec::from_iter(0..training.supply.windows.count().min(HELD_OUT_WINDOWS));
        self.waited += training.supply.each(
            &training.design,
            &windows,
            None,
            |window, count| {
                let [_, held_out] = training.split(window, count, true);
                held_out
            },
            |dataset, rows, _| scorer.tally(dataset, rows, &mut tally),
        )?;
        Ok(tally.finish())
    }

    fn save_if_due(&mut self, learner: &Learner) -> Result<()> {
        let Some(checkpoints) = &self.training.checkpoints else {
            return Ok(());
        };
        let stops = checkpoints.stop.load(Relaxed);
        if !self
            .training
            .anywhere(stops || self.saved_at.elapsed() >= checkpoints.every)?
        {
            return Ok(());
        }
        let stops = self.training.anywhere(stops)?;
        checkpoints.save(self.training, &learner.trainer, &self.state, &self.best)?;
        self.saved_at = Instant::now();
        match stops {
            true => Err(Error::Stopped(checkpoints.path.clone())),
            false => Ok(()),
        }
    }
}
