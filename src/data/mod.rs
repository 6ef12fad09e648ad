//! Tables on disk, turned into examples for a model (RFC 0010).
#![allow(missing_docs, unused_variables)]

use std::fmt;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {}
pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Table;
impl Table {
    pub fn read(paths: &[impl AsRef<Path>], expected: &[&str]) -> Result<Self> {
        todo!()
    }
    pub fn rows(&self) -> usize {
        todo!()
    }
    pub fn notes(&self) -> &[String] {
        todo!()
    }
}

pub struct Reader;
impl Reader {
    pub fn open(path: impl AsRef<Path>, expected: &[&str]) -> Result<Self> {
        todo!()
    }
    pub fn next_table(&mut self, rows: usize) -> Result<Option<Table>> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Binary,
    Multiclass,
    Regression,
}
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    Ids,
    Category,
    Text,
    Dropped,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub label: String,
    pub task: Option<Task>,
    pub positive: Option<String>,
    pub ignore: Vec<String>,
    pub category: Vec<String>,
    pub number: Vec<String>,
    pub text: Vec<String>,
}
impl Options {
    pub fn new(label: &str) -> Self {
        todo!()
    }
}

#[derive(Debug)]
pub struct Target;
impl Target {
    pub fn task(&self) -> Task {
        todo!()
    }
    pub fn classes(&self) -> &[String] {
        todo!()
    }
    pub fn encode(&self, table: &Table) -> Result<Labels> {
        todo!()
    }
}
#[derive(Debug, PartialEq)]
pub enum Labels {
    Classes(Vec<Option<u32>>),
    Values(Vec<f64>),
}

#[derive(Debug)]
pub struct Feature {
    pub name: String,
    pub kind: Kind,
    pub reason: String,
}
#[derive(Debug)]
pub struct Schema {
    pub target: Target,
    pub features: Vec<Feature>,
}
impl Schema {
    pub fn infer(table: &Table, options: &Options) -> Result<Self> {
        todo!()
    }
}
impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoder;
impl Encoder {
    pub fn fit(table: &Table, schema: &Schema) -> Result<Self> {
        todo!()
    }
    pub fn columns(&self) -> Vec<&str> {
        todo!()
    }
    pub fn layout(&self) -> Layout {
        todo!()
    }
    pub fn encode(&self, table: &Table) -> Result<Examples> {
        todo!()
    }
}

pub struct Field {
    pub kind: Kind,
    pub rows: Range<u32>,
}
pub struct Layout {
    pub fields: Vec<Field>,
    pub numbers: usize,
    pub texts: Vec<usize>,
}
#[derive(Debug, PartialEq)]
pub struct Examples {
    pub rows: usize,
    pub ids: Vec<u32>,
    pub numbers: Vec<f32>,
    pub texts: Vec<Bags>,
    pub gaps: Vec<Gap>,
}
#[derive(Debug, PartialEq)]
pub struct Bags;
impl Bags {
    pub fn get(&self, row: usize) -> (&[u32], &[f32]) {
        todo!()
    }
}
#[derive(Debug, PartialEq)]
pub struct Gap {
    pub column: String,
    pub missing: usize,
    pub unseen: usize,
}
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}
