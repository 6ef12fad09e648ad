#![allow(missing_docs, unused_variables, dead_code)]
use crate::Variable;
pub const IGNORED: i64 = -100;
pub fn projected_softmax_loss<'g>(
    x: Variable<'g>,
    table: Variable<'g>,
    classes: Variable<'g>,
) -> Variable<'g> {
    todo!()
}
