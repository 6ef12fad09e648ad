//! Checks an operator's values and gradients. It is public so that you can check your own layers.

mod case;
mod input;
mod layers;
mod reference;

pub use case::Case;
pub use input::Input;
