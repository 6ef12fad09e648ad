//! How a parameter gets its first values.

use crate::Tensor;
use crate::tensor::random::Draws;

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

    /// Calls `store` with each offset below `count`, and the value of element `first + offset`.
    /// Tensors are copied by the caller.
    #[inline(always)]
    pub(crate) fn draw(
        &self,
        draws: Draws,
        first: usize,
        count: usize,
        mut store: impl FnMut(usize, f64),
    ) {
        let elements = (0..count).zip(first as u64..);
        match *self {
            Self::Zeros | Self::Tensor(_) => (0..count).for_each(|offset| store(offset, 0.0)),
            Self::Constant(value) => (0..count).for_each(|offset| store(offset, value)),
            Self::Uniform(limit) => elements.for_each(|(offset, index)| {
                store(offset, limit * f64::from(2.0 * draws.uniform(index) - 1.0));
            }),
            Self::Normal(deviation) => {
                let mut pair = [0.0; 2];
                for (offset, index) in elements {
                    if offset == 0 || index % 2 == 0 {
                        pair = draws.normal_pair(index / 2);
                    }
                    store(offset, deviation * f64::from(pair[index as usize % 2]));
                }
            }
        }
    }
}
