//! Traces an optimizer's expression, with its weight decay, into one assignment.

use super::row::{State, placeholder};
use super::{Decay, Optimizer, Reach, Row};
use crate::graph::Type;
use crate::graph::formula::Formula;
use crate::graph::ir::{Ir, Value};
use crate::graph::op::{Op, Source, Weight};
use crate::{DType, Dim, Graph, Layout, Variable};

/// Adds the assignment that updates `parameter` by `gradient`, times `factor` if there is one.
/// Returns the weights whose rows should lie side by side, which are none unless it visits scattered rows.
#[track_caller]
pub(crate) fn add_update<'g>(
    name: &str,
    parameter: Variable<'g>,
    gradient: Variable<'g>,
    factor: Option<Variable<'g>>,
    optimizer: &dyn Optimizer,
) -> Vec<Value> {
    let (graph, shape, dtype) = (parameter.graph(), parameter.shape(), gradient.dtype());
    check_settings(graph, optimizer);
    let reach = match (gradient.layout(), optimizer.decay()) {
        (Layout::Dense, _) | (_, Decay::L2(_)) => Reach::AllRows,
        _ => optimizer.reach(),
    };
    let (rows, rest) = shape.split_first().unwrap_or((&Dim::ONE, &[]));
    let matrix = vec![*rows, Dim::product(rest)];
    let rate = graph.source(Source::RateFactor, DType::F64) * optimizer.learning_rate();
    let [old, seen_gradient] = [(); 2].map(|()| placeholder(gradient, matrix.clone()));
    let mut row = Row {
        weight: old,
        gradient: factor.map_or(seen_gradient, |factor| seen_gradient * factor.cast(dtype)),
        rate: rate.cast(dtype),
        parameter,
        name: name.into(),
        states: Vec::new(),
    };
    let scale = decay(&mut row, optimizer.decay(), rate, reach);
    let new = optimizer.update(&mut row).broadcast(matrix);
    let new = scale.map_or(new, |scale| new / scale);
    let mut targets = vec![State {
        stored: parameter,
        old,
        new,
    }];
    targets.append(&mut row.states);
    if graph.has_mistake() {
        return Vec::new();
    }

    let arguments = targets
        .iter()
        .map(|target| target.old)
        .chain([seen_gradient]);
    let mut arguments: Vec<_> = arguments.filter_map(|x| x.value).collect();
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
    graph.push(Op::Assign(formula, reach), &inputs);
    let neighbours =
        stored.filter(|weight| reach == Reach::TouchedRows && weight.ty() == parameter.ty());
    neighbours.filter_map(|weight| weight.value).collect()
}

#[track_caller]
fn check_settings(graph: &Graph, optimizer: &dyn Optimizer) {
    let (rate, allowed) = (optimizer.learning_rate(), 0.0..f64::INFINITY);
    let broken = match optimizer.decay() {
        _ if !allowed.contains(&rate) => "the learning rate must be finite, and not negative",
        Decay::L2(decay) if !allowed.contains(&decay) => {
            "the weight decay must be finite, and not negative"
        }
        Decay::Decoupled(decay) | Decay::Lazy(decay) if !(0.0..1.0).contains(&(decay * rate)) => {
            "the weight decay times the learning rate must be at least 0 and below 1"
        }
        _ => return,
    };
    graph.refuse("optimizer", &[], broken);
}

/// Applies `decay` to the row. Returns the table's new scale, if it needs one.
#[track_caller]
fn decay<'g>(
    row: &mut Row<'g>,
    decay: Decay,
    rate: Variable<'g>,
    reach: Reach,
) -> Option<Variable<'g>> {
    let (graph, dtype) = (rate.graph(), row.weight.dtype());
    match (decay, reach) {
        (Decay::None | Decay::Decoupled(0.0), _) => {}
        (Decay::L2(decay), _) => row.gradient = row.weight * decay + row.gradient,
        (Decay::Decoupled(decay), Reach::TouchedRows) => {
            let old = graph.weight(Weight::scale(&row.name), Type::dense(DType::F64, []));
            let new = old * (1.0 - rate * decay);
            graph.push(
                Op::Assign(Formula::argument(1), Reach::AllRows),
                &[old, new],
            );
            row.weight = row.weight * new.cast(dtype);
            return Some(new.cast(dtype));
        }
        (Decay::Decoupled(decay) | Decay::Lazy(decay), _) => {
            row.weight = row.weight * (1.0 - rate * decay).cast(dtype)
        }
    }
    None
}

/// Single numbers are computed once, outside the formula, and so cannot depend on the row.
fn trace(ir: &Ir, results: &[Value], arguments: &mut Vec<Value>) -> Option<Formula> {
    let (first, known) = (ir.producer_index(arguments[0]), arguments.len());
    let formula = Formula::trace(
        ir,
        results,
        &|value| !ir.ty(value).shape.is_empty(),
        false,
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
