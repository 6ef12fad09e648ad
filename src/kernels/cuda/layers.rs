//! The layers' kernels. Each fills in a structure of `source`, and calls one of its methods.

use super::code::{Code, THREADS, Team, type_name};
use super::{Launch, lowered};
use crate::Dim;
use crate::graph::ir::{Node, Value};
use crate::graph::layer::{Heads, IGNORED, Layer};
use crate::graph::window::Sweep;
use crate::kernels::{Context, Lowered, View, refusal};

/// The side of the part of a product that one block makes.
pub(super) const SQUARE: usize = 64;

pub(super) fn lower(context: &Context, node: &Node, layer: Layer, workspace: usize) -> Lowered {
    let launches = match layer {
        Layer::Positions(count) => {
            let mut code = Code::new(context, layer.name());
            let statements = format!(
                "EACH(i, {}) {}[i] = i;",
                code.size(count),
                code.value(node.results[0])
            );
            vec![code.finish_each(count, &statements)]
        }
        Layer::BatchedMatMul => vec![batched_matmul(context, node)],
        Layer::Attention(heads) => {
            let (code, items) = attention(context, heads, &node.inputs, node.results[0]);
            vec![code.finish_each(items[0], "attention.to_mixed();")]
        }
        Layer::AttentionGradient(heads) => {
            return attention_gradient(context, node, heads, workspace);
        }
        Layer::ProjectedLoss { chunk, gradients } => {
            projected_loss(context, node, chunk, gradients)
        }
        Layer::Convolution(sweep, groups)
        | Layer::ImageGradient(sweep, groups)
        | Layer::WeightGradient(sweep, groups, _) => {
            vec![convolution(context, node, layer, sweep, groups)]
        }
        Layer::Pool(sweep, _) | Layer::PoolGradient(sweep, _) => {
            vec![pool(context, node, layer, sweep)]
        }
    };
    lowered(launches, 0)
}

/// Code in which `T` is the type of `value`.
fn typed<'a>(context: &'a Context, name: &'static str, value: Value) -> Code<'a> {
    let mut code = Code::new(context, name);
    code.declare(format!(
        "typedef {} T;",
        type_name(context.ir.ty(value).dtype)
    ));
    code
}

/// Ends with a block for each square of so many products, rows and columns.
fn finish_products(code: Code, sizes: [Dim; 3], statements: &str) -> Launch {
    let [count, rows, columns] = sizes.map(|dim| code.context.ir.bound(dim));
    let squares = count * rows.div_ceil(SQUARE) * columns.div_ceil(SQUARE);
    code.finish(squares.saturating_mul(THREADS), statements)
}

fn batched_matmul(context: &Context, node: &Node) -> Launch {
    let mut code = typed(context, "batched_matmul", node.results[0]);
    let (leading, [rows, columns]) = context
        .ir
        .ty(node.results[0])
        .shape
        .split_last_chunk()
        .expect("it has matrices");
    let [left, right, result] = [node.inputs[0], node.inputs[1], node.results[0]].map(|value| {
        let own = context.strided(value);
        let sides = *own.shape.last_chunk::<2>().expect("it has matrices");
        let ([height, width], element) = (
            code.sizes(sides),
            code.element(&own.broadcast(&[leading, &sides].concat())),
        );
        format!("const u64 i = (index * {height} + row) * {width} + column; return {element}")
    });
    let (sizes, depth) = (
        [Dim::product(leading), *rows, *columns],
        &context.ir.ty(node.inputs[0]).shape,
    );
    let statements = format!(
        "products<T>({}, {},\n\
         [&](u64 index, u64 row, u64 column) {{ {left}; }},\n\
         [&](u64 index, u64 row, u64 column) {{ {right}; }},\n\
         [&](u64 index, u64 row, u64 column, T sum) {{ {result} = sum; }});",
        code.sizes(sizes).join(", "),
        code.size(depth[depth.len() - 1]),
    );
    finish_products(code, sizes, &statements)
}

/// The fields of a `Headed`.
fn headed(code: &mut Code, value: Value) -> String {
    let view = code.context.view(value);
    let strides = code.sizes([0, 1, 2].map(|axis| view.strides[axis]));
    format!("{{{}, {{{}}}}}", code.pointer(&view), strides.join(", "))
}

/// Declares `attention`. Also gives the number of queries in all heads, and of keys.
fn attention<'a>(
    context: &'a Context,
    heads: Heads,
    inputs: &[Value],
    mixed: Value,
) -> (Code<'a>, [Dim; 2]) {
    let mut code = typed(context, "attention", mixed);
    let [queries, keys, values] = [0, 1, 2].map(|input| &context.ir.ty(inputs[input]).shape);
    let [width, mixed_width] = [queries[2], values[2]].map(|width| width.factor() / heads.count);
    let marks = inputs.get(3).copied();
    let fields = [
        code.sizes([queries[0], heads.count.into(), queries[1], keys[1]])
            .join(", "),
        heads.causal.to_string(),
        code.optional(marks.filter(|_| !heads.packed)),
        code.optional(marks.filter(|_| heads.packed)),
        [inputs[0], inputs[1], inputs[2], mixed]
            .map(|value| headed(&mut code, value))
            .join(", "),
    ];
    code.declare(format!(
        "const Attention<T, {width}, {mixed_width}> attention{{{}}};",
        fields.join(", ")
    ));
    (
        code,
        [queries[1], keys[1]].map(|length| queries[0] * length * heads.count),
    )
}

