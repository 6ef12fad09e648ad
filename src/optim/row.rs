//! A row of a parameter, as an optimizer sees it.

use crate::graph::op::{Op, Role, Source, Weight};
use crate::graph::{Operand, Type};
use crate::{Dim, Variable};

/// One row of a parameter, as an [`Optimizer`](super::Optimizer) sees it. A row is a slice along the first axis.
pub struct Row<'g> {
    /// The row's weights before this step.
    pub weight: Variable<'g>,
    /// Their gradient, summed over every use of the row.
    pub gradient: Variable<'g>,
    /// The learning rate in this step.
    pub rate: Variable<'g>,
    pub(super) parameter: Variable<'g>,
    pub(super) name: String,
    pub(super) states: Vec<State<'g>>,
}

pub(super) struct State<'g> {
    pub stored: Variable<'g>,
    pub old: Variable<'g>,
    pub new: Variable<'g>,
}

impl<'g> Row<'g> {
    /// A number that the optimizer keeps for each weight.
    #[track_caller]
    pub fn state(&mut self, name: &str, initial: f64) -> Variable<'g> {
        self.add_state(name, initial, self.parameter.shape(), self.weight.shape())
    }

    /// A number that the optimizer keeps for the whole row.
    #[track_caller]
    pub fn shared_state(&mut self, name: &str, initial: f64) -> Variable<'g> {
        let rows = self.weight.dim(0);
        self.add_state(name, initial, vec![rows], vec![rows, Dim::ONE])
    }

    #[track_caller]
    fn add_state(
        &mut self,
        name: &str,
        initial: f64,
        stored: Vec<Dim>,
        seen: Vec<Dim>,
    ) -> Variable<'g> {
        let state = Weight::serving(
            &self.name,
            &format!("/{name}"),
            Role::OptimizerState,
            initial,
        );
        let stored = self
            .weight
            .graph()
            .weight(state, Type::dense(self.weight.dtype(), stored));
        let old = placeholder(self.weight, seen);
        self.states.push(State {
            stored,
            old,
            new: old,
        });
        old
    }

    /// Sets the value that `state` has after this step, and returns it.
    #[track_caller]
    pub fn assign(&mut self, state: Variable<'g>, value: impl Operand<'g>) -> Variable<'g> {
        let value = value.into_variable(state).broadcast(state.shape());
        match self
            .states
            .iter_mut()
            .find(|known| known.old.value == state.value)
        {
            Some(known) => known.new = value,
            None => {
                _ = state
                    .graph()
                    .refuse("assign", &[state], "it is not this row's state")
            }
        }
        value
    }

    /// Keeps a moving average of `x`, from zero, and returns it with this step's `x` included.
    #[track_caller]
    pub fn average(&mut self, name: &str, x: Variable<'g>, kept: f64) -> Variable<'g> {
        if !(0.0..1.0).contains(&kept) {
            x.graph().refuse(
                "average",
                &[],
                "the part that is kept must be at least 0 and below 1",
            );
        }
        let average = self.state(name, 0.0);
        self.assign(average, average * kept + x * (1.0 - kept))
    }

    /// Keeps a sum of `x` of which each step keeps the part `momentum`, and returns it.
    #[track_caller]
    pub fn velocity(&mut self, x: Variable<'g>, momentum: f64) -> Variable<'g> {
        if momentum == 0.0 {
            return x;
        } else if !(0.0..1.0).contains(&momentum) {
            x.graph().refuse(
                "optimizer",
                &[],
                "the momentum must be at least 0 and below 1",
            );
        }
        let velocity = self.state("velocity", 0.0);
        self.assign(velocity, velocity * momentum + x)
    }

    /// `1 - kept^step`: the total weight that an [`average`](Self::average) has had so far.
    #[track_caller]
    pub fn warmth(&self, kept: f64) -> Variable<'g> {
        (1.0 - (self.weight.graph().step() * libm::log(kept)).exp()).cast(self.weight.dtype())
    }

    /// The sum of `x` over the row.
    #[track_caller]
    pub fn sum(&self, x: Variable<'g>) -> Variable<'g> {
        x.broadcast(self.weight.shape()).then(Op::RowSum)
    }

    /// The mean of `x` over the row.
    #[track_caller]
    pub fn mean(&self, x: Variable<'g>) -> Variable<'g> {
        self.sum(x).per(self.weight.dim(1))
    }
}

pub(super) fn placeholder(like: Variable, shape: Vec<Dim>) -> Variable {
    like.graph().apply(
        Op::Source(Source::Placeholder, Type::dense(like.dtype(), shape)),
        &[],
    )
}
