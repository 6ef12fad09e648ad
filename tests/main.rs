//! One module per RFC. Each test holds a guarantee that its RFC names.

mod common;

#[cfg(feature = "cli")]
mod command;
mod cpu;
mod graphs;
mod memory;
mod operators;
mod selected_rows;
#[cfg(feature = "data")]
mod tables;
mod tensors;
mod training;