fn attention_gradient(context: &Context, node: &Node, heads: Heads, workspace: usize) -> Lowered {
    /// The numbers in a `Softmax`.
    const PER_QUERY: usize = 3;
    let softmaxes = View {
        memory: workspace,
        ..context.view(node.results[0])
    };
    let stages = [
        ("to_queries", &node.results[..1]),
        ("to_keys_and_values", &node.results[1..]),
    ];
    let mut queries = 0;
    let launches = stages.iter().enumerate().map(|(stage, (method, results))| {
        let (mut code, items) = attention(context, heads, &node.inputs[1..], node.inputs[0]);
        let results: Vec<_> = results
            .iter()
            .map(|result| headed(&mut code, *result))
            .collect();
        let statements = format!(
            "attention.{method}({}, {});",
            results.join(", "),
            code.pointer(&softmaxes)
        );
        queries = context.ir.bound(items[0]);
        code.finish_each(items[stage], &statements)
    });
    lowered(
        launches.collect(),
        queries * PER_QUERY * softmaxes.dtype.size(),
    )
}

fn projected_loss(
    context: &Context,
    node: &Node,
    chunk: usize,
    gradients: [bool; 2],
) -> Vec<Launch> {
    let (x, results) = (&node.inputs, &node.results);
    let (rows, table) = (context.ir.ty(x[0]).shape[0], &context.ir.ty(x[1]).shape);
    let (classes, width, mut launches) = (table[0], table[1], Vec::new());
    // Even with no rows, the table's gradient is written.
    for first in (0..context.ir.bound(rows).max(1)).step_by(chunk) {
        let start = || {
            let mut code = typed(context, "projected_loss", x[0]);
            let [first, rows, width, classes] = [
                code.number(first),
                code.size(rows),
                code.size(width),
                code.size(classes),
            ];
            let [x, table, logits] = [x[0], x[1], results[3]].map(|value| code.value(value));
            code.declare(format!(
                "const u64 first = least({first}, {rows});\n\
                 const Projection<T> chunk{{least({rows} - first, {chunk}ull), {width}, {classes}, {x} + first * {width}, {table}, {logits}}};"
            ));
            code
        };
        launches.push(finish_products(
            start(),
            [Dim::ONE, chunk.into(), classes],
            "chunk.to_logits();",
        ));

        let (mut code, team) = (start(), Team::new(classes.factor() / 4, 1));
        code.explain(move |[class, row, _], _| {
            refusal::projected_class(class, row as usize, classes.factor())
        });
        let rows = [x[2], x[3], results[0]]
            .map(|value| code.value(value) + " + first")
            .join(", ");
        let statements = format!("chunk.to_losses<{team}>(guard, first, {rows}, {IGNORED});");
        launches.push(code.finish(chunk * team.lanes, &statements));

        let adds = format!("chunk.to_table(gradient, {});", first > 0);
        let products = [
            (chunk.into(), "chunk.to_x(gradient + first * chunk.width);"),
            (classes, &adds),
        ];
        for ((height, statements), result) in products
            .into_iter()
            .zip(1..)
            .filter(|(_, result)| gradients[result - 1])
        {
            let mut code = start();
            let statements = format!(
                "T* const gradient = {};\n{statements}",
                code.value(results[result])
            );
            launches.push(finish_products(
                code,
                [Dim::ONE, height, width],
                &statements,
            ));
        }
    }
    launches
}

/// The fields of a `Sweep`.
fn sweep_fields(
    code: &mut Code,
    Sweep {
        window,
        image,
        stops,
    }: Sweep,
    batch: Dim,
) -> String {
    let [y, x] = [0, 1].map(|axis| {
        let fields = [window.size, window.stride, window.padding, image, stops];
        fields.map(|pair| format!("{}ull", pair[axis])).join(", ")
    });
    format!("{{{{{y}}}, {{{x}}}, {}}}", code.size(batch))
}

fn convolution(
    context: &Context,
    node: &Node,
    layer: Layer,
    sweep: Sweep,
    groups: usize,
) -> Launch {
    let mut code = typed(context, layer.name(), node.results[0]);
    let operands @ [images, _, outputs] = layer.convolved(node);
    let [images, outputs] = [images, outputs].map(|value| &context.ir.ty(value).shape);
    let [inputs, width] = [images[3], outputs[3]].map(|channels| channels.factor() / groups);
    let (method, sizes) = match layer {
        Layer::ImageGradient(..) => (
            "to_images()".into(),
            [groups.into(), Dim::product(&images[..3]), inputs.into()],
        ),
        Layer::WeightGradient(_, _, sums) => (
            format!("to_weight({sums})"),
            [sums * groups, sweep.taps() * inputs, width].map(Dim::from),
        ),
        _ => (
            "to_outputs()".into(),
            [groups.into(), Dim::product(&outputs[..3]), width.into()],
        ),
    };
    let statements = format!(
        "Convolution<T>{{{}, {groups}, {inputs}, {width}, {}}}.{method};",
        sweep_fields(&mut code, sweep, images[0]),
        operands.map(|value| code.value(value)).join(", ")
    );
    finish_products(code, sizes, &statements)
}

fn pool(context: &Context, node: &Node, layer: Layer, sweep: Sweep) -> Launch {
    let (mut code, result) = (
        typed(context, layer.name(), node.results[0]),
        context.ir.ty(node.results[0]),
    );
    let (method, images, pooled) = match layer {
        Layer::Pool(..) => ("to_pooled", &node.inputs, &node.results),
        _ => ("to_images", &node.results, &node.inputs),
    };
    let statements = format!(
        "Pool<T>{{{}, {}, {}, {}, {}}}.{method}();",
        sweep_fields(&mut code, sweep, result.shape[0]),
        code.size(result.shape[3]),
        code.value(images[0]),
        code.value(pooled[0]),
        code.optional(pooled.get(1).copied())
    );
    code.finish_each(result.count(), &statements)
}
