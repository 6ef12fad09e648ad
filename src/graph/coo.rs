//! Sparse matrices in a graph.

use super::op::Op;
use super::{Bags, Dim, Variable};
use crate::DType;

/// A sparse matrix whose entries are sorted by row, as those of a
/// [`CoalescedCoo`](crate::CoalescedCoo) are.
#[derive(Clone, Copy, Debug)]
pub struct Coo<'g>(Bags<'g>);

impl<'g> Coo<'g> {
    /// `indices` is `[2, entries]`, with the rows above the columns, and `values` is `[entries]`.
    #[track_caller]
    pub fn new(indices: Variable<'g>, values: Variable<'g>, rows: impl Into<Dim>) -> Self {
        let indices = indices.widened();
        if indices.dtype() != DType::I64 || indices.shape() != [2.into(), values.ty().count()] {
            let rule = "the indices must be integers, shaped [2, entries]";
            indices.graph.refuse("coo", &[indices, values], rule);
        }
        let [row, column] = [0, 1].map(|axis| indices.slice(0, axis..axis + 1).flatten());
        Self(Bags::ragged(column, row.then(Op::Offsets(rows.into()))).weighted(values))
    }

    /// The product with a dense matrix, whose gradient is rows.
    #[track_caller]
    pub fn matmul(self, right: Variable<'g>) -> Variable<'g> {
        right.bag_sum(self.0)
    }
}
