//! How a parameter gets its first values.

use crate::tensor::random::Draws;
use crate::{Element, Tensor};

/// A parameter's first values. Random ones depend only on the seed, its name and the element.
#[derive(Clone, Debug, PartialEq)]
pub enum Init {
    /// All zero.
    Zeros,
    /// All this value.
    Constant(f64),
    /// Uniform between minus this limit and the limit.
    Uniform(f64),
    /// Normal around zero, with this standard deviation.
    Normal(f64),
    /// These values, cast to the parameter's type.
    Tensor(Tensor),
}

impl Init {
    /// Whether it can fill a tensor of this shape. The error is the rule that it breaks.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<(), &'static str> {
        match self {
            Self::Tensor(tensor) if tensor.shape() != shape => {
                Err("its first values must have its shape")
            }
            Self::Uniform(scale) | Self::Normal(scale) if !scale.is_finite() => {
                Err("the scale of its first values must be finite")
            }
            _ => Ok(()),
        }
    }

    /// Fills `elements` with the values from element `first` on, times `factor`. Tensors are copied
    /// by the caller.
    #[inline(always)]
    pub(crate) fn draw<T: Element>(
        &self,
        draws: Draws,
        first: usize,
        elements: &mut [T],
        factor: f64,
    ) {
        match *self {
            Self::Zeros | Self::Tensor(_) => elements.fill(T::default()),
            Self::Constant(value) => elements.fill((value * factor).cast()),
            Self::Uniform(limit) => {
                for (offset, element) in elements.iter_mut().enumerate() {
                    let unit = 2.0 * draws.uniform((first + offset) as u64) - 1.0;
                    *element = (limit * factor * f64::from(unit)).cast();
                }
            }
            Self::Normal(deviation) => {
                let mut pair = [0.0; 2];
                for (index, element) in (first..).zip(elements) {
                    if index == first || index % 2 == 0 {
                        pair = draws.normal_pair(index as u64 / 2);
                    }
                    *element = (deviation * factor * f64::from(pair[index % 2])).cast();
                }
            }
        }
    }
}
