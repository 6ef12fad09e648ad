//! Runs training steps.

use super::{Predictor, TrainerBuilder, Weights};
use crate::device::Span;
use crate::executor::{Executor, Failure};
use crate::kernels::StepInputs;
use crate::optim::Optimizer;
use crate::{Feed, MemoryPlan, Outputs, Result, Settings, Variable};

/// A compiled training step, and the weights that it changes.
pub struct Trainer {
    executor: Executor,
    weights: Weights,
    settings: Settings,
    steps: u64,
    rate_factor: f64,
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

    pub(super) fn from_parts(executor: Executor, weights: Weights, settings: Settings) -> Self {
        Self {
            executor,
            weights,
            settings,
            steps: 0,
            rate_factor: 1.0,
        }
    }

    /// Trains on one batch, and returns its loss from before the update.
    ///
    /// After [`Error::Batch`](crate::Error::Batch) nothing has changed, and training can go on.
    pub fn step(&mut self, feeds: &[Feed]) -> Result<f64> {
        let inputs = StepInputs {
            seed: self.settings.seed,
            step: self.steps + 1,
            rate_factor: self.rate_factor,
        };
        let mut store = self.weights.write()?;
        let blocks = store.blocks.iter_mut().map(|block| Span::writable(block));
        let outcome = self.executor.run(feeds, blocks, inputs);
        store.damaged = outcome.as_ref().is_err_and(|failure| failure.damaged);
        // A panic in a user's operator harms no weight, and so must not poison the lock.
        drop(store);
        outcome.map_err(Failure::raise)?;
        self.steps += 1;
        let outputs = self.executor.outputs();
        Ok(outputs.values(outputs.len() - 1)?[0])
    }

    /// The number of steps that have succeeded.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Multiplies every learning rate by `factor`, from the next step on.
    pub fn set_rate_factor(&mut self, factor: f64) {
        self.rate_factor = factor;
    }

    /// The values that [`TrainerBuilder::fetch`] asked for, from the last step.
    pub fn outputs(&self) -> Outputs<'_> {
        self.executor.outputs().but_last()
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

    /// A predictor that shares this trainer's weights and threads.
    pub fn predictor<'g>(
        &self,
        outputs: impl IntoIterator<Item = Variable<'g>>,
    ) -> Result<Predictor> {
        let outputs: Vec<_> = outputs.into_iter().collect();
        Predictor::compile(
            &outputs,
            &self.weights,
            &self.settings,
            self.executor.pool.clone(),
        )
    }
}
