//! Sums, means and maxima.

use super::op::{Op, Reduction, Source};
use super::{Dim, Variable};

impl Variable<'_> {
    #[track_caller]
    fn reduce(self, reduction: Reduction, axis: isize) -> Self {
        match self.axis(Op::Reduce(reduction, 0).name(), axis) {
            Some(axis) => self.then(Op::Reduce(reduction, axis)),
            None => self.graph.stand_in(),
        }
    }

    /// The sum of all elements.
    #[track_caller]
    pub fn sum(self) -> Self {
        self.flatten().sum_axis(0)
    }

    /// The sum along an axis, which is removed.
    #[track_caller]
    pub fn sum_axis(self, axis: isize) -> Self {
        self.reduce(Reduction::Sum, axis)
    }

    /// The mean of all elements. The mean of none is zero.
    #[track_caller]
    pub fn mean(self) -> Self {
        self.flatten().mean_axis(0)
    }

    /// The mean along an axis, which is removed.
    #[track_caller]
    pub fn mean_axis(self, axis: isize) -> Self {
        self.sum_axis(axis).per(self.dim(axis))
    }

    /// The largest along an axis, which is removed. Ties share the gradient.
    #[track_caller]
    pub fn max_axis(self, axis: isize) -> Self {
        self.reduce(Reduction::Max, axis)
    }

    /// Divides a sum by its number of terms, or by 1 if it has none.
    #[track_caller]
    pub(crate) fn per(self, terms: Dim) -> Self {
        match terms.as_constant() {
            Some(terms) => self / terms.max(1) as f64,
            None => {
                self / self
                    .graph
                    .source(Source::Size(terms), self.dtype())
                    .maximum(1.0)
            }
        }
    }
}
