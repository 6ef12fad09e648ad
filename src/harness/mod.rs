use crate::{Result, Tensor, Variable};
#[derive(Clone)]
pub struct Input;
impl Input {
    pub fn values<const N: usize>(shape: [usize; N]) -> Self {
        todo!()
    }
    pub fn fixed(tensor: Tensor) -> Self {
        todo!()
    }
    pub fn between(self, low: f64, high: f64) -> Self {
        todo!()
    }
    pub fn symbol(self, axis: usize, name: &str) -> Self {
        todo!()
    }
}
pub struct Case;
impl Case {
    pub fn new(
        name: &str,
        inputs: impl IntoIterator<Item = Input>,
        build: impl for<'g> Fn(&[Variable<'g>]) -> Variable<'g>,
    ) -> Self {
        todo!()
    }
    pub fn expect(self, expected: Tensor) -> Self {
        todo!()
    }
    pub fn check(&self) -> Result<()> {
        todo!()
    }
}
