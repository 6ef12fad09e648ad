//! Computes values without changing any weight.

use std::sync::Arc;

use super::Weights;
use crate::compile::{Fetch, Program, WeightMap};
use crate::device::check_machine_has;
use crate::error::ensure;
use crate::executor::{Arena, Failure, ParallelExecutor, Pool};
use crate::kernels::StepInputs;
use crate::passes::Mode;
use crate::{Feed, MemoryPlan, Outputs, Result, Settings, Tensor, Variable};

/// Some values of a graph, compiled. It needs only the inputs that those values depend on.
pub struct Predictor {
    pub(super) executor: ParallelExecutor,
    pub(super) weights: Weights,
    pub(super) seed: u64,
}

impl Predictor {
    /// Compiles `outputs`. Weights are matched by name, so they can come from another graph.
    pub fn new<'g>(
        outputs: impl IntoIterator<Item = Variable<'g>>,
        weights: &Weights,
    ) -> Result<Self> {
        Self::with_settings(outputs, weights, &Settings::default())
    }

    /// The same, with these settings.
    pub fn with_settings<'g>(
        outputs: impl IntoIterator<Item = Variable<'g>>,
        weights: &Weights,
        settings: &Settings,
    ) -> Result<Self> {
        Self::compile(&Vec::from_iter(outputs), weights, settings, None)
    }

    pub(super) fn compile(
        outputs: &[Variable],
        weights: &Weights,
        settings: &Settings,
        pool: Option<Arc<Pool>>,
    ) -> Result<Self> {
        let map = weights.describe()?.map.clone();
        let (program, fetches) = Self::program(outputs, &map, settings)?;
        check_machine_has(program.plan.total())?;
        let arena = Arena::new(program.arena_bytes, settings.place)?;
        drop(weights.read_at(settings.place)?);
        let executor = ParallelExecutor::new(
            program,
            fetches,
            map.block_sizes.len(),
            arena,
            pool,
            settings,
        )?;
        Ok(Self {
            executor,
            weights: weights.clone(),
            seed: settings.seed,
        })
    }

    pub(super) fn program(
        outputs: &[Variable],
        map: &WeightMap,
        settings: &Settings,
    ) -> Result<(Program, Vec<Fetch>)> {
        ensure!(!outputs.is_empty(), "a predictor needs an output");
        outputs[0].graph().verify()?;
        let graph = outputs[0].graph().fork();
        let fetches = Fetch::all(&graph, outputs)?;
        Ok((
            Program::new(&graph, Mode::Prediction, None, map, settings, &|_| {})?,
            fetches,
        ))
    }

    /// Computes the outputs for one batch.
    pub fn run(&mut self, feeds: &[Feed]) -> Result<Outputs<'_>> {
        let inputs = StepInputs {
            seed: self.seed,
            ..StepInputs::default()
        };
        let store = self.weights.read_at(self.executor.place)?;
        let blocks = store.blocks_at(self.executor.place);
        self.executor
            .run(feeds, blocks, inputs)
            .map_err(Failure::raise)?;
        Ok(self.executor.outputs())
    }

    /// The memory that it uses, the shared weights included.
    pub fn plan(&self) -> &MemoryPlan {
        &self.executor.program.plan
    }

    /// The compiled graph, in its text form.
    pub fn text(&self) -> String {
        self.executor.program.text.clone()
    }
}

/// Compiles and computes one value, with the graph's first weights. It is for trying things out.
pub fn evaluate(value: Variable, feeds: &[Feed]) -> Result<Tensor> {
    Predictor::new([value], &Weights::new(value.graph(), 0)?)?
        .run(feeds)?
        .tensor(0)
}
