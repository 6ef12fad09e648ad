//! Schedules.
#![allow(missing_docs, unused)]
pub fn linear(steps: u64) -> fn(u64) -> f64 {
    todo!()
}
pub fn cosine(steps: u64) -> fn(u64) -> f64 {
    todo!()
}
pub fn staircase(steps: u64, factor: f64) -> fn(u64) -> f64 {
    todo!()
}
pub fn warm_up(steps: u64, then: impl Fn(u64) -> f64) -> fn(u64) -> f64 {
    todo!()
}
