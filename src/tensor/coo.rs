//! Sparse tensors by coordinate.
#![allow(missing_docs, unused)]
use crate::{DType, Result, SelectedRows, Tensor};
#[derive(Debug)]
pub struct SparseCoo;
#[derive(Debug)]
pub struct CoalescedCoo(SparseCoo);
impl std::ops::Deref for CoalescedCoo {
    type Target = SparseCoo;
    fn deref(&self) -> &SparseCoo {
        &self.0
    }
}
impl SparseCoo {
    pub fn new(shape: impl AsRef<[usize]>, indices: Tensor, values: Tensor) -> Result<Self> {
        todo!()
    }
    pub fn empty(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        sparse_axes: usize,
    ) -> Result<CoalescedCoo> {
        todo!()
    }
    pub fn from_dense(dense: &Tensor, sparse_axes: usize) -> Result<CoalescedCoo> {
        todo!()
    }
    pub fn from_rows(rows: &SelectedRows) -> Result<Self> {
        todo!()
    }
    pub fn to_rows(&self) -> Result<SelectedRows> {
        todo!()
    }
    pub fn coalesce(&self) -> Result<CoalescedCoo> {
        todo!()
    }
    pub fn indices(&self) -> &Tensor {
        todo!()
    }
    pub fn values(&self) -> &Tensor {
        todo!()
    }
}
