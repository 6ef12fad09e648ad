//! Traces an optimizer's expression into one assignment.

use super::{Optimizer, Reach};
use crate::graph::formula::Formula;
use crate::graph::ir::{Ir, Value};
use crate::graph::op::{Op, Role, Source};
use crate::graph::{Operand, Type};
use crate::{DType, Dim, Init, Layout, Variable};

/// One row of a parameter, as an [`Optimizer`] sees it. A row is a slice along the first axis.
pub struct Row<'g> {
    /// The row's weights before this step.
    pub weight: Variable<'g>,
    /// Their gradient, summed over every use of the row.
    pub gradient: Variable<'g>,
    /// The learning rate in this step.
    pub rate: Variable<'g>,
    parameter: Variable<'g>,
    name: String,
    states: Vec<State<'g>>,
}

struct State<'g> {
    stored: Variable<'g>,
    old: Variable<'g>,
    new: Variable<'g>,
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
        let (name, ty) = (
            format!("{}/{name}", self.name),
            Type::dense(self.weight.dtype(), stored),
        );
        let stored =
            self.weight
                .graph()
                .weight(&name, ty, Init::Constant(initial), Role::OptimizerState);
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
}

fn placeholder(like: Variable, shape: Vec<Dim>) -> Variable {
    like.graph().apply(
        Op::Source(Source::Placeholder, Type::dense(like.dtype(), shape)),
        &[],
    )
}

/// Adds the assignment that updates `parameter`. Returns the weights whose rows should lie side by
/// side, which are none unless it visits scattered rows.
#[track_caller]
pub(crate) fn add_update<'g>(
    name: &str,
    parameter: Variable<'g>,
    gradient: Variable<'g>,
    optimizer: &dyn Optimizer,
) -> Vec<Value> {
    let (graph, shape) = (parameter.graph(), parameter.shape());
    if !(0.0..f64::INFINITY).contains(&optimizer.learning_rate()) {
        graph.refuse(
            "optimizer",
            &[],
            "the learning rate must be finite, and not negative",
        );
    }
    let (rows, rest) = shape.split_first().unwrap_or((&Dim::ONE, &[]));
    let matrix = vec![*rows, Dim::product(rest)];
    let rate = graph.source(Source::RateFactor, DType::F64) * optimizer.learning_rate();
    let (weight, seen_gradient) = (
        placeholder(gradient, matrix.clone()),
        placeholder(gradient, matrix.clone()),
    );
    let mut row = Row {
        weight,
        gradient: seen_gradient,
        rate: rate.cast(gradient.dtype()),
        parameter,
        name: name.into(),
        states: Vec::new(),
    };
    let new = optimizer.update(&mut row).broadcast(matrix);
    let mut targets = vec![State {
        stored: parameter,
        old: weight,
        new,
    }];
    targets.append(&mut row.states);
    if graph.has_mistake() {
        return Vec::new();
    }

    let mut arguments: Vec<_> = targets
        .iter()
        .map(|target| target.old)
        .chain([seen_gradient])
        .filter_map(|x| x.value)
        .collect();
    let results: Vec<_> = targets
        .iter()
        .filter_map(|target| target.new.value)
        .collect();
    let Some(formula) = trace(&graph.ir(), &results, &mut arguments) else {
        let rule = "it can use only element-wise operations, Row::sum and single numbers";
        graph.refuse(&format!("the optimizer of \"{name}\""), &[], rule);
        return Vec::new();
    };
    let scalars = arguments[targets.len() + 1..]
        .iter()
        .map(|value| graph.variable(*value));
    let stored = targets.iter().map(|target| target.stored);
    let inputs: Vec<_> = stored.clone().chain([gradient]).chain(scalars).collect();
    let reach = if gradient.layout() == Layout::Rows {
        optimizer.reach()
    } else {
        Reach::AllRows
    };
    graph.push(Op::Assign(formula, reach), &inputs);
    let neighbours =
        stored.filter(|weight| reach == Reach::TouchedRows && weight.ty() == parameter.ty());
    neighbours.filter_map(|weight| weight.value).collect()
}

/// Single numbers are computed once, outside the formula, and so cannot depend on the row.
fn trace(ir: &Ir, results: &[Value], arguments: &mut Vec<Value>) -> Option<Formula> {
    let (first, known) = (ir.producer_index(arguments[0]), arguments.len());
    let formula = Formula::trace(
        ir,
        results,
        &|value| !ir.ty(value).shape.is_empty(),
        arguments,
    )
    .ok()?;
    let mut of_the_row = arguments[..known].to_vec();
    for node in &ir.nodes[first..] {
        if node.inputs.iter().any(|input| of_the_row.contains(input)) {
            of_the_row.extend(&node.results);
        }
    }
    (!arguments[known..]
        .iter()
        .any(|scalar| of_the_row.contains(scalar)))
    .then_some(formula)
}
