//! What dense and sparse tensors have in common.

use crate::{
    CoalescedCoo, DType, Layout, MergedRows, Place, Result, SelectedRows, SparseCoo, Tensor,
};

/// A tensor of any layout.
pub trait Array {
    /// The size of each axis of the whole tensor.
    fn shape(&self) -> &[usize] {
        todo!()
    }
    /// The type of the elements.
    fn dtype(&self) -> DType {
        todo!()
    }
    /// Where the elements are.
    fn place(&self) -> Place {
        todo!()
    }
    /// How the elements are stored.
    fn layout(&self) -> Layout {
        todo!()
    }
    /// The whole tensor.
    fn to_dense(&self) -> Result<Tensor> {
        todo!()
    }
}
impl Array for Tensor {}
impl Array for SelectedRows {}
impl Array for MergedRows {}
impl Array for SparseCoo {}
impl Array for CoalescedCoo {}
