#![allow(missing_docs, unused_variables, dead_code)]
use crate::Variable;
pub fn layer_norm<'g>(
    x: Variable<'g>,
    weight: Variable<'g>,
    bias: Variable<'g>,
    epsilon: f64,
) -> Variable<'g> {
    todo!()
}
pub fn rms_norm<'g>(x: Variable<'g>, weight: Variable<'g>, epsilon: f64) -> Variable<'g> {
    todo!()
}
pub fn batch_norm<'g>(
    x: Variable<'g>,
    weight: Variable<'g>,
    bias: Variable<'g>,
    running: Option<[Variable<'g>; 2]>,
) -> Variable<'g> {
    todo!()
}
