//! Optimizers. Each is one expression, which serves dense and sparse gradients alike.

mod decay;
mod row;
pub mod schedule;
mod standard;

pub use crate::graph::op::Reach;
pub use decay::*;
pub use row::Row;
pub(crate) use row::add_update;
pub use standard::{Adagrad, Adam, Sgd};

use crate::Variable;

/// A rule for changing a parameter, given its gradient.
pub trait Optimizer {
    /// The rate that [`Row::rate`] has, before any schedule.
    fn learning_rate(&self) -> f64;

    /// Which rows the rule visits when the gradient is rows.
    fn reach(&self) -> Reach;

    /// The row's new weights. It may use element-wise operations, [`Row::sum`], and single numbers
    /// from anywhere in the graph.
    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g>;

    /// The same optimizer, with this weight decay.
    fn with_decay(self, _decay: Decay) -> Decayed
    where
        Self: Sized,
    {
        todo!()
    }
}
