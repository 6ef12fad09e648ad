//! Makes every read of a table that has a scale see its true weights.

use super::rewrite::Rewrite;
use crate::graph::Type;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{Op, Source, Weight};
use crate::graph::scalar::Binary;
use crate::{DType, Result};

/// It repeats nodes freely, and leaves them for `simplify` to merge.
pub(crate) fn apply_scales(ir: &Ir, has_scale: impl Fn(&str) -> bool) -> Result<Ir> {
    let mut rewrite = Rewrite::of(ir);
    for node in &ir.nodes {
        let (mut inputs, mut result_scale) = (rewrite.get_all(&node.inputs), None);
        for (position, input) in node.inputs.iter().enumerate().skip(node.op.targets()) {
            let Some(table) = ir
                .producer(*input)
                .op
                .weight()
                .filter(|weight| has_scale(&weight.name))
            else {
                continue;
            };
            let source = Op::Source(
                Source::Weight(Weight::scale(&table.name)),
                Type::dense(DType::F64, []),
            );
            let scale = rewrite.add(node, source, Vec::new())?[0];
            match (&node.op, position) {
                // Scaling a bag's sum costs the batch's size, and not the table's.
                (Op::Bag(_), 0) => result_scale = Some(scale),
                (Op::Slots(_), _) => inputs.push(scale),
                _ => inputs[position] = scaled(&mut rewrite, node, inputs[position], scale)?,
            }
        }
        let results = rewrite.emit(node, node.op.clone(), inputs)?;
        if let Some(scale) = result_scale {
            let result = scaled(&mut rewrite, node, results[0], scale)?;
            rewrite.replace(&node.results, &[result]);
        }
    }
    Ok(rewrite.new)
}

fn scaled(rewrite: &mut Rewrite, origin: &Node, value: Value, scale: Value) -> Result<Value> {
    let cast = |rewrite: &mut Rewrite, value, dtype| match rewrite.new.ty(value).dtype == dtype {
        true => Ok(value),
        false => rewrite
            .add(origin, Op::Cast(dtype), vec![value])
            .map(|results| results[0]),
    };
    let dtype = rewrite.new.ty(value).dtype;
    let factors = vec![
        cast(rewrite, value, dtype.widened())?,
        cast(rewrite, scale, dtype.widened())?,
    ];
    let product = rewrite.add(origin, Op::Binary(Binary::Mul), factors)?[0];
    cast(rewrite, product, dtype)
}
