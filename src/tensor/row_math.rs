//! Arithmetic on selected rows. What is not linear needs them merged.

use super::support::{ADD_ROWS, CLAMP_ROWS, SCALE_ROWS};
use crate::error::ensure;
use crate::{Array, Complex64, DType, Element, MergedRows, Result, SelectedRows, Tensor, dispatch};

impl SelectedRows {
    /// The rows of `dense` that are not all zero.
    pub fn from_dense(dense: &Tensor) -> Result<MergedRows> {
        ensure!(!dense.shape().is_empty(), "a single number has no rows");
        let (height, nonzero) = (dense.shape()[0], dense.cast(DType::Bool)?.contiguous()?);
        let all = nonzero
            .as_slice::<bool>()?
            .chunks((dense.count() / height.max(1)).max(1));
        let rows: Vec<i64> = (0..)
            .zip(all)
            .filter_map(|(row, flags)| flags.contains(&true).then_some(row))
            .collect();
        let values = dense.gather(&rows)?;
        Self::new(height, rows, values).map(MergedRows::from_sorted)
    }

    /// The sum, which lists the rows of both.
    pub fn add(&self, other: &Self) -> Result<Self> {
        self.check_like(other)?;
        let rows = [self.rows(), other.rows()].concat();
        let (first, second) = (self.values().contiguous()?, other.values().contiguous()?);
        let values = Tensor::from_bytes(
            self.dtype(),
            &[&[rows.len()], &self.shape[1..]].concat(),
            |bytes| {
                let (head, tail) = bytes.split_at_mut(first.bytes()?.len());
                head.copy_from_slice(first.bytes()?);
                tail.copy_from_slice(second.bytes()?);
                Ok(())
            },
        )?;
        Self::new(self.height(), rows, values)
    }

    /// Adds these rows to `dense`, at the cost of the rows alone.
    pub fn add_to(&self, dense: &mut Tensor) -> Result<()> {
        self.check_like(dense)?;
        ADD_ROWS.require("add_to", self.place(), self.dtype())?;
        let mut rows = self.rows().to_vec();
        rows.sort_unstable();
        rows.dedup();
        let old = dense.gather(&rows)?;
        Self::new(self.height(), rows, old)?
            .add(self)?
            .merge()?
            .overwrite(dense)
    }

    /// Each element times `factor`.
    pub fn scale(&self, factor: f64) -> Result<Self> {
        SCALE_ROWS.require("scale", self.place(), self.dtype())?;
        self.mapped(|x| x * factor)
    }

    fn check_like(&self, other: &dyn Array) -> Result<()> {
        ensure!(
            (self.dtype(), self.shape()) == (other.dtype(), other.shape()),
            "rows of {}{:?} cannot be added to {}{:?}",
            self.dtype(),
            self.shape(),
            other.dtype(),
            other.shape()
        );
        Ok(())
    }

    /// `Complex64` holds any float exactly, so each element rounds once.
    fn mapped(&self, map: impl Fn(Complex64) -> Complex64) -> Result<Self> {
        let mut values = self.values().clone();
        dispatch!(self.dtype(), T => values.as_mut_slice::<T>()?.iter_mut().for_each(|x| *x = map(x.cast()).cast()));
        Self::new(self.height(), self.rows().to_vec(), values)
    }
}

impl MergedRows {
    /// Each element moved into a range, which must hold zero, as the absent rows do.
    pub fn clamp(&self, low: f64, high: f64) -> Result<Self> {
        CLAMP_ROWS.require("clamp", self.place(), self.dtype())?;
        ensure!(
            low <= 0.0 && 0.0 <= high,
            "clamping to {low}..={high} would change the absent rows; call to_dense first"
        );
        self.mapped(|x| x.re.clamp(low, high).into())
            .map(Self::from_sorted)
    }

    /// The root of the sum of the elements' squared magnitudes.
    pub fn norm(&self) -> Result<f64> {
        SCALE_ROWS.require("norm", self.place(), self.dtype())?;
        let values = self.values().contiguous()?;
        Ok(dispatch!(self.dtype(), T => norm(values.as_slice::<T>()?)))
    }
}

fn norm<T: Element>(values: &[T]) -> f64 {
    let wide = || values.iter().map(|x| x.cast::<Complex64>());
    // Measured in units of the largest part, so that no square overflows.
    let unit = wide()
        .fold(f64::MIN_POSITIVE, |unit, x| {
            unit.max(x.re.abs()).max(x.im.abs())
        })
        .min(f64::MAX);
    wide()
        .fold(0.0, |sum, x| sum + (x / unit).norm_sqr())
        .sqrt()
        * unit
}
