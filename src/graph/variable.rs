//! The handle to a value in a graph: its type, and what is neither arithmetic nor a view.

use std::sync::Arc;

use super::formula::Formula;
use super::ir::Value;
use super::op::{GradientRule, Op, Reach, Role, Source};
use super::{Dim, Graph, Operand, Type};
use crate::{DType, Layout};

/// A value in a [`Graph`]. It has a type, but no data.
///
/// Methods never fail. A broken rule is kept by the graph, and gives a stand-in value.
#[derive(Clone, Copy)]
pub struct Variable<'g> {
    pub(super) graph: &'g Graph,
    /// `None` in a stand-in.
    pub(crate) value: Option<Value>,
}

impl<'g> Variable<'g> {
    /// The graph that it belongs to.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    pub(crate) fn ty(self) -> Type {
        match self.value {
            Some(value) => self.graph.ir().ty(value).clone(),
            None => Type::dense(self.graph.dtype(), []),
        }
    }

    /// The size of each axis.
    pub fn shape(self) -> Vec<Dim> {
        self.ty().shape
    }

    /// The type of the elements.
    pub fn dtype(self) -> DType {
        self.ty().dtype
    }

    /// Whether it is dense or rows.
    pub fn layout(self) -> Layout {
        self.ty().layout
    }

    /// The size of one axis. Here and elsewhere, negative axes count from the end.
    #[track_caller]
    pub fn dim(self, axis: isize) -> Dim {
        self.axis("dim", axis)
            .map_or(Dim::ONE, |axis| self.shape()[axis])
    }

    /// The index of an axis, or a mistake.
    #[track_caller]
    pub(super) fn axis(self, operator: &str, axis: isize) -> Option<usize> {
        let rank = self.shape().len();
        let index = (if axis < 0 { rank } else { 0 }).checked_add_signed(axis);
        let index = index.filter(|index| *index < rank);
        if index.is_none() {
            self.graph
                .refuse(operator, &[self], &format!("there is no axis {axis}"));
        }
        index
    }

    #[track_caller]
    pub(crate) fn then(self, op: Op) -> Self {
        self.graph.apply(op, &[self])
    }

    /// A number with this variable's element type.
    #[track_caller]
    pub(crate) fn scalar(self, value: f64) -> Self {
        self.graph.source(Source::Scalar(value), self.dtype())
    }

    /// Converts the elements, as [`Element::cast`](crate::Element::cast) does.
    #[track_caller]
    pub fn cast(self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            return self;
        }
        self.then(Op::Cast(dtype))
    }

    /// Multiplies `[..., k]` by `[k, n]`, giving `[..., n]`.
    #[track_caller]
    pub fn matmul(self, right: Self) -> Self {
        self.graph.apply(Op::MatMul(None), &[self, right])
    }

    /// The same value, through which no gradient flows.
    #[track_caller]
    pub fn detach(self) -> Self {
        self.with_gradient([], |[], _, _| [])
    }

    /// The same value, with its own rule for the gradients of `inputs`. The rule is given the
    /// inputs, this value, and the gradient of this value. No other gradient flows through it.
    #[track_caller]
    pub fn with_gradient<const N: usize>(
        self,
        inputs: [Self; N],
        rule: impl for<'h> Fn([Variable<'h>; N], Variable<'h>, Variable<'h>) -> [Variable<'h>; N]
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let rule: GradientRule = Arc::new(move |inputs, result, upstream| {
            rule(std::array::from_fn(|index| inputs[index]), result, upstream).to_vec()
        });
        self.graph
            .apply(Op::WithGradient(rule), &[&[self], &inputs[..]].concat())
    }

    /// This value in a trainer's step, and `otherwise` in a predictor's.
    #[track_caller]
    pub fn when_training(self, otherwise: impl Operand<'g>) -> Self {
        let otherwise = otherwise.into_variable(self).broadcast(self.shape());
        self.graph.apply(Op::WhenTraining, &[self, otherwise])
    }

    /// Gives this state a new value at the end of each training step.
    #[track_caller]
    pub fn assign(self, value: impl Operand<'g>) {
        let value = value.into_variable(self).broadcast(self.shape());
        let Some(target) = self.value else { return };
        let ir = self.graph.ir();
        let is_state = ir
            .producer(target)
            .op
            .weight()
            .is_some_and(|w| w.role == Role::State);
        let mut nodes = ir.nodes.iter();
        let taken = nodes.any(|node| node.inputs[..node.op.targets()].contains(&target));
        drop(ir);
        if !is_state || taken || value.dtype() != self.dtype() {
            let rule = "the target must be state of the value's type, and be assigned only once";
            self.graph.refuse("assign", &[self, value], rule);
        }
        self.graph.push(
            Op::Assign(Formula::argument(1), Reach::AllRows),
            &[self, value],
        );
    }
}

impl std::fmt::Debug for Variable<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.value {
            Some(value) => write!(f, "{value} : {}", self.graph.ir().type_text(&self.ty())),
            None => f.write_str("(after a mistake)"),
        }
    }
}
