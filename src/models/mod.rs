//! Ready-made models for tables (RFC 0011).
#![allow(missing_docs, unused)]

use std::path::Path;

use crate::data::{Schema, Table};

pub type Result<T> = std::result::Result<T, crate::Error>;

#[derive(Default)]
pub struct Recipe {
    pub epochs: Option<usize>,
}

pub struct Progress;
pub struct Dataset;
pub struct Training;
pub struct Model;
pub struct Scorer;

pub struct Trained {
    pub model: Model,
}

pub struct Metrics {
    pub auc: Option<f64>,
}

impl Training {
    pub fn new(table: &Table, schema: &Schema, recipe: Recipe) -> Result<Self> {
        todo!()
    }

    pub fn run(self, observe: impl FnMut(Progress)) -> Result<Trained> {
        todo!()
    }
}

impl Model {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        todo!()
    }

    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        todo!()
    }

    pub fn columns(&self) -> Vec<&str> {
        todo!()
    }

    pub fn dataset(&self, table: &Table) -> Result<Dataset> {
        todo!()
    }

    pub fn scorer(&self, threads: usize) -> Result<Scorer> {
        todo!()
    }
}

impl Scorer {
    pub fn evaluate(&mut self, dataset: &Dataset) -> Result<Metrics> {
        todo!()
    }
}
