//! What users hold: weights, and the trainers and predictors that share them.

mod accumulation;
mod builder;
mod checkpoint;
mod entry;
mod load;
mod mirror;
mod parallel;
mod predictor;
mod store;
mod trainer;
mod updates;
mod weights;

pub use builder::TrainerBuilder;
pub use parallel::{Parallel, Strategy};
pub use predictor::{Predictor, evaluate};
pub use trainer::Trainer;
pub use weights::Weights;
