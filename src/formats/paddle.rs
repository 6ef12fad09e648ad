//! Paddle's records.
#![allow(missing_docs, unused)]
use crate::{Result, SelectedRows, Tensor};
use std::path::Path;
#[derive(Debug, PartialEq)]
pub struct Dense {
    pub levels: Vec<Vec<u64>>,
    pub tensor: Tensor,
}
impl Dense {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        todo!()
    }
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        todo!()
    }
}
pub fn read_rows(path: impl AsRef<Path>) -> Result<SelectedRows> {
    todo!()
}
pub fn write_rows(path: impl AsRef<Path>, rows: &SelectedRows) -> Result<()> {
    todo!()
}
