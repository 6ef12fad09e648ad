//! Turns a keyed table's keys into slots.

use super::Launch;
use super::code::{Code, dealt, literal, named_draws, padding_fields, type_name};
use crate::Init;
use crate::graph::ir::{Node, Value};
use crate::graph::op::Keying;
use crate::kernels::Context;

/// A pointer and a length, which are the fields of `KeyIndex` and of `Sightings`.
fn slice(code: &mut Code, value: Value) -> String {
    format!(
        "{{{}, {}}}",
        code.value(value),
        code.size(code.context.ir.ty(value).count())
    )
}

/// A `Keys`.
fn batch(code: &mut Code, [keys, slots]: [Value; 2], padding: Option<i64>) -> String {
    let count = code.size(code.context.ir.ty(keys).count());
    format!(
        "{{{}, {}, {count}, {}}}",
        code.value(keys),
        code.value(slots),
        padding_fields(padding)
    )
}

pub(super) fn slots(context: &Context, node: &Node, keying: &Keying) -> Vec<Launch> {
    let start = |name| {
        let mut code = Code::new(context, name);
        let batch = batch(&mut code, [node.inputs[0], node.results[0]], keying.padding);
        let index = slice(&mut code, node.inputs[1]);
        (code, format!("{batch}, {index}"))
    };
    let (code, arguments) = start("find_slots");
    let find = code.finish_each(
        context.ir.ty(node.inputs[0]).count(),
        &format!("find_slots({arguments});"),
    );
    if !keying.inserts {
        return vec![find];
    }

    let (mut code, arguments) = start("take_slots");
    let mut rest = node.inputs[3..].iter().copied();
    let sightings = (keying.admit_after > 0).then(|| rest.next()).flatten();
    let sightings = sightings.map_or("{}".into(), |value| slice(&mut code, value));
    let factor = rest.next().map_or("1.0".into(), |scale| {
        format!("(1 / *{})", code.value(scale))
    });
    let first_value = match keying.init {
        Init::Zeros | Init::Tensor(_) => "0.0".into(),
        Init::Constant(value) => format!("{} * {factor}", literal(value)),
        Init::Uniform(limit) => format!(
            "{} * {factor} * (2 * draws.uniform(column) - 1)",
            literal(limit)
        ),
        Init::Normal(deviation) => {
            format!("{} * {factor} * draws.normal(column)", literal(deviation))
        }
    };
    let table = context.view(node.inputs[2]);
    let [rank, ranks] = dealt(
        context
            .ir
            .producer(node.inputs[2])
            .op
            .weight()
            .expect("a table is a weight"),
    );
    let (rows, [width, pitch]) = (
        code.pointer(&table),
        code.sizes([table.shape[1], table.strides[0]]),
    );
    let statement = format!(
        "take_slots({arguments}, {sightings}, {}, [&](i64 key, u64 slot) {{\n\
         if (slot % {ranks} != {rank}) return;\n\
         const Draws draws = {}.keyed(key);\n\
         for (u64 column = 0; column < {width}; column++) {rows}[slot / {ranks} * {pitch} + column] = cast<{}>({first_value});\n\
         }});",
        keying.admit_after,
        named_draws(&keying.table),
        type_name(table.dtype)
    );
    vec![find, code.finish(1, &statement)]
}

pub(super) fn sight(context: &Context, node: &Node, paddings: &[Option<i64>]) -> Launch {
    let mut code = Code::new(context, "sight");
    let (sightings, pairs) = (
        slice(&mut code, node.inputs[0]),
        node.inputs[1..].as_chunks().0,
    );
    let calls = pairs.iter().zip(paddings).map(|(pair, padding)| {
        format!(
            "sight({}, {sightings});\n",
            batch(&mut code, *pair, *padding)
        )
    });
    let calls: String = calls.collect();
    code.finish(1, &calls)
}
