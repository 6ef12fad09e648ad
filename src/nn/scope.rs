#![allow(missing_docs, unused_variables, dead_code)]
use super::Window;
use crate::graph::IntoShape;
use crate::{DType, Graph, Init, Variable};
pub struct Lora {
    pub rank: usize,
    pub base: DType,
}
impl Lora {
    pub fn new(rank: usize) -> Self {
        todo!()
    }
}
pub struct Scope<'g>(&'g Graph);
impl<'g> Scope<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        todo!()
    }
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        todo!()
    }
    pub fn lora(self, lora: Lora) -> Self {
        todo!()
    }
    pub fn weight(&self, name: &str, shape: impl IntoShape, init: Init) -> Variable<'g> {
        todo!()
    }
    pub fn linear(&self, name: &str, x: Variable<'g>, outputs: usize) -> Variable<'g> {
        todo!()
    }
    pub fn layer_norm(&self, name: &str, x: Variable<'g>, epsilon: f64) -> Variable<'g> {
        todo!()
    }
    pub fn rms_norm(&self, name: &str, x: Variable<'g>, epsilon: f64) -> Variable<'g> {
        todo!()
    }
    pub fn batch_norm(&self, name: &str, x: Variable<'g>) -> Variable<'g> {
        todo!()
    }
    pub fn conv2d(
        &self,
        name: &str,
        images: Variable<'g>,
        outputs: usize,
        window: Window,
    ) -> Variable<'g> {
        todo!()
    }
}
