//! Fits a program into a budget.
#![allow(missing_docs, unused)]
use crate::MemoryPlan;
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedTensor {
    pub label: String,
    pub bytes: usize,
    pub recomputed: bool,
}
impl MemoryPlan {
    pub fn alive_at_peak(&self) -> Vec<&PlannedTensor> {
        todo!()
    }
    pub fn report(&self) -> String {
        todo!()
    }
    pub fn to_svg(&self) -> String {
        todo!()
    }
}
