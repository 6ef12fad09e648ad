//! Turns a loss and its optimizers into one compiled step.

use std::rc::Rc;

use super::store::Store;
use super::{Trainer, Weights};
use crate::compile::{Fetch, Program, WeightMap};
use crate::error::ensure;
use crate::executor::Executor;
use crate::graph::ir::Value;
use crate::graph::op::{Op, Role};
use crate::optim::{Optimizer, add_update};
use crate::passes::{Mode, reached_gradients};
use crate::{DType, Graph, MemoryPlan, Result, Settings, Variable};

/// Settings for a [`Trainer`]. Start from [`Trainer::builder`].
#[must_use]
pub struct TrainerBuilder<'g> {
    loss: Variable<'g>,
    optimizer: Rc<dyn Optimizer + 'g>,
    /// Later entries win.
    exceptions: Vec<(Variable<'g>, Rc<dyn Optimizer + 'g>)>,
    fetches: Vec<Variable<'g>>,
    settings: Settings,
}

struct Compiled {
    graph: Graph,
    map: WeightMap,
    program: Program,
    fetches: Vec<Fetch>,
}

impl<'g> TrainerBuilder<'g> {
    pub(super) fn new(loss: Variable<'g>, optimizer: impl Optimizer + 'g) -> Self {
        Self {
            loss,
            optimizer: Rc::new(optimizer),
            exceptions: Vec::new(),
            fetches: Vec::new(),
            settings: Settings::default(),
        }
    }

    /// Replaces all settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Sets the first weights and all noise. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Sets the number of threads, which changes no result.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Gives some parameters an optimizer of their own.
    pub fn optimizer_for(
        mut self,
        parameters: impl IntoIterator<Item = Variable<'g>>,
        optimizer: impl Optimizer + 'g,
    ) -> Self {
        let optimizer: Rc<dyn Optimizer> = Rc::new(optimizer);
        self.exceptions.extend(
            parameters
                .into_iter()
                .map(|parameter| (parameter, optimizer.clone())),
        );
        self
    }

    /// Keeps these values from each step, for [`Trainer::outputs`].
    pub fn fetch(mut self, values: impl IntoIterator<Item = Variable<'g>>) -> Self {
        self.fetches.extend(values);
        self
    }

    /// The memory that the trainer would need. This allocates none of it.
    pub fn plan(&self) -> Result<MemoryPlan> {
        Ok(self.compile()?.program.plan)
    }

    /// Compiles the step, and gives the weights their first values.
    pub fn build(&self) -> Result<Trainer> {
        let (compiled, settings) = (self.compile()?, &self.settings);
        let mut store = Store::zeroed(compiled.map)?;
        let executor = Executor::new(
            compiled.program,
            compiled.fetches,
            store.blocks.len(),
            None,
            settings.poison,
        )?;
        store.initialize(&compiled.graph.ir(), settings.seed, settings.threads);
        Ok(Trainer::from_parts(
            executor,
            Weights::holding(store),
            settings.clone(),
        ))
    }

    fn compile(&self) -> Result<Compiled> {
        self.loss.graph().verify()?;
        let graph = self.loss.graph().fork();
        let neighbours = self.add_updates(&graph)?;
        let loss = graph.adopt(self.loss)?;
        graph.push(Op::Check, &[loss]);
        graph.verify()?;
        let fetches = Fetch::all(
            &graph,
            &[&self.fetches[..], &[loss.cast(DType::F64)]].concat(),
        )?;
        let map = WeightMap::new(&graph.ir(), &neighbours);
        let program = Program::new(&graph, Mode::Training, &map, &self.settings)?;
        Ok(Compiled {
            graph,
            map,
            program,
            fetches,
        })
    }

    /// Returns the groups of weights whose rows should lie side by side.
    fn add_updates(&self, graph: &Graph) -> Result<Vec<Vec<Value>>> {
        let (names, parameters): (Vec<_>, Vec<_>) = (graph.ir().weights())
            .filter(|(weight, _)| weight.role == Role::Parameter)
            .map(|(weight, value)| (weight.name.clone(), graph.variable(value)))
            .unzip();
        let mut optimizers = vec![&self.optimizer; parameters.len()];
        for (parameter, optimizer) in &self.exceptions {
            let value = graph.adopt(*parameter)?.value;
            let index = parameters
                .iter()
                .position(|parameter| parameter.value == value);
            ensure!(
                index.is_some(),
                "{parameter:?} has an optimizer, but is not a parameter"
            );
            index
                .into_iter()
                .for_each(|index| optimizers[index] = optimizer);
        }
        let gradients = reached_gradients(graph.adopt(self.loss)?, &parameters);
        graph.verify()?;
        let mut neighbours = Vec::new();
        for (index, (name, gradient)) in names.iter().zip(gradients).enumerate() {
            let unreached = || {
                crate::Error::Invalid(format!(
                    "the loss does not depend on the parameter \"{name}\""
                ))
            };
            let gradient = gradient.ok_or_else(unreached)?;
            neighbours.push(add_update(
                name,
                parameters[index],
                gradient,
                &**optimizers[index],
            ));
        }
        neighbours.retain(|weights| weights.len() > 1);
        Ok(neighbours)
    }
}
