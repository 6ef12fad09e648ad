//! Accumulates gradients.
#![allow(missing_docs, unused)]
use crate::{Feed, Result, Trainer, TrainerBuilder, Variable};
impl Trainer {
    pub fn accumulate(&mut self, feeds: &[Feed], weight: f64) -> Result<f64> {
        todo!()
    }
    pub fn update(&mut self) -> Result<()> {
        todo!()
    }
}
impl<'g> TrainerBuilder<'g> {
    pub fn accumulate(self, batches: usize) -> Self {
        todo!()
    }
    pub fn clip_norm(self, limit: f64) -> Self {
        todo!()
    }
    pub fn freeze(self, parameters: impl IntoIterator<Item = Variable<'g>>) -> Self {
        todo!()
    }
    pub fn schedule(self, schedule: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Self {
        todo!()
    }
}
