//! An array of any layout, as the dense tensors that a copy moves.

use crate::{Array, CoalescedCoo, MergedRows, Result, SelectedRows, SparseCoo, Tensor};

/// An array that [`copy_sync`](crate::copy_sync) and [`copy_async`](crate::copy_async) can carry:
/// a tensor of any layout.
pub trait Copyable: Array + Parts + Send + 'static {}

impl<A: Array + Parts + Send + 'static> Copyable for A {}

/// Users cannot name this trait, so `join` is given only copies of what `parts` gave.
pub trait Parts: Sized {
    /// Any indices, then the values.
    fn parts(&self) -> Result<Vec<Tensor>>;
    fn join(shape: &[usize], parts: &[Tensor]) -> Result<Self>;
}

impl Parts for Tensor {
    fn parts(&self) -> Result<Vec<Tensor>> {
        Ok(vec![self.clone()])
    }

    fn join(_: &[usize], parts: &[Tensor]) -> Result<Self> {
        Ok(parts[0].clone())
    }
}

impl Parts for SelectedRows {
    fn parts(&self) -> Result<Vec<Tensor>> {
        let rows = Tensor::new([self.rows().len()], self.rows())?;
        Ok(vec![rows, self.values().clone()])
    }

    fn join(shape: &[usize], parts: &[Tensor]) -> Result<Self> {
        Self::new(shape[0], parts[0].to_vec()?, parts[1].clone())
    }
}

impl Parts for MergedRows {
    fn parts(&self) -> Result<Vec<Tensor>> {
        SelectedRows::parts(self)
    }

    fn join(shape: &[usize], parts: &[Tensor]) -> Result<Self> {
        SelectedRows::join(shape, parts).map(Self::from_sorted)
    }
}

impl Parts for SparseCoo {
    fn parts(&self) -> Result<Vec<Tensor>> {
        Ok(vec![self.indices().clone(), self.values().clone()])
    }

    fn join(shape: &[usize], parts: &[Tensor]) -> Result<Self> {
        Self::new(shape, parts[0].clone(), parts[1].clone())
    }
}

impl Parts for CoalescedCoo {
    fn parts(&self) -> Result<Vec<Tensor>> {
        SparseCoo::parts(self)
    }

    fn join(shape: &[usize], parts: &[Tensor]) -> Result<Self> {
        SparseCoo::join(shape, parts).map(Self)
    }
}
