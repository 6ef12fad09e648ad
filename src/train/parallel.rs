//! How a step is divided.
#![allow(missing_docs, unused)]
use crate::{Dim, Ranks, Result, Trainer, TrainerBuilder};
#[derive(Clone, Copy)]
pub enum Strategy {
    AllReduce,
    Reduce,
}
pub struct Parallel;
impl Parallel {
    pub fn new(batch: Dim, shards: usize) -> Self {
        todo!()
    }
    pub fn strategy(self, strategy: Strategy) -> Self {
        todo!()
    }
    pub fn across(self, ranks: impl Into<Option<Ranks>>) -> Self {
        todo!()
    }
}
impl TrainerBuilder<'_> {
    pub fn parallel(self, parallel: Parallel) -> Self {
        todo!()
    }
}
pub struct Profile;
impl Profile {
    pub fn to_trace(&self) -> String {
        todo!()
    }
}
impl std::fmt::Display for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
impl Trainer {
    pub fn tasks(&self) -> String {
        todo!()
    }
    pub fn profile(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<Profile> {
        todo!()
    }
}
