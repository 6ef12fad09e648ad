//! Groups a table's ids by row, and reads the gradient that results. The index is laid out as the CPU's is.

use super::code::{Code, THREADS, Team, type_name};
use super::lookup::{explain_ids, ids};
use super::{Launch, lowered};
use crate::graph::ir::{Node, Value};
use crate::graph::op::{Grouping, Op};
use crate::kernels::ids::{IdViews, RowViews};
use crate::kernels::{Context, Lowered, View};
use crate::tensor::grouping::bits_below;
use crate::{DType, Dim, Result};

/// The ids that one block sorts.
pub(super) const TILE: usize = 4 * THREADS;
/// The runs that one launch merges into one.
pub(super) const WAYS: usize = 16;

/// Pointers to the two halves of an index, and the bits of an entry that hold the id's number.
fn index_parts(code: &mut Code, index: &View) -> ([String; 2], u32) {
    let (words, half) = (code.pointer(index), code.context.ir.bound(index.shape[1]));
    (
        [0, half].map(|skipped| format!("((u64*){words} + {skipped})")),
        bits_below(half),
    )
}

pub(super) fn group(
    context: &Context,
    node: &Node,
    grouping: &Grouping,
    workspace: usize,
) -> Result<Lowered> {
    let (lookups, index) = (
        IdViews::of_group(context, node, grouping)?,
        context.view(node.results[1]),
    );
    let tiles = grouping.capacity.div_ceil(TILE);
    let runs = std::iter::successors(Some(TILE), |run| Some(run * WAYS));
    let runs: Vec<_> = runs.take_while(|run| *run < grouping.capacity).collect();
    let start = |name| {
        let mut code = Code::new(context, name);
        let counts: Vec<_> = lookups
            .iter()
            .map(|lookup| code.size(Dim::product(&lookup.ids.shape)))
            .collect();
        let (halves, shift) = index_parts(&mut code, &index);
        (code, counts.join(" + "), halves, shift)
    };

    // Each merge moves the entries to the other half, and they must end in the first.
    let (mut code, count, halves, shift) = start("sort_ids");
    explain_ids(&mut code, grouping.table.clone(), grouping.height);
    let all: Vec<_> = lookups
        .iter()
        .map(|lookup| ids(&mut code, lookup))
        .collect();
    let (all, height, to) = (
        all.join(", "),
        code.size(grouping.height),
        &halves[runs.len() % 2],
    );
    let sort = format!(
        "const Ids lookups[] = {{{all}}};\nsort_tiles(guard, lookups, {count}, {height}, {shift}, {to});"
    );
    let mut launches = vec![code.finish(tiles * THREADS, &sort)];
    for (left, run) in runs.iter().rev().enumerate().rev() {
        let (code, count, halves, _) = start("merge_ids");
        let (from, to) = (&halves[1 - left % 2], &halves[left % 2]);
        launches.push(code.finish(
            grouping.capacity,
            &format!("merge_runs({from}, {count}, {run}, {to});"),
        ));
    }

    let counts = View {
        memory: workspace,
        dtype: DType::I32,
        ..index.clone()
    };
    let mut rows_in_tile = "nullptr".to_string();
    if tiles > 1 {
        let (mut code, count, [entries, _], shift) = start("count_rows");
        let statement = format!(
            "count_rows({{{entries}, {count}, {shift}}}, (u32*){});",
            code.pointer(&counts)
        );
        launches.push(code.finish(tiles * THREADS, &statement));
    }
    let (mut code, count, [entries, starts], shift) = start("list_rows");
    if tiles > 1 {
        rows_in_tile = format!("(u32*){}", code.pointer(&counts));
    }
    let symbol = grouping
        .distinct
        .symbols()
        .next()
        .expect("the number of distinct rows is a symbol");
    let (rows, distinct) = (code.value(node.results[0]), code.size_address(symbol));
    let list = format!(
        "list_rows({{{entries}, {count}, {shift}}}, {rows_in_tile}, {rows}, (u32*){starts}, {distinct});"
    );
    launches.push(code.finish(tiles * THREADS, &list));
    Ok(lowered(launches, tiles * size_of::<u32>()))
}

/// Declares `gradient`, and returns its number of distinct rows.
pub(super) fn declare_gradient(code: &mut Code, gradient: Value) -> Dim {
    let views = RowViews::new(code.context, gradient);
    let lookups = views.lookups.iter().map(|lookup| {
        let [bag_of, weights] = [&lookup.bag_of, &lookup.weights].map(|view| {
            view.as_ref()
                .map_or("nullptr".into(), |view| code.pointer(view))
        });
        let [ids, length, pitch] =
            code.sizes([lookup.ids, lookup.bag_length, lookup.gradient.strides[0]]);
        format!(
            "{{{ids}, {length}, {}, {pitch}, {bag_of}, {weights}}}",
            code.pointer(&lookup.gradient)
        )
    });
    let lookups: Vec<_> = lookups.collect();
    let ([entries, starts], shift) = index_parts(code, &views.index);
    let (rows, distinct) = (code.pointer(&views.rows), code.size(views.distinct()));
    code.declare(format!(
        "const Gradient<{}, {}> gradient{{{rows}, {distinct}, {entries}, (u32*){starts}, {shift}, {{{}}}}};",
        type_name(code.context.ir.ty(gradient).dtype),
        lookups.len(),
        lookups.join(", ")
    ));
    views.distinct()
}

/// A team for each of `rows`. `statements` see `index`, and `COLUMNS`, which loops over the lane's `column`s.
pub(super) fn each_row(
    mut code: Code,
    [rows, width]: [Dim; 2],
    dtype: DType,
    statements: &str,
) -> Launch {
    let team = Team::new(code.context.ir.bound(width), 1);
    let threads = code.context.ir.bound(rows) * team.lanes;
    let [rows, width] = code.sizes([rows, width]);
    let statements = statements.replace(
        "COLUMNS",
        "for (u64 column = Row::lane(); index < rows && column < width; column += Row::LANES)",
    );
    let body = format!(
        "typedef {} T;\ntypedef {team} Row;\nconst u64 rows = {rows}, width = {width};\nEACH_TEAM(Row, index, rows) {{\n{statements}}}",
        type_name(dtype)
    );
    code.finish(threads, &body)
}

/// Stores a gradient, or the squared norms of its rows.
pub(super) fn write(context: &Context, node: &Node) -> Launch {
    let (mut code, result) = (
        Code::new(context, "sum_rows"),
        context.ir.ty(node.results[0]),
    );
    declare_gradient(&mut code, node.inputs[0]);
    let to = code.value(node.results[0]);
    let uses = if matches!(node.op, Op::ToDense) {
        "of_row"
    } else {
        "listed"
    };
    let work = match node.op {
        Op::SquaredRows(_) => format!(
            "T squares = 0;\n\
             COLUMNS {{ const T sum = gradient.sum(uses, column); squares += sum * sum; }}\n\
             squares = Row::sum(squares);\n\
             if (index < rows && Row::lane() == 0) {to}[index] = squares;\n"
        ),
        _ => format!("COLUMNS {to}[index * width + column] = gradient.sum(uses, column);\n"),
    };
    let sizes = [result.shape[0], context.ir.ty(node.inputs[0]).shape[1]];
    each_row(
        code,
        sizes,
        result.dtype,
        &format!("const Uses uses = gradient.{uses}(index);\n{work}"),
    )
}
