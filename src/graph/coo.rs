//! Sparse matrices in a graph.
#![allow(missing_docs, unused)]
use super::{Dim, Variable};
pub struct Coo<'g>(Variable<'g>);
impl<'g> Coo<'g> {
    pub fn new(indices: Variable<'g>, values: Variable<'g>, rows: impl Into<Dim>) -> Self {
        todo!()
    }
    pub fn matmul(self, right: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
