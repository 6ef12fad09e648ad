//! One module per RFC. Each test holds a guarantee that its RFC names.

mod common;
mod instances;
mod networks;

#[cfg(feature = "cli")]
mod command;
mod cpu;
mod graphs;
mod keyed;
mod memory;
mod operators;
mod optimizers;
#[cfg(feature = "cli")]
mod pack;
mod planners;
mod pool;
mod selected_rows;
mod sparse;
#[cfg(feature = "data")]
mod tables;
mod tensors;
mod training;
