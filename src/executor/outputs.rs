//! The results of a step.

use crate::compile::Fetch;
use crate::error::ensure;
use crate::kernels::{Frame, View};
use crate::{Element, Error, MergedRows, Result, SelectedRows, Tensor};

/// The values that the last step fetched, in the order in which they were asked for.
#[derive(Clone, Copy)]
pub struct Outputs<'a> {
    pub(super) frame: Option<Frame<'a>>,
    pub(super) views: &'a [View],
    pub(super) fetches: &'a [Fetch],
}

impl<'a> Outputs<'a> {
    /// Without those from `count` on, which are for the crate's own use.
    pub(crate) fn first(self, count: usize) -> Self {
        Self {
            fetches: &self.fetches[..count],
            ..self
        }
    }

    /// The bytes of the distinct rows of an output that is rows, and of their slices.
    pub(crate) fn row_bytes(&self, index: usize) -> Result<[&'a [u8]; 2]> {
        let (frame, Fetch::Rows { first, .. }) = self.fetch(index)? else {
            unreachable!("output {index} is rows");
        };
        Ok([first, first + 1].map(|output| frame.bytes(&self.views[output]).as_slice()))
    }

    fn fetch(&self, index: usize) -> Result<(Frame<'a>, Fetch)> {
        ensure!(index < self.fetches.len(), "there is no output {index}");
        let frame = self
            .frame
            .ok_or_else(|| Error::Invalid("the last step gave no outputs".into()))?;
        Ok((frame, self.fetches[index]))
    }

    /// The elements of a dense output, in row-major order, without a copy.
    pub fn values<T: Element>(&self, index: usize) -> Result<&'a [T]> {
        match self.fetch(index)? {
            (frame, Fetch::Dense(output)) if self.views[output].dtype == T::DTYPE => {
                Ok(frame.flat(&self.views[output]).as_slice())
            }
            _ => Err(Error::Invalid(format!(
                "output {index} is not dense {}",
                T::DTYPE
            ))),
        }
    }

    /// A copy of an output. Rows are made dense.
    pub fn tensor(&self, index: usize) -> Result<Tensor> {
        match self.fetch(index)? {
            (frame, Fetch::Dense(output)) => copied(&frame, &self.views[output]),
            _ => self.rows(index)?.to_dense(),
        }
    }

    /// A copy of an output that is rows.
    pub fn rows(&self, index: usize) -> Result<MergedRows> {
        let (frame, Fetch::Rows { first, height }) = self.fetch(index)? else {
            return Err(Error::Invalid(format!("output {index} is not rows")));
        };
        let rows = frame.flat(&self.views[first]).as_slice().to_vec();
        let values = copied(&frame, &self.views[first + 1])?;
        SelectedRows::new(frame.size(height), rows, values).map(MergedRows::from_sorted)
    }
}

fn copied(frame: &Frame, view: &View) -> Result<Tensor> {
    let shape: Vec<_> = view.shape.iter().map(|dim| frame.size(*dim)).collect();
    Tensor::from_bytes(view.dtype, &shape, |bytes| {
        bytes.copy_from_slice(frame.bytes(view).as_slice());
        Ok(())
    })
}
