//! Arithmetic on selected rows.
#![allow(missing_docs, unused)]
use crate::{MergedRows, Result, SelectedRows, Tensor};
impl SelectedRows {
    pub fn from_dense(dense: &Tensor) -> Result<MergedRows> {
        todo!()
    }
    pub fn add(&self, other: &Self) -> Result<Self> {
        todo!()
    }
    pub fn add_to(&self, dense: &mut Tensor) -> Result<()> {
        todo!()
    }
    pub fn scale(&self, factor: f64) -> Result<Self> {
        todo!()
    }
}
impl MergedRows {
    pub fn clamp(&self, low: f64, high: f64) -> Result<Self> {
        todo!()
    }
    pub fn norm(&self) -> Result<f64> {
        todo!()
    }
}
impl std::fmt::Display for SelectedRows {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
