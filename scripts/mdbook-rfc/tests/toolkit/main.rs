//! Each test runs the real command on a small crate that it generates.

mod audit;
mod book;
mod examples;
mod fixture;
mod gate;
mod lint;
mod workflow;
