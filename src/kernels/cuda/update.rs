//! Runs an assignment's formula row by row, in place. One generator serves every optimizer.

use super::Launch;
use super::code::{Code, dealt, named_draws, type_name};
use super::formula::evaluate;
use super::rows::{declare_gradient, each_row};
use crate::graph::formula::{Formula, Term};
use crate::graph::ir::Node;
use crate::graph::op::{Reach, Weight};
use crate::kernels::Context;
use crate::{DType, Dim, Error, Layout};

fn target<'a>(context: &Context<'a>, node: &Node) -> &'a Weight {
    let weight = context.ir.producer(node.inputs[0]).op.weight();
    weight.expect("targets are weights")
}

pub(super) fn explain_update(code: &mut Code, node: &Node) {
    let weight = target(code.context, node).name.clone();
    code.explain(move |_, frame| Error::NonFiniteUpdate {
        weight: weight.clone(),
        step: frame.inputs.step,
    });
}

/// An argument in memory, at `row` and `column`.
struct Stored {
    element: String,
    dtype: DType,
    /// Whether a row has just one.
    is_shared: bool,
}

pub(super) fn rows(
    context: &Context,
    node: &Node,
    formula: &Formula,
    reach: Reach,
    dtype: DType,
) -> Launch {
    let (mut code, ir, targets) = (
        Code::new(context, "update_rows"),
        context.ir,
        formula.results.len(),
    );
    explain_update(&mut code, node);
    let weight = ir.ty(node.inputs[0]);
    let (height, rest) = weight.shape.split_first().unwrap_or((&Dim::ONE, &[]));
    let mut sizes = [*height, Dim::product(rest)];

    let gradient = node
        .inputs
        .iter()
        .find(|value| ir.ty(**value).layout == Layout::Rows);
    let mut statements = match (gradient.map(|value| declare_gradient(&mut code, *value)), reach) {
        (Some(distinct), Reach::TouchedRows) => {
            sizes[0] = distinct;
            "const u64 row = index < rows ? gradient.rows[index] : 0;\nconst Uses uses = gradient.listed(index);\n"
        }
        (Some(_), Reach::AllRows) => "const u64 row = index;\nconst Uses uses = gradient.of_row(row);\n",
        (None, _) => "const u64 row = index;\n",
    }
    .to_string();

    let (mut arguments, mut stored) = (Vec::new(), Vec::new());
    for (position, value) in node.inputs.iter().enumerate() {
        let view = context.view(*value);
        if Some(value) == gradient {
            arguments.push("gradient.sum(uses, column)".into());
        } else if position >= targets && view.shape.is_empty() {
            arguments.push(format!("*{}", code.pointer(&view)));
        } else {
            let is_shared = ir.ty(*value).count() != weight.count();
            let index = match context.strided(*value).is_contiguous() {
                true if is_shared => "row".into(),
                true => "row * width + column".into(),
                false => format!(
                    "row * {}{}",
                    code.size(view.strides[0]),
                    if is_shared { "" } else { " + column" }
                ),
            };
            let element = format!("{}[{index}]", code.pointer(&view));
            if is_shared {
                // Every lane must have read it before the first overwrites it.
                statements += &format!(
                    "const T shared{position} = index < rows ? {element} : 0;\n__syncthreads();\n"
                );
            }
            arguments.push(if is_shared {
                format!("shared{position}")
            } else {
                element.clone()
            });
            stored.push(Stored {
                element,
                dtype: view.dtype,
                is_shared,
            });
        }
    }

    for (number, term) in formula.terms.iter().enumerate() {
        // An optimizer has no other kind of fold.
        if let Term::Fold(_, summed) = term {
            let (lines, names) = evaluate(formula, &[*summed], &arguments);
            statements += &format!(
                "T sum{number} = 0;\nCOLUMNS {{\n{lines}sum{number} += {};\n}}\nsum{number} = Row::sum(sum{number});\n",
                names[0]
            );
        }
    }
    if weight.dtype != dtype {
        let (draws, [rank, ranks]) = (
            named_draws(&target(context, node).name),
            dealt(target(context, node)),
        );
        code.declare(format!("const Draws draws = {draws}.keyed(step->step);"));
        statements += &format!("const u64 first_draw = (row * {ranks} + {rank}) * width;\n");
    }
    let (lines, results) = evaluate(formula, &formula.results, &arguments);
    let stores: String = stored
        .iter()
        .zip(&results)
        .map(|(target, result)| target.store(result))
        .collect();
    each_row(
        code,
        sizes,
        dtype,
        &format!("{statements}COLUMNS {{\n{lines}{stores}}}\n"),
    )
}

impl Stored {
    fn store(&self, result: &str) -> String {
        let Self {
            element,
            dtype,
            is_shared,
        } = self;
        let rounded = match *dtype == dtype.widened() {
            true => result.into(),
            false => format!(
                "{}::at_random({result}, draws.uniform(first_draw + column))",
                type_name(*dtype)
            ),
        };
        let condition = if *is_shared { "column == 0 && " } else { "" };
        format!("if ({condition}!is_finite<T>({element} = {rounded})) guard.refuse(0);\n")
    }
}
