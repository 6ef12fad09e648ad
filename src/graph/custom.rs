//! Operators that users write.

use super::Type;
use crate::device::Span;
use crate::error::ensure;
use crate::{DType, Element, Result};

/// An operator with its own CPU code, for [`Graph::custom`](super::Graph::custom).
///
/// It has no gradient until [`Variable::with_gradient`](super::Variable::with_gradient) gives it one.
pub trait Operator: Send + Sync + 'static {
    /// The name that errors and the text form show.
    fn name(&self) -> &str;

    /// The types of the results, or the rule that the inputs break.
    fn types(&self, inputs: &[Type]) -> Result<Vec<Type>, String>;

    /// Writes every element of every result, from the inputs alone.
    fn run(&self, call: &mut Call) -> Result<()>;

    /// The body of a CUDA kernel that does the same. Without one, compiling for a GPU is an error.
    ///
    /// It sees `input0`, `shape0`, `output0` and so on for each input and result, and results start as
    /// zeros. `EACH(i, count) { ... }` shares a loop among the threads.
    fn cuda(&self) -> Option<String> {
        None
    }
}

/// One contiguous input or result of a call.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    pub bytes: Span<'a, u8>,
    pub dtype: DType,
    pub shape: &'a [usize],
}

/// The data of one run of an [`Operator`], in row-major order.
pub struct Call<'a> {
    pub(crate) inputs: &'a [Argument<'a>],
    pub(crate) outputs: &'a [Argument<'a>],
}

impl<'a> Call<'a> {
    /// The elements of an input.
    pub fn input<T: Element>(&self, index: usize) -> Result<&'a [T]> {
        Ok(typed(self.inputs, index)?.as_slice())
    }

    /// The shape that an input has in this step.
    pub fn input_shape(&self, index: usize) -> Result<&'a [usize]> {
        ensure!(index < self.inputs.len(), "there is no input {index}");
        Ok(self.inputs[index].shape)
    }

    /// The elements of a result. They start as zeros.
    pub fn output<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        Ok(typed(self.outputs, index)?.into_mut_slice())
    }
}

fn typed<'a, T: Element>(arguments: &[Argument<'a>], index: usize) -> Result<Span<'a, T>> {
    ensure!(
        arguments
            .get(index)
            .is_some_and(|argument| argument.dtype == T::DTYPE),
        "the operator has no {} at position {index}",
        T::DTYPE
    );
    Ok(arguments[index].bytes.cast())
}
