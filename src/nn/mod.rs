//! Layers and losses, composed from the graph's primitives.

mod layers;
mod losses;

pub use layers::{Linear, dropout, log_softmax, mlp, softmax};
pub use losses::{logistic_loss, softmax_loss, squared_loss};
