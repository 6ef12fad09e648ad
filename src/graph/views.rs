//! Rearranges elements. All but `concat` only change how memory is read.

use std::ops::Range;

use super::op::Op;
use super::{Dim, IntoShape, Variable};

impl Variable<'_> {
    /// The same elements, in row-major order, in another shape.
    #[track_caller]
    pub fn reshape(self, shape: impl IntoShape) -> Self {
        self.reshaped_by(Op::Reshape, shape.into_shape())
    }

    /// Repeats axes of size 1, and adds axes in front.
    #[track_caller]
    pub fn broadcast(self, shape: impl IntoShape) -> Self {
        self.reshaped_by(Op::Broadcast, shape.into_shape())
    }

    #[track_caller]
    fn reshaped_by(self, op: fn(Vec<Dim>) -> Op, shape: Vec<Dim>) -> Self {
        if shape == self.shape() {
            return self;
        }
        self.then(op(shape))
    }

    /// All elements, along one axis.
    #[track_caller]
    pub fn flatten(self) -> Self {
        self.reshape([self.ty().count()])
    }

    /// Adds an axis of size 1, which is `axis` in the result.
    #[track_caller]
    pub fn unsqueeze(self, axis: isize) -> Self {
        let mut shape = self.shape();
        match (if axis < 0 { shape.len() + 1 } else { 0 }).checked_add_signed(axis) {
            Some(index) if index <= shape.len() => shape.insert(index, Dim::ONE),
            _ => {
                return self.graph.refuse(
                    "unsqueeze",
                    &[self],
                    &format!("there is no axis {axis}"),
                );
            }
        }
        self.reshape(shape)
    }

    /// Reorders the axes: axis `i` of the result is `axes[i]`.
    #[track_caller]
    pub fn permute(self, axes: &[usize]) -> Self {
        self.then(Op::Permute(axes.to_vec()))
    }

    /// Exchanges two axes.
    #[track_caller]
    pub fn transpose(self, a: isize, b: isize) -> Self {
        let mut axes: Vec<usize> = (0..self.shape().len()).collect();
        if let (Some(a), Some(b)) = (self.axis("transpose", a), self.axis("transpose", b)) {
            axes.swap(a, b);
        }
        self.permute(&axes)
    }

    /// Part of an axis whose size is a constant.
    #[track_caller]
    pub fn slice(self, axis: isize, range: Range<usize>) -> Self {
        let length = range
            .end
            .checked_sub(range.start)
            .map_or(Dim::INVALID, Dim::from);
        match self.axis("slice", axis) {
            Some(axis) => self.then(Op::Slice {
                axis,
                start: range.start.into(),
                length,
            }),
            None => self.graph.stand_in(),
        }
    }

    /// Joins `parts` along an axis.
    ///
    /// # Panics
    ///
    /// If there are no parts, since there is then no graph to keep the mistake.
    #[track_caller]
    pub fn concat(parts: &[Self], axis: isize) -> Self {
        let first = *parts.first().expect("concat needs at least one part");
        match first.axis("concat", axis) {
            Some(_) if parts.len() == 1 => first,
            Some(axis) => first.graph.apply(Op::Concat(axis), parts),
            None => first.graph.stand_in(),
        }
    }
}
