//! What a tensor of the pool holds.

use crate::device::{ALIGNMENT, Span};
use crate::error::ensure;
use crate::tensor::copy::Elements;
use crate::tensor::random::Draws;
use crate::tensor::{checked_count, row_major};
use crate::{DType, Error, Init, Result, Tensor, dispatch};

/// A tensor's type, shape and first values.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) init: Option<Init>,
}

impl Spec {
    /// A tensor with no first values: it holds whatever the last user of its bytes left there.
    pub fn new(dtype: DType, shape: impl AsRef<[usize]>) -> Self {
        Self {
            dtype,
            shape: shape.as_ref().to_vec(),
            init: None,
        }
    }

    /// Gives it first values, which are written when the pool is allocated.
    pub fn init(mut self, init: Init) -> Self {
        self.init = Some(init);
        self
    }

    /// After this, its size can be computed and aligned without overflow.
    pub(super) fn check(&self, name: &str) -> Result<()> {
        let count = checked_count(&self.shape)?;
        ensure!(count > 0, "\"{name}\" has no elements");
        let bytes = count.saturating_mul(self.dtype.size());
        let aligned = bytes.checked_next_multiple_of(ALIGNMENT);
        aligned.ok_or(Error::OutOfMemory { bytes })?;
        let fits = self.init.as_ref().map(|init| init.check(&self.shape));
        let refuse = |rule| Error::Invalid(format!("\"{name}\": {rule}"));
        fits.unwrap_or(Ok(())).map_err(refuse)
    }

    pub(super) fn check_type(&self, name: &str, dtype: DType) -> Result<()> {
        let held = self.dtype;
        ensure!(held == dtype, "\"{name}\" holds {held}, not {dtype}");
        Ok(())
    }

    /// Whether the two have one initializer, in which NaN equals itself.
    pub(super) fn starts_like(&self, other: &Self) -> bool {
        let same_bytes = |a: &Tensor, b: &Tensor| -> Result<bool> {
            Ok(a.contiguous()?.bytes()? == b.contiguous()?.bytes()?)
        };
        self.init == other.init
            || match (&self.init, &other.init) {
                (Some(Init::Constant(a)), Some(Init::Constant(b))) => a.is_nan() && b.is_nan(),
                (Some(Init::Tensor(a)), Some(Init::Tensor(b))) => {
                    a.dtype() == b.dtype() && same_bytes(a, b).is_ok_and(|same| same)
                }
                _ => false,
            }
    }

    /// Checks that, from `offset` on, it lies inside an `outer` tensor of `size` elements.
    pub(super) fn check_inside(
        &self,
        name: &str,
        offset: usize,
        outer: &str,
        size: usize,
    ) -> Result<()> {
        let count = self.count();
        ensure!(
            offset.checked_add(count).is_some_and(|end| end <= size),
            "\"{name}\" would overrun \"{outer}\": {count} elements from {offset} on, in {size}"
        );
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn bytes(&self) -> usize {
        self.count() * self.dtype.size()
    }

    /// Writes the first values, if there are any, to the start of zeroed bytes.
    pub(super) fn initialize(&self, bytes: &mut [u8], draws: Draws) {
        let (bytes, dtype) = (Span::writable(bytes), self.dtype);
        match &self.init {
            None | Some(Init::Zeros) => {}
            Some(Init::Tensor(tensor)) => {
                tensor.copy_to(Elements { bytes, dtype }, &row_major(&self.shape));
            }
            Some(init) => dispatch!(dtype, T => {
                init.draw(draws, 0, bytes.cast::<T>().part(0, self.count()).into_mut_slice(), 1.0);
            }),
        }
    }
}

impl std::fmt::Display for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}
