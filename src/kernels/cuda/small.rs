//! Kernels of a few lines each.

use super::Launch;
use super::code::{Code, type_name};
use crate::Dim;
use crate::graph::ir::Node;
use crate::graph::op::Source;
use crate::kernels::{Context, refusal};

/// Writes a size, or one of the step's inputs.
pub(super) fn scalar(context: &Context, node: &Node, source: &Source) -> Launch {
    let mut code = Code::new(context, "scalar");
    let value = match source {
        Source::Size(dim) => code.size(*dim),
        Source::Step => "step->step".into(),
        Source::BatchWeight => "step->batch_weight".into(),
        Source::RateFactor => "step->rate_factor".into(),
        _ => unreachable!("{} is not computed", node.op.name()),
    };
    let (to, element) = (
        code.value(node.results[0]),
        type_name(context.ir.ty(node.results[0]).dtype),
    );
    code.finish(
        1,
        &format!("EACH(i, 1) *{to} = cast<{element}>((double){value});"),
    )
}

pub(super) fn noise(context: &Context, node: &Node, stream: u64, first: Dim) -> Launch {
    let (mut code, items) = (
        Code::new(context, "noise"),
        context.ir.ty(node.results[0]).count(),
    );
    let statements = format!(
        "const Draws draws = Draws::of(step->seed).keyed(step->step).keyed({stream}ull + (step->part << 32));\n\
         EACH(i, {}) {}[i] = draws.uniform({} + i);",
        code.size(items),
        code.value(node.results[0]),
        code.size(first)
    );
    code.finish_each(items, &statements)
}

pub(super) fn check(context: &Context, node: &Node, name: &'static str) -> Launch {
    let mut code = Code::new(context, "check");
    code.explain(move |[bits, ..], frame| {
        refusal::not_finite(name, f64::from_bits(bits as u64), frame.inputs.step)
    });
    let number = code.value(node.inputs[0]);
    code.finish(1, &format!("EACH(i, 1) if (!is_finite(*{number})) guard.refuse(0, __double_as_longlong(*{number}));"))
}

/// Zeroes the results of a user's operator, and runs its code.
pub(super) fn custom(context: &Context, node: &Node, body: &str) -> Vec<Launch> {
    let (mut zeroing, mut code) = (Code::new(context, "zero"), Code::new(context, "custom"));
    let mut loops = String::new();
    for (index, input) in node.inputs.iter().enumerate() {
        let shape = context
            .ir
            .ty(*input)
            .shape
            .iter()
            .map(|dim| code.size(*dim) + ", ");
        let (shape, pointer) = (shape.collect::<String>(), code.value(*input));
        code.declare(format!(
            "const auto* input{index} = {pointer};\nconst u64 shape{index}[] = {{{shape}0}};"
        ));
    }
    for (index, result) in node.results.iter().enumerate() {
        let pointer = code.value(*result);
        code.declare(format!("auto* output{index} = {pointer};"));
        loops += &format!(
            "EACH(i, {}) {}[i] = {{}};\n",
            zeroing.size(context.ir.ty(*result).count()),
            zeroing.value(*result)
        );
    }
    let counts = node
        .results
        .iter()
        .map(|result| context.ir.bound(context.ir.ty(*result).count()));
    let threads = counts.max().unwrap_or(1);
    vec![zeroing.finish(threads, &loops), code.finish(threads, body)]
}
