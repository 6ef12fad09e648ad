//! Kernels that read ids, offsets or classes, and so can refuse a batch.

use super::Launch;
use super::code::{Code, padding_fields, type_name};
use crate::Dim;
use crate::graph::ir::{Node, Value};
use crate::graph::op::{BagForm, Pooling};
use crate::kernels::ids::IdViews;
use crate::kernels::{Context, refusal};

const PLAIN: BagForm = BagForm {
    pooling: Pooling::Single,
    weighted: false,
    padding: None,
};

/// An `Ids`.
pub(super) fn ids(code: &mut Code, views: &IdViews) -> String {
    let offsets = views
        .offsets
        .as_ref()
        .map_or("nullptr".into(), |view| code.pointer(view));
    let examples = views.ids.shape.first().copied().unwrap_or(Dim::ONE);
    let sizes = code.sizes([
        Dim::product(&views.ids.shape),
        views.bags,
        views.length,
        examples,
    ]);
    format!(
        "Ids{{{}, {offsets}, {}, {}}}",
        code.pointer(&views.ids),
        sizes.join(", "),
        padding_fields(views.padding)
    )
}

pub(super) fn explain_ids(code: &mut Code, table: String, height: Dim) {
    code.explain(move |[id, example, _], frame| {
        refusal::id(id, example as usize, &table, frame.size(height))
    });
}

/// A launch of its own, so that the kernels after it can trust the offsets.
fn check_offsets(context: &Context, views: &IdViews) -> Option<Launch> {
    views.offsets.as_ref()?;
    let (mut code, count) = (
        Code::new(context, "check_offsets"),
        Dim::product(&views.ids.shape),
    );
    code.explain(move |[bag, offset, previous], frame| match bag {
        0 => refusal::first_offset(frame.size(count)),
        _ => refusal::offset(offset, bag as usize, previous, frame.size(count)),
    });
    let ids = ids(&mut code, views);
    Some(code.finish_each(views.bags, &format!("check_offsets(guard, {ids});")))
}

pub(super) fn bag(context: &Context, node: &Node, form: BagForm) -> Vec<Launch> {
    let (list, offsets, weights) = form.take(&mut node.inputs[1..].iter().copied());
    let (views, table) = (
        IdViews::new(context, form, list, offsets),
        context.view(node.inputs[0]),
    );
    let (mut code, result) = (Code::new(context, "lookup"), context.ir.ty(node.results[0]));
    explain_ids(
        &mut code,
        context.ir.table_label(node.inputs[0]),
        table.shape[0],
    );
    let statement = format!(
        "sum_bags<{}>(guard, {}, {}, {}, {}, {});",
        type_name(result.dtype),
        ids(&mut code, &views),
        code.pointer(&table),
        code.sizes([table.shape[0], table.shape[1], table.strides[0]])
            .join(", "),
        code.optional(weights),
        code.value(node.results[0])
    );
    let sum = code.finish_each(result.count(), &statement);
    check_offsets(context, &views)
        .into_iter()
        .chain([sum])
        .collect()
}

pub(super) fn bag_of(context: &Context, node: &Node) -> Vec<Launch> {
    let form = BagForm {
        pooling: Pooling::Ragged,
        ..PLAIN
    };
    let (views, mut code) = (
        IdViews::new(context, form, node.inputs[0], Some(node.inputs[1])),
        Code::new(context, "bag_of"),
    );
    let statement = format!(
        "bag_of({}, {});",
        ids(&mut code, &views),
        code.value(node.results[0])
    );
    let search = code.finish_each(count(context, node.results[0]), &statement);
    check_offsets(context, &views)
        .into_iter()
        .chain([search])
        .collect()
}

pub(super) fn class(context: &Context, node: &Node, width: Dim) -> Launch {
    let mut code = Code::new(context, "class");
    let given = context.view(node.inputs[0]);
    code.explain(move |[class, _, position], frame| {
        refusal::class(class, position as usize, &given, frame.size(width), frame)
    });
    let classes = ids(
        &mut code,
        &IdViews::new(context, PLAIN, node.inputs[0], None),
    );
    let statement = format!(
        "check_classes(guard, {classes}, {}, {});",
        code.size(width),
        code.value(node.results[0])
    );
    code.finish_each(count(context, node.results[0]), &statement)
}

pub(super) fn offsets(context: &Context, node: &Node) -> Launch {
    let (mut code, sizes) = (
        Code::new(context, "offsets"),
        [node.inputs[0], node.results[0]].map(|value| count(context, value)),
    );
    code.explain(move |[row, entry, _], frame| refusal::entry(row, entry, frame.size(sizes[1])));
    let statement = format!(
        "offsets_of(guard, {}, {}, {});",
        code.value(node.inputs[0]),
        code.sizes(sizes).join(", "),
        code.value(node.results[0])
    );
    code.finish(
        context.ir.bound(sizes[0]).max(context.ir.bound(sizes[1])),
        &statement,
    )
}

fn count(context: &Context, value: Value) -> Dim {
    context.ir.ty(value).count()
}
