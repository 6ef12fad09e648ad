//! Lets the update of a tied table add its two gradients, so that the rows never become dense.

use crate::graph::formula::Term;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::Op;
use crate::graph::scalar::Binary;

/// The dense part and the rows of a node that adds the two.
pub(super) fn both_gradients(ir: &Ir, sum: &Node) -> Option<[Value; 2]> {
    let (Op::Binary(Binary::Add), &[dense, spread]) = (&sum.op, &sum.inputs[..]) else {
        return None;
    };
    let is_rows = matches!(ir.producer(spread).op, Op::ToDense) && ir.ty(dense) == ir.ty(spread);
    is_rows.then(|| [dense, ir.producer(spread).inputs[0]])
}

/// The same assignment, with rows for its gradient and the dense part as a last argument.
pub(super) fn with_both_gradients(
    ir: &Ir,
    node: &Node,
    uses: &[usize],
) -> Option<(Op, Vec<Value>)> {
    let Op::Assign(formula, reach) = &node.op else {
        return None;
    };
    let (mut formula, mut inputs, position) =
        (formula.clone(), node.inputs.clone(), formula.results.len());
    let [dense, rows] = both_gradients(ir, ir.producer(inputs[position]))?;
    if uses[inputs[position].index()] > 1 {
        return None;
    }
    let gradient = formula
        .terms
        .iter()
        .position(|term| *term == Term::Argument(position))?;
    inputs[position] = rows;
    inputs.push(dense);

    // Two terms go in front, for the old gradient to add.
    for term in &mut formula.terms {
        *term = term.renumbered(|operand| operand + 2);
    }
    formula.results.iter_mut().for_each(|result| *result += 2);
    formula.terms[gradient] = Term::Binary(Binary::Add, 0, 1);
    formula
        .terms
        .splice(..0, [inputs.len() - 1, position].map(Term::Argument));
    Some((Op::Assign(formula, *reach), inputs))
}
