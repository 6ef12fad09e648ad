//! Prints tensors as nested lists.

use std::fmt::{Debug, Display, Formatter, Result};

use crate::{Element, Tensor, dispatch};

/// A tensor with more elements than this shows only the ends of its axes.
const SHOWN_WHOLE: usize = 1000;
const SHOWN_AT_EACH_END: usize = 3;

/// The formatter's precision applies to each element.
impl Display for Tensor {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{:?} ", self.dtype(), self.shape())?;
        if self.count() == 0 {
            return f.write_str("[]");
        }
        dispatch!(self.dtype(), T => print::<T>(self, self.shape(), 0, f))
    }
}

impl Debug for Tensor {
    fn fmt(&self, f: &mut Formatter) -> Result {
        Display::fmt(self, f)
    }
}

/// Prints the part with the trailing axes `shape` that starts at the row-major index `first`.
fn print<T: Element>(tensor: &Tensor, shape: &[usize], first: usize, f: &mut Formatter) -> Result {
    let Some((&size, inner)) = shape.split_first() else {
        return Display::fmt(&tensor.element::<T>(first), f);
    };
    let shortened = tensor.count() > SHOWN_WHOLE && size > 2 * SHOWN_AT_EACH_END;
    let [head, tail] = match shortened {
        true => [SHOWN_AT_EACH_END, size - SHOWN_AT_EACH_END],
        false => [size; 2],
    };
    for index in (0..head).chain(tail..size) {
        f.write_str(match index {
            0 => "[",
            _ if index == tail => ", ..., ",
            _ => ", ",
        })?;
        print::<T>(
            tensor,
            inner,
            first + index * inner.iter().product::<usize>(),
            f,
        )?;
    }
    f.write_str("]")
}
