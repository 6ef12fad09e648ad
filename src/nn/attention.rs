#![allow(missing_docs, unused_variables, dead_code)]
use crate::Variable;
pub struct Attention<'g>(Option<Variable<'g>>);
impl<'g> Attention<'g> {
    pub fn new(heads: usize) -> Self {
        todo!()
    }
    pub fn causal(self) -> Self {
        todo!()
    }
    pub fn padding(self, present: Variable<'g>) -> Self {
        todo!()
    }
    pub fn forward(
        self,
        queries: Variable<'g>,
        keys: Variable<'g>,
        values: Variable<'g>,
    ) -> Variable<'g> {
        todo!()
    }
    pub fn forward_joined(self, joined: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
