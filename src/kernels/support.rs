//! Which element types each primitive has a kernel for.

use crate::graph::formula::Term;
use crate::graph::ir::{Ir, Node};
use crate::graph::op::{Op, Source};
use crate::{DType, Error, Place, Result};

const REAL: &[DType] = &[DType::F32, DType::F64];

fn offered(op: &Op) -> &'static [DType] {
    match op {
        Op::Source(Source::Noise(_), _)
        | Op::Fused(_)
        | Op::Reduce(..)
        | Op::MatMul(_)
        | Op::OneHot(..)
        | Op::Bag(_)
        | Op::Merge(_)
        | Op::ToDense
        | Op::Check
        | Op::AssignProduct(_)
        | Op::Assign(..) => REAL,
        _ => &DType::ALL,
    }
}

/// The element type that picks a node's kernel, if there is a kernel for it.
pub(super) fn supported_dtype(ir: &Ir, node: &Node) -> Result<DType> {
    let ty = ir.ty(*node.results.first().unwrap_or_else(|| &node.inputs[0]));
    let dtypes = offered(&node.op);
    if dtypes.contains(&ty.dtype) {
        return Ok(ty.dtype);
    }
    let layout = node
        .inputs
        .first()
        .map_or(ty.layout, |input| ir.ty(*input).layout);
    let names: Vec<_> = dtypes.iter().map(DType::to_string).collect();
    Err(Error::MissingKernel {
        operator: format!("{} at {}", written_name(&node.op), node.location),
        wanted: format!("({}, {layout}, {})", Place::Cpu, ty.dtype),
        offered: format!("({}, {layout}) with {}", Place::Cpu, names.join(", ")),
    })
}

/// The name of what the user wrote, which for a formula is its last operation.
fn written_name(op: &Op) -> &str {
    match op {
        Op::Fused(formula) => match formula.terms[formula.results[0]] {
            Term::Unary(op, _) => op.name(),
            Term::Binary(op, ..) => op.name(),
            _ => op.name(),
        },
        _ => op.name(),
    }
}
