//! A tall tensor of which only some rows are stored.

use std::fmt;
use std::ops::Deref;

use super::dense::{check_rows, checked_count};
use super::grouping::sort_by_row;
use super::support::ADD_ROWS;
use crate::error::ensure;
use crate::{Complex32, Complex64, DType, Element, Result, Tensor};

pub(super) const MAX_HEIGHT: u64 = 1 << 48;

/// Some rows of a tensor. They may repeat and come in any order: repeats add up, and absent rows
/// are zero.
#[derive(Clone, Debug)]
pub struct SelectedRows {
    pub(super) shape: Vec<usize>,
    rows: Vec<i64>,
    values: Tensor,
}

/// [`SelectedRows`] whose rows are sorted and unique.
#[derive(Clone, Debug)]
pub struct MergedRows(SelectedRows);

impl SelectedRows {
    /// `values` has one slice along its first axis for each of `rows`, which are below `height`.
    pub fn new(height: usize, rows: Vec<i64>, values: Tensor) -> Result<Self> {
        ensure!(
            values.shape().first() == Some(&rows.len()),
            "{} rows do not match values of shape {:?}",
            rows.len(),
            values.shape()
        );
        ensure!(
            height as u64 <= MAX_HEIGHT && u32::try_from(rows.len()).is_ok(),
            "the height can be at most 2^48, and fewer than 2^32 rows can be listed"
        );
        check_rows(&rows, height)?;
        let shape = [&[height], &values.shape()[1..]].concat();
        checked_count(&shape)?;
        Ok(Self {
            shape,
            rows,
            values,
        })
    }

    /// The number of rows in the tensor that this stands for.
    pub fn height(&self) -> usize {
        self.shape[0]
    }

    /// The row that each slice of the values belongs to.
    pub fn rows(&self) -> &[i64] {
        &self.rows
    }

    /// The stored slices.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// Adds up repeated rows, each in the order given.
    pub fn merge(&self) -> Result<MergedRows> {
        ADD_ROWS.require("merge", self.values.place(), self.values.dtype())?;
        let mut entries: Vec<(i64, usize)> = self.rows.iter().copied().zip(0..).collect();
        let spare = &mut entries.clone();
        sort_by_row(&mut entries, spare, self.height(), |entry| entry.0 as u64);
        let groups: Vec<_> = entries.chunk_by(|a, b| a.0 == b.0).collect();
        Ok(MergedRows(Self {
            shape: self.shape.clone(),
            rows: groups.iter().map(|group| group[0].0).collect(),
            values: sum_groups(&self.values, &groups)?,
        }))
    }

    /// The whole tensor.
    pub fn to_dense(&self) -> Result<Tensor> {
        self.merge()?.to_dense()
    }
}

impl MergedRows {
    /// For rows that are known to be sorted and unique.
    pub(crate) fn from_sorted(rows: SelectedRows) -> Self {
        debug_assert!(rows.rows.is_sorted_by(|a, b| a < b));
        Self(rows)
    }

    /// The whole tensor.
    pub fn to_dense(&self) -> Result<Tensor> {
        let mut dense = Tensor::zeros(self.values.dtype(), &self.shape)?;
        self.overwrite(&mut dense)?;
        Ok(dense)
    }

    /// Replaces these rows of `dense`, which has their shape and type.
    pub(super) fn overwrite(&self, dense: &mut Tensor) -> Result<()> {
        let values = self.values.contiguous()?;
        let (from, to) = (values.bytes()?, dense.bytes_mut()?);
        let width = from.len() / self.rows.len().max(1);
        for (index, row) in self.rows.iter().enumerate() {
            to[*row as usize * width..][..width].copy_from_slice(&from[index * width..][..width]);
        }
        Ok(())
    }
}

impl fmt::Display for SelectedRows {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 20;
        let (shown, rest) = self.rows.split_at(self.rows.len().min(SHOWN));
        write!(
            f,
            "rows of {}{:?}: {shown:?} ",
            self.values.dtype(),
            self.shape
        )?;
        if !rest.is_empty() {
            write!(f, "and {} more ", rest.len())?;
        }
        f.write_str("are ")?;
        self.values.fmt(f)
    }
}

impl fmt::Display for MergedRows {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Deref for MergedRows {
    type Target = SelectedRows;

    fn deref(&self) -> &SelectedRows {
        &self.0
    }
}

/// Entries of one row, each with the index of its slice.
type Group<'a> = &'a [(i64, usize)];

fn sum_groups(values: &Tensor, groups: &[Group]) -> Result<Tensor> {
    match values.dtype() {
        DType::Bool => unreachable!("merge is not offered for bool"),
        DType::U8 => sum_with(values, groups, u8::wrapping_add),
        DType::I8 => sum_with(values, groups, i8::wrapping_add),
        DType::I16 => sum_with(values, groups, i16::wrapping_add),
        DType::I32 => sum_with(values, groups, i32::wrapping_add),
        DType::I64 => sum_with(values, groups, i64::wrapping_add),
        DType::F16 | DType::BF16 | DType::F32 => sum_with(values, groups, |a: f32, b| a + b),
        DType::F64 => sum_with(values, groups, |a: f64, b| a + b),
        DType::Complex64 => sum_with(values, groups, |a: Complex32, b| a + b),
        DType::Complex128 => sum_with(values, groups, |a: Complex64, b| a + b),
    }
}

fn sum_with<T: Element>(
    values: &Tensor,
    groups: &[Group],
    add: impl Fn(T, T) -> T,
) -> Result<Tensor> {
    let widened = values.cast(T::DTYPE)?.contiguous()?;
    let (terms, inner) = (widened.as_slice::<T>()?, &values.shape()[1..]);
    let width: usize = inner.iter().product();
    let mut sums = Tensor::zeros(T::DTYPE, [&[groups.len()], inner].concat())?;
    for (row, group) in sums.as_mut_slice()?.chunks_mut(width.max(1)).zip(groups) {
        for (_, index) in *group {
            for (sum, term) in row.iter_mut().zip(&terms[index * width..]) {
                *sum = add(*sum, *term);
            }
        }
    }
    sums.cast(values.dtype())
}
