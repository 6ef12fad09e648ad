//! Ready-made models for tables (RFC 0011).
//!
//! A [`Training`] fits a [`Model`] to a table, and a [`Scorer`] runs that model on other rows.
//!
//! Everything here is built from the crate's public API, and nothing here prints.

mod batch;
mod dataset;
mod error;
mod file;
mod head;
mod learner;
mod metrics;
mod model;
mod network;
mod scorer;
mod training;

pub use dataset::Dataset;
pub use error::{Error, Result};
pub use head::Prediction;
pub use metrics::Metrics;
pub use model::Model;
pub use network::Family;
pub use scorer::Scorer;
pub use training::{Memory, Progress, Recipe, Trained, Training};
