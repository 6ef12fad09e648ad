use crate::Variable;
pub fn gradients<'g>(loss: Variable<'g>, of: &[Variable<'g>]) -> Vec<Variable<'g>> {
    todo!()
}
