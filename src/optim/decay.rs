//! Weight decay.
#![allow(missing_docs, unused)]
use super::{Optimizer, Reach, Row};
use crate::Variable;
#[derive(Clone, Copy, Debug)]
pub enum Decay {
    None,
    Decoupled(f64),
    Lazy(f64),
    L2(f64),
}
#[derive(Clone, Copy)]
pub struct Decayed;
macro_rules! unwritten { ($($Name:ty),+) => {$(impl Optimizer for $Name { fn learning_rate(&self) -> f64 { todo!() } fn reach(&self) -> Reach { todo!() } fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> { todo!() } })+}; }
unwritten!(
    Box<dyn Optimizer>,
    Decayed,
    Momentum,
    AdamW,
    RowWiseAdagrad,
    RmsProp,
    LazyAdam,
    Ftrl
);
pub struct Momentum {
    pub learning_rate: f64,
    pub nesterov: bool,
}
impl Momentum {
    pub fn new(learning_rate: f64, momentum: f64) -> Self {
        todo!()
    }
}
pub struct AdamW {
    pub learning_rate: f64,
}
impl AdamW {
    pub fn new(learning_rate: f64, decay: f64) -> Self {
        todo!()
    }
}
pub struct RowWiseAdagrad {
    pub learning_rate: f64,
}
impl RowWiseAdagrad {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
pub struct RmsProp {
    pub learning_rate: f64,
    pub centered: bool,
    pub momentum: f64,
}
impl RmsProp {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
pub struct LazyAdam {
    pub learning_rate: f64,
}
impl LazyAdam {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
pub struct Ftrl {
    pub learning_rate: f64,
    pub l1: f64,
    pub l2: f64,
}
impl Ftrl {
    pub fn new(learning_rate: f64) -> Self {
        todo!()
    }
}
