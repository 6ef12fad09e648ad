//! Which element types each primitive has a kernel for.

use super::Context;
use crate::graph::formula::Term;
use crate::graph::ir::{Ir, Node};
use crate::graph::layer::Layer;
use crate::graph::op::{Op, Source};
use crate::tensor::support::{DATA_OFFERS, FLOATS, Offer};
use crate::{DType, Layout, Result};

const REAL: &[DType] = &[DType::F32, DType::F64];

const MOVES: Offer = Offer::new(
    "inputs, views, cast, concat, custom",
    Layout::Dense,
    &DType::ALL,
);
const MATHS: Offer = Offer::new(
    "element-wise maths, reductions, matmul, noise, one_hot",
    Layout::Dense,
    REAL,
);
const TABLES: Offer = Offer::new("the table of a lookup or an update", Layout::Dense, FLOATS);
const GRADIENTS: Offer = Offer::new("gradients of lookups", Layout::Rows, REAL);
const PRODUCTS: Offer = Offer::new("matmul", Layout::Coo, REAL);

/// What runs on which place, layout and element type, as a Markdown table.
pub fn support_table() -> String {
    let mut table =
        "| On | Operations | Place | Layout | Element types |\n|---|---|---|---|---|\n".to_string();
    for (kind, places, offers) in [
        ("data", "cpu", &DATA_OFFERS[..]),
        (
            "variables",
            "cpu, cuda",
            &[MOVES, MATHS, TABLES, GRADIENTS, PRODUCTS],
        ),
    ] {
        for offer in offers {
            let dtypes = if offer.dtypes == DType::ALL {
                "all".into()
            } else {
                offer.dtype_names()
            };
            table += &format!(
                "| {kind} | {} | {places} | {} | {dtypes} |\n",
                offer.operations, offer.layout
            );
        }
    }
    table
}

/// The element type that a node computes in, if there is a kernel for it.
pub(super) fn supported_dtype(context: &Context, node: &Node) -> Result<DType> {
    let ir = context.ir;
    let dtype = ir
        .ty(*node
            .results
            .first()
            .unwrap_or_else(|| &node.inputs[node.op.targets()]))
        .dtype;
    let offer = match node.op {
        Op::Bag(_) if is_sparse_product(ir, node) => PRODUCTS,
        Op::Bag(_) => TABLES,
        Op::Layer(Layer::Positions(_)) => MOVES,
        Op::Merge(_) | Op::SquaredRows(_) | Op::ToDense => GRADIENTS,
        Op::Source(Source::Noise(..), _)
        | Op::Fused(_)
        | Op::FusedRows(_)
        | Op::Reduce(..)
        | Op::ReduceFused(..)
        | Op::MatMul(_)
        | Op::Class(..)
        | Op::Layer(_)
        | Op::Check(_)
        | Op::AssignProduct(_)
        | Op::Assign(..) => MATHS,
        _ => MOVES,
    };
    offer.require(
        format_args!("{} at {}", written_name(&node.op), node.location),
        context.place,
        dtype,
    )?;
    Ok(dtype)
}

fn is_sparse_product(ir: &Ir, bag: &Node) -> bool {
    bag.inputs
        .get(2)
        .is_some_and(|offsets| matches!(ir.producer(*offsets).op, Op::Offsets(_)))
}

/// The name of what the user wrote, which for a formula is its last operation.
fn written_name(op: &Op) -> &str {
    match op {
        Op::Fused(formula) | Op::FusedRows(formula) => match formula.terms[formula.results[0]] {
            Term::Unary(op, _) => op.name(),
            Term::Binary(op, ..) => op.name(),
            _ => op.name(),
        },
        Op::Class(..) => "one_hot",
        _ => op.name(),
    }
}
