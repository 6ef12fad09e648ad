use crate::{
    Feed, Graph, MemoryPlan, Outputs, Result, Settings, Tensor, Variable, formats::Archive,
    optim::Optimizer,
};
use std::path::Path;
pub struct Weights;
impl Weights {
    pub fn new(graph: &Graph, seed: u64) -> Result<Self> {
        todo!()
    }
    pub fn from_archive(graph: &Graph, archive: &Archive) -> Result<Self> {
        todo!()
    }
    pub fn names(&self) -> Vec<String> {
        todo!()
    }
    pub fn get(&self, name: &str) -> Result<Tensor> {
        todo!()
    }
    pub fn set(&self, name: &str, value: &Tensor) -> Result<()> {
        todo!()
    }
    pub fn load(&self, archive: &Archive) -> Result<()> {
        todo!()
    }
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        todo!()
    }
    pub fn save_with(&self, path: impl AsRef<Path>, extra: &Archive) -> Result<()> {
        todo!()
    }
}
pub struct TrainerBuilder<'g>(&'g Graph);
impl<'g> TrainerBuilder<'g> {
    pub fn settings(self, settings: Settings) -> Self {
        todo!()
    }
    pub fn seed(self, seed: u64) -> Self {
        todo!()
    }
    pub fn threads(self, threads: usize) -> Self {
        todo!()
    }
    pub fn optimizer_for(
        self,
        parameters: impl IntoIterator<Item = Variable<'g>>,
        optimizer: impl Optimizer + 'g,
    ) -> Self {
        todo!()
    }
    pub fn fetch(self, values: impl IntoIterator<Item = Variable<'g>>) -> Self {
        todo!()
    }
    pub fn plan(&self) -> Result<MemoryPlan> {
        todo!()
    }
    pub fn build(&self) -> Result<Trainer> {
        todo!()
    }
}
pub struct Trainer;
impl Trainer {
    pub fn new(loss: Variable, optimizer: impl Optimizer) -> Result<Self> {
        todo!()
    }
    pub fn builder<'g>(loss: Variable<'g>, optimizer: impl Optimizer + 'g) -> TrainerBuilder<'g> {
        todo!()
    }
    pub fn step(&mut self, feeds: &[Feed]) -> Result<f64> {
        todo!()
    }
    pub fn steps(&self) -> u64 {
        todo!()
    }
    pub fn set_rate_factor(&mut self, factor: f64) {
        todo!()
    }
    pub fn outputs(&self) -> Outputs<'_> {
        todo!()
    }
    pub fn weights(&self) -> &Weights {
        todo!()
    }
    pub fn plan(&self) -> &MemoryPlan {
        todo!()
    }
    pub fn predictor<'g>(
        &self,
        outputs: impl IntoIterator<Item = Variable<'g>>,
    ) -> Result<Predictor> {
        todo!()
    }
}
pub struct Predictor;
impl Predictor {
    pub fn new<'g>(
        outputs: impl IntoIterator<Item = Variable<'g>>,
        weights: &Weights,
    ) -> Result<Self> {
        todo!()
    }
    pub fn with_settings<'g>(
        outputs: impl IntoIterator<Item = Variable<'g>>,
        weights: &Weights,
        settings: &Settings,
    ) -> Result<Self> {
        todo!()
    }
    pub fn run(&mut self, feeds: &[Feed]) -> Result<Outputs<'_>> {
        todo!()
    }
    pub fn plan(&self) -> &MemoryPlan {
        todo!()
    }
    pub fn text(&self) -> String {
        todo!()
    }
}
pub fn evaluate(value: Variable, feeds: &[Feed]) -> Result<Tensor> {
    todo!()
}
