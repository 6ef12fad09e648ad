use crate::{DType, Element, Result};
mod grouping;
mod rows;
pub use rows::{MergedRows, SelectedRows};
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Dense,
    Rows,
}
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor;
impl Tensor {
    pub fn new<T: Element>(shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self> {
        todo!()
    }
    pub fn zeros(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        todo!()
    }
    pub fn from_fn<T: Element>(
        shape: impl AsRef<[usize]>,
        value: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        todo!()
    }
    pub fn shape(&self) -> &[usize] {
        todo!()
    }
    pub fn dtype(&self) -> DType {
        todo!()
    }
    pub fn shares_memory(&self, other: &Self) -> bool {
        todo!()
    }
    pub fn slice(&self, axis: usize, range: std::ops::Range<usize>) -> Result<Self> {
        todo!()
    }
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self> {
        todo!()
    }
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        todo!()
    }
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        todo!()
    }
    pub fn gather(&self, rows: &[i64]) -> Result<Self> {
        todo!()
    }
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        todo!()
    }
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        todo!()
    }
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        todo!()
    }
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        todo!()
    }
}
impl std::fmt::Display for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
