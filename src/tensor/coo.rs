//! A tensor of which only some entries are stored, each with its coordinates.

use std::fmt;
use std::ops::Deref;

use super::dense::{checked_count, row_major};
use super::rows::MAX_HEIGHT;
use super::support::ADD_ENTRIES;
use crate::error::ensure;
use crate::{Array, DType, MergedRows, Result, SelectedRows, Tensor};

/// Entries of a tensor, by their coordinates along its leading, *sparse* axes. They may repeat and
/// come in any order: repeats add up, and absent entries are zero.
#[derive(Clone, Debug)]
pub struct SparseCoo {
    pub(super) shape: Vec<usize>,
    indices: Tensor,
    values: Tensor,
}

/// [`SparseCoo`] whose coordinates are sorted and unique.
#[derive(Clone, Debug)]
pub struct CoalescedCoo(pub(super) SparseCoo);

/// The sparse axes of `shape`, and the dense ones.
fn split(shape: &[usize], sparse_axes: usize) -> Result<(&[usize], &[usize])> {
    checked_count(shape)?;
    ensure!(
        sparse_axes <= shape.len(),
        "{shape:?} does not have {sparse_axes} axes"
    );
    let (sparse, dense) = shape.split_at(sparse_axes);
    ensure!(
        checked_count(sparse)? as u64 <= MAX_HEIGHT,
        "the sparse axes {sparse:?} span more than 2^48 positions"
    );
    Ok((sparse, dense))
}

impl SparseCoo {
    /// `indices` is `i64[sparse axes, entries]`, and `values` is `[entries, dense axes...]`.
    pub fn new(shape: impl AsRef<[usize]>, indices: Tensor, values: Tensor) -> Result<Self> {
        let (shape, indices) = (shape.as_ref(), indices.contiguous()?);
        ensure!(
            indices.shape().len() == 2,
            "the indices need two axes, not {:?}",
            indices.shape()
        );
        let ((sparse, dense), entries) = (split(shape, indices.shape()[0])?, indices.shape()[1]);
        let expected = [&[entries], dense].concat();
        ensure!(
            values.shape() == expected,
            "the values must be {expected:?}, not {:?}",
            values.shape()
        );
        for (axis, along) in indices
            .as_slice::<i64>()?
            .chunks(entries.max(1))
            .enumerate()
        {
            for index in along {
                ensure!(
                    (*index as u64) < sparse[axis] as u64,
                    "index {index} is outside axis {axis} of {shape:?}"
                );
            }
        }
        Ok(Self {
            shape: shape.to_vec(),
            indices,
            values,
        })
    }

    /// A tensor with no entries.
    pub fn empty(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        sparse_axes: usize,
    ) -> Result<CoalescedCoo> {
        let (_, dense) = split(shape.as_ref(), sparse_axes)?;
        let values = Tensor::zeros(dtype, [&[0], dense].concat())?;
        Self::new(shape, Tensor::zeros(DType::I64, [sparse_axes, 0])?, values).map(CoalescedCoo)
    }

    /// The entries of `dense` that are not all zero.
    pub fn from_dense(dense: &Tensor, sparse_axes: usize) -> Result<CoalescedCoo> {
        let (sparse, inner) = split(dense.shape(), sparse_axes)?;
        let flat = dense.reshape([&[sparse.iter().product()], inner].concat())?;
        CoalescedCoo::from_positions(
            dense.shape(),
            sparse_axes,
            &SelectedRows::from_dense(&flat)?,
        )
    }

    /// The same tensor, with one sparse axis.
    pub fn from_rows(rows: &SelectedRows) -> Result<Self> {
        Self::new(
            &rows.shape,
            Tensor::new([1, rows.rows().len()], rows.rows())?,
            rows.values().clone(),
        )
    }

    /// The same tensor, as the rows that have entries.
    pub fn to_rows(&self) -> Result<MergedRows> {
        if self.sparse_axes() == 0 {
            return SelectedRows::from_dense(&self.to_dense()?);
        }
        // Renumbers the first axis to leave out the rows with no entry.
        let CoalescedCoo(mut compact) = self.coalesce()?;
        let (entries, mut rows) = (compact.values.shape()[0], Vec::new());
        for index in &mut compact.indices.as_mut_slice::<i64>()?[..entries] {
            if rows.last() != Some(index) {
                rows.push(*index);
            }
            *index = rows.len() as i64 - 1;
        }
        compact.shape[0] = rows.len();
        SelectedRows::new(self.shape[0], rows, CoalescedCoo(compact).to_dense()?)
            .map(MergedRows::from_sorted)
    }

    /// How many of the leading axes are sparse.
    pub fn sparse_axes(&self) -> usize {
        self.indices.shape()[0]
    }

    /// A column of coordinates for each entry.
    pub fn indices(&self) -> &Tensor {
        &self.indices
    }

    /// The entries.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// Sorts the entries, and adds up repeats in the order given.
    pub fn coalesce(&self) -> Result<CoalescedCoo> {
        ADD_ENTRIES.require("coalesce", self.place(), self.dtype())?;
        CoalescedCoo::from_positions(&self.shape, self.sparse_axes(), &self.positions()?.merge()?)
    }

    /// The whole tensor.
    pub fn to_dense(&self) -> Result<Tensor> {
        self.coalesce()?.to_dense()
    }

    /// The entries as rows, with the sparse axes numbered as one in row-major order.
    fn positions(&self) -> Result<SelectedRows> {
        let (sparse, entries) = (&self.shape[..self.sparse_axes()], self.values.shape()[0]);
        let mut positions = vec![0; entries];
        for (along, size) in self
            .indices
            .as_slice::<i64>()?
            .chunks(entries.max(1))
            .zip(sparse)
        {
            for (position, index) in positions.iter_mut().zip(along) {
                *position = *position * *size as i64 + index;
            }
        }
        SelectedRows::new(sparse.iter().product(), positions, self.values.clone())
    }
}

impl CoalescedCoo {
    fn from_positions(shape: &[usize], sparse_axes: usize, positions: &MergedRows) -> Result<Self> {
        let (strides, entries) = (row_major(&shape[..sparse_axes]), positions.rows().len());
        let indices = Tensor::from_fn([sparse_axes, entries], |at| {
            let (axis, entry) = (at / entries, at % entries);
            positions.rows()[entry] / strides[axis] as i64 % shape[axis] as i64
        })?;
        Ok(Self(SparseCoo {
            shape: shape.to_vec(),
            indices,
            values: positions.values().clone(),
        }))
    }

    /// The whole tensor.
    pub fn to_dense(&self) -> Result<Tensor> {
        MergedRows::from_sorted(self.positions()?)
            .to_dense()?
            .reshape(&self.shape)
    }
}

impl Deref for CoalescedCoo {
    type Target = SparseCoo;

    fn deref(&self) -> &SparseCoo {
        &self.0
    }
}

impl fmt::Display for SparseCoo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "coo of {}{:?}: {} are ",
            self.dtype(),
            self.shape,
            self.indices
        )?;
        self.values.fmt(f)
    }
}

impl fmt::Display for CoalescedCoo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
