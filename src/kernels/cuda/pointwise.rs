//! Kernels with a thread for each element: formulas, copies and casts.

use super::Launch;
use super::code::{Code, type_name};
use super::formula::evaluate;
use super::update::explain_update;
use crate::Dim;
use crate::graph::formula::Formula;
use crate::graph::ir::Node;
use crate::kernels::Context;

/// A fused formula, or an assignment that treats each element alone.
pub(super) fn apply(context: &Context, node: &Node, formula: &Formula) -> Launch {
    let (mut code, targets) = (Code::new(context, "formula"), node.op.targets());
    let values = [&node.inputs[..], &node.results].concat();
    let first_result = if targets > 0 { 0 } else { node.inputs.len() };
    let ty = context.ir.ty(values[first_result]);
    let elements = values
        .iter()
        .map(|value| code.element(&context.strided(*value).broadcast(&ty.shape)));
    let elements: Vec<_> = elements.collect();
    let (mut statements, results) = evaluate(formula, &formula.results, &elements);
    for (element, result) in elements[first_result..].iter().zip(results) {
        statements += &format!("{element} = {result};\n");
        if targets > 0 {
            statements += &format!("if (!is_finite({result})) guard.refuse(0);\n");
        }
    }
    if targets > 0 {
        explain_update(&mut code, node);
    }
    let (element, count) = (type_name(ty.dtype), code.size(ty.count()));
    code.finish_each(
        ty.count(),
        &format!("typedef {element} T;\nEACH(i, {count}) {{\n{statements}}}"),
    )
}

/// A copy, a cast or a concatenation.
pub(super) fn copy(context: &Context, node: &Node) -> Launch {
    let (mut code, mut loops, mut most) = (Code::new(context, "copy"), String::new(), 0);
    let dtype = context.ir.ty(node.results[0]).dtype;
    for (input, part) in node.inputs.iter().zip(context.parts_of_result(node)) {
        let items = Dim::product(&part.shape);
        let (count, to, mut from) = (
            code.size(items),
            code.element(&part),
            code.element(context.strided(*input)),
        );
        if context.ir.ty(*input).dtype != dtype {
            from = format!("cast<{}>({from})", type_name(dtype));
        }
        loops += &format!("EACH(i, {count}) {to} = {from};\n");
        most = most.max(context.ir.bound(items));
    }
    code.finish(most, &loops)
}
