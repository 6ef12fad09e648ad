//! Tables read by key.
#![allow(missing_docs, unused)]
use super::{Bags, Graph, Init, IntoShape, Variable};
use crate::DType;
pub struct Keyed;
#[derive(Clone, Copy)]
pub struct KeyedTable<'g>(Variable<'g>);
impl Keyed {
    pub fn new(capacity: usize, width: usize, init: Init) -> Self {
        todo!()
    }
    pub fn admit_after(self, sightings: u8) -> Self {
        todo!()
    }
    pub fn stored_as(self, dtype: DType) -> Self {
        todo!()
    }
}
impl Graph {
    pub fn keyed_table(&self, name: &str, table: Keyed) -> KeyedTable<'_> {
        todo!()
    }
    pub fn parameter_as(
        &self,
        dtype: DType,
        name: &str,
        shape: impl IntoShape,
        init: Init,
    ) -> Variable<'_> {
        todo!()
    }
}
impl<'g> KeyedTable<'g> {
    pub fn parameter(self) -> Variable<'g> {
        todo!()
    }
    pub fn lookup(self, keys: Variable<'g>) -> Variable<'g> {
        todo!()
    }
    pub fn bag_sum(self, bags: Bags<'g>) -> Variable<'g> {
        todo!()
    }
    pub fn bag_mean(self, bags: Bags<'g>) -> Variable<'g> {
        todo!()
    }
}
