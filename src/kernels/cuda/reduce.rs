//! Sums and maxima along one axis. A long axis is reduced in chunks, and then the chunks are.

use super::code::{Code, Team, type_name};
use super::formula::lambda;
use super::lowered;
use crate::Dim;
use crate::graph::ir::Node;
use crate::graph::op::Reduction;
use crate::graph::scalar::Binary;
use crate::kernels::{Context, Lowered, View};

/// The terms that a lane should have, and the most that it has in a chunk.
const PER_LANE: [usize; 2] = [4, 64];

pub(super) fn lower(
    context: &Context,
    node: &Node,
    reduction: Reduction,
    axis: usize,
    workspace: usize,
) -> Lowered {
    let (input, result) = (context.view(node.inputs[0]), context.view(node.results[0]));
    let shape = &input.shape;
    let sizes = [
        Dim::product(&shape[..axis]),
        shape[axis],
        Dim::product(&shape[axis + 1..]),
    ];
    let [outer, terms, inner] = sizes.map(|dim| context.ir.bound(dim));
    let (identity, combine) = match reduction {
        Reduction::Sum => ("0", lambda(Binary::Add)),
        Reduction::Max => ("-infinity()", lambda(Binary::Maximum)),
    };
    let team = |terms: usize| Team::new(terms / PER_LANE[0], inner);
    // Each of its terms stands for `reduced` of the axis, and each result for `chunk` of its terms.
    let stage = |from: &View, to: &View, reduced: usize, chunk: usize| {
        let (mut code, most) = (Code::new(context, "reduce"), terms.div_ceil(reduced));
        let (team, items) = (team(most), outer * most.div_ceil(chunk).max(1) * inner);
        let (from, to, [outer, mut terms, inner]) =
            (code.pointer(from), code.pointer(to), code.sizes(sizes));
        if reduced > 1 {
            terms = format!("chunks_of({terms}, {reduced})");
        }
        let statements = format!(
            "typedef {} T;\nreduce<{team}, T>({from}, {to}, {outer}, {terms}, {inner}, {chunk}, {identity}, {combine});",
            type_name(input.dtype)
        );
        code.finish(items * team.lanes, &statements)
    };
    let chunk = team(terms).lanes * PER_LANE[1];
    if terms <= chunk {
        return lowered(vec![stage(&input, &result, 1, chunk)], 0);
    }
    let (partial, chunks) = (
        View {
            memory: workspace,
            ..result.clone()
        },
        terms.div_ceil(chunk),
    );
    lowered(
        vec![
            stage(&input, &partial, 1, chunk),
            stage(&partial, &result, chunk, chunks),
        ],
        outer * chunks * inner * input.dtype.size(),
    )
}
