//! Adds to a graph the gradients of its parameters, their clipping and their updates.

use std::rc::Rc;

use crate::graph::ir::Value;
use crate::graph::op::Op;
use crate::optim::{Optimizer, add_update};
use crate::passes::reached_gradients;
use crate::{DType, Error, Graph, Result, Variable};

/// A parameter that is not frozen.
#[derive(Clone)]
pub(super) struct Trained<'o> {
    pub name: String,
    pub optimizer: Rc<dyn Optimizer + 'o>,
}

impl Trained<'_> {
    pub(super) fn parameter<'g>(&self, graph: &'g Graph) -> Variable<'g> {
        graph
            .find(&self.name)
            .expect("forks have the same parameters")
    }
}

pub(super) fn gradients_of<'g>(
    loss: Variable<'g>,
    trained: &[Trained],
) -> Result<Vec<Variable<'g>>> {
    let parameters: Vec<_> = trained
        .iter()
        .map(|trained| trained.parameter(loss.graph()))
        .collect();
    let gradients = reached_gradients(loss, &parameters);
    loss.graph().verify()?;
    let found = gradients
        .into_iter()
        .zip(trained)
        .map(|(gradient, Trained { name, .. })| {
            gradient.ok_or_else(|| {
                Error::Invalid(format!(
                    "the loss does not depend on the parameter \"{name}\"; remove or freeze it"
                ))
            })
        });
    found.collect()
}

/// Each gradient is multiplied by `factor`, an `f64`, and then all are clipped to the norm `limit`.
/// Returns the groups of weights whose rows should lie side by side.
pub(super) fn add_updates<'g>(
    trained: &[Trained],
    gradients: &[Variable<'g>],
    mut factor: Option<Variable<'g>>,
    limit: Option<f64>,
) -> Vec<Vec<Value>> {
    let graph = gradients[0].graph();
    if let Some(limit) = limit {
        let squares = gradients
            .iter()
            .map(|gradient| squared_norm(*gradient).cast(DType::F64));
        let norm = squares
            .reduce(|sum, square| sum + square)
            .expect("a trainer has parameters")
            .sqrt();
        let norm = factor.map_or(norm, |factor| norm * factor);
        graph.push(Op::Check("gradient's norm"), &[norm]);
        let shrink = (limit / (norm + 1e-6)).minimum(1.0);
        factor = Some(factor.map_or(shrink, |factor| shrink * factor));
    }
    let updates = trained.iter().zip(gradients).map(|(trained, gradient)| {
        add_update(
            &trained.name,
            trained.parameter(graph),
            *gradient,
            factor,
            &*trained.optimizer,
        )
    });
    updates.filter(|weights| weights.len() > 1).collect()
}

fn squared_norm(gradient: Variable) -> Variable {
    match gradient.distinct_rows() {
        Some(rows) => gradient.then(Op::SquaredRows(rows.dim(0))).sum(),
        None => gradient.square().sum(),
    }
}
