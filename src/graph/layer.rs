#![allow(missing_docs, unused_variables, dead_code)]
use super::{Dim, Graph, Variable};
impl Variable<'_> {
    pub fn batched_matmul(self, right: Self) -> Self {
        todo!()
    }
}
impl Graph {
    pub fn positions(&self, count: impl Into<Dim>) -> Variable<'_> {
        todo!()
    }
}
