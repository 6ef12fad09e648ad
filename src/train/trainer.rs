//! Runs training steps.

use std::sync::Arc;

use super::accumulation::Accumulation;
use super::{Predictor, TrainerBuilder, Weights};
use crate::error::ensure;
use crate::executor::{Failure, ParallelExecutor};
use crate::kernels::StepInputs;
use crate::optim::Optimizer;
use crate::{Error, Feed, MemoryPlan, Outputs, Place, Profile, Result, Settings, Variable};

pub(super) type Schedule = Arc<dyn Fn(u64) -> f64 + Send + Sync>;

/// A compiled training step, and the weights that it changes.
pub struct Trainer {
    /// Its outputs are the user's, then the loss, then any gradients that accumulation needs.
    pub(super) executor: ParallelExecutor,
    pub(super) fetched: usize,
    pub(super) accumulation: Option<Accumulation>,
    pub(super) weights: Weights,
    /// It shares the arena of `executor`.
    pub(super) evaluator: Option<Predictor>,
    pub(super) settings: Settings,
    pub(super) schedule: Schedule,
    pub(super) steps: u64,
    pub(super) rate_factor: f64,
}

/// Which of a trainer's programs to run. Without accumulation, the batch's makes the update too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Batch,
    Update,
}

impl Trainer {
    /// Compiles a step that lowers `loss`, a single number, with default settings.
    pub fn new<'g>(loss: Variable<'g>, optimizer: impl Optimizer + 'g) -> Result<Self> {
        Self::builder(loss, optimizer).build()
    }

    /// The same, with settings to choose.
    pub fn builder<'g>(loss: Variable<'g>, optimizer: impl Optimizer + 'g) -> TrainerBuilder<'g> {
        TrainerBuilder::new(loss, optimizer)
    }

    /// Trains on one batch, and returns its loss from before the update.
    ///
    /// After [`Error::Batch`](crate::Error::Batch) no parameter has changed, and training can go on.
    /// Nor has any other state, unless the trainer accumulates and it was [`update`](Self::update) that refused.
    pub fn step(&mut self, feeds: &[Feed]) -> Result<f64> {
        if self.accumulation.is_some() {
            ensure!(
                self.pending_batches() == 0,
                "gradients are pending; call update first"
            );
            let loss = self.accumulate(feeds, 1.0)?;
            return self.update().map(|()| loss);
        }
        self.run(Stage::Batch, feeds, 1.0)?;
        self.steps += 1;
        self.loss()
    }

    pub(super) fn run(&mut self, stage: Stage, feeds: &[Feed], batch_weight: f64) -> Result<()> {
        let (step, rate_factor) = (
            self.steps + 1,
            self.rate_factor * (self.schedule)(self.steps),
        );
        ensure!(
            (0.0..f64::INFINITY).contains(&rate_factor),
            "the factor on the learning rate is {rate_factor} in step {step}"
        );
        let inputs = StepInputs {
            seed: self.settings.seed,
            step,
            rate_factor,
            part: self.pending_batches(),
            batch_weight,
        };
        let is_update = stage == Stage::Update || self.accumulation.is_none();
        let executor = match (&mut self.accumulation, stage) {
            (Some(accumulation), Stage::Update) => &mut accumulation.executor,
            _ => &mut self.executor,
        };
        let place = self.settings.place;
        let mut store = self.weights.write_at(place)?;
        let mut outcome = executor.run(feeds, store.blocks_at_mut(place), inputs);
        if outcome.is_ok() && is_update {
            outcome = store.share_owned().map_err(Failure::in_update);
        }
        // It stays so if a GPU fails in what follows.
        store.damaged = true;
        store.finish_step_at(place, outcome.is_ok())?;
        match (&mut self.accumulation, stage) {
            (Some(accumulation), Stage::Update) => accumulation.clear(&mut store)?,
            (Some(accumulation), Stage::Batch) if outcome.is_ok() => {
                accumulation.append(
                    &mut store,
                    self.executor.outputs(),
                    self.fetched + 1,
                    batch_weight,
                )?;
            }
            _ => {}
        }
        store.damaged = outcome.as_ref().is_err_and(|failure| failure.damaged);
        // A panic in a user's operator harms no weight, and so must not poison the lock.
        drop(store);
        outcome.map_err(Failure::raise)
    }

    /// Lets the next steps use fewer threads than were planned, while the caller's own are busy.
    #[cfg(feature = "models")]
    pub(crate) fn limit_threads(&mut self, threads: usize) {
        self.executor.threads = threads.clamp(1, self.executor.program.threads);
    }

    pub(super) fn loss(&self) -> Result<f64> {
        Ok(self.executor.outputs().values(self.fetched)?[0])
    }

    /// Computes the outputs that [`TrainerBuilder::predict`] named, in the step's own memory.
    pub fn predict(&mut self, feeds: &[Feed]) -> Result<Outputs<'_>> {
        let evaluator = self
            .evaluator
            .as_mut()
            .ok_or_else(|| Error::Invalid("this trainer was built without predict".into()))?;
        evaluator.seed = self.settings.seed;
        self.executor.forget_outputs();
        evaluator.run(feeds)
    }

    /// The number of steps that have succeeded.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Multiplies every learning rate by `factor`, from the next step on, and on top of any schedule.
    pub fn set_rate_factor(&mut self, factor: f64) {
        self.rate_factor = factor;
    }

    /// The values that [`TrainerBuilder::fetch`] asked for, from the last step.
    pub fn outputs(&self) -> Outputs<'_> {
        self.executor.outputs().first(self.fetched)
    }

    /// The weights, which other threads can read while this one trains.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The memory that it uses.
    pub fn plan(&self) -> &MemoryPlan {
        &self.executor.program.plan
    }

    /// The compiled step, in the text form of graphs.
    pub fn text(&self) -> String {
        self.executor.program.text.clone()
    }

    /// The step's tasks, a line each, with the earlier ones that each waits for and why.
    pub fn tasks(&self) -> String {
        self.executor.program.tasks_text()
    }

    /// Times every tile of the steps that `steps` takes.
    pub fn profile(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<Profile> {
        ensure!(
            self.settings.place == Place::Cpu,
            "this profile is of the CPU; on a GPU use Nsight Systems"
        );
        self.executors().for_each(ParallelExecutor::start_profile);
        let (outcome, mut profile) = (steps(self), Profile::default());
        self.executors()
            .for_each(|executor| executor.finish_profile(&mut profile));
        outcome.map(|()| profile)
    }

    fn executors(&mut self) -> impl Iterator<Item = &mut ParallelExecutor> {
        let update = self
            .accumulation
            .as_mut()
            .map(|accumulation| &mut accumulation.executor);
        let evaluation = self
            .evaluator
            .as_mut()
            .map(|evaluator| &mut evaluator.executor);
        [&mut self.executor]
            .into_iter()
            .chain(update)
            .chain(evaluation)
    }

    /// A predictor that shares this trainer's weights and threads. Its arena is outside any budget.
    pub fn predictor<'g>(
        &self,
        outputs: impl IntoIterator<Item = Variable<'g>>,
    ) -> Result<Predictor> {
        let outputs: Vec<_> = outputs.into_iter().collect();
        Predictor::compile(
            &outputs,
            &self.weights,
            &Settings {
                memory: None,
                ..self.settings.clone()
            },
            self.executor.pool.clone(),
        )
    }
}
