#![allow(missing_docs, unused_variables, dead_code)]
use super::Variable;
impl Variable<'_> {
    pub fn silu(self) -> Self {
        todo!()
    }
    pub fn gelu_tanh(self) -> Self {
        todo!()
    }
    pub fn gelu(self) -> Self {
        todo!()
    }
}
