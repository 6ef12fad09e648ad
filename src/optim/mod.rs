//! Optimizers. Each is one expression, which serves dense and sparse gradients alike.

mod adagrad;
mod adam;
mod decay;
mod descent;
mod row;
pub mod schedule;
mod update;

pub use crate::graph::op::Reach;
pub use adagrad::{Adagrad, Ftrl, RowWiseAdagrad};
pub use adam::{Adam, AdamW, LazyAdam, RmsProp};
pub use decay::{Decay, Decayed};
pub use descent::{Momentum, Sgd};
pub use row::Row;
pub(crate) use update::add_update;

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

    /// The weight decay, which the [`Row`] that `update` is given already includes.
    fn decay(&self) -> Decay {
        Decay::None
    }

    /// The same optimizer, with this weight decay in place of its own.
    fn with_decay(self, decay: Decay) -> Decayed<Self>
    where
        Self: Sized,
    {
        Decayed {
            optimizer: self,
            decay,
        }
    }
}

/// For choosing an optimizer at run time.
impl Optimizer for Box<dyn Optimizer + '_> {
    fn learning_rate(&self) -> f64 {
        (**self).learning_rate()
    }

    fn reach(&self) -> Reach {
        (**self).reach()
    }

    fn update<'g>(&self, row: &mut Row<'g>) -> Variable<'g> {
        (**self).update(row)
    }

    fn decay(&self) -> Decay {
        (**self).decay()
    }
}
