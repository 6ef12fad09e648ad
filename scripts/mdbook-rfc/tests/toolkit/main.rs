//! Each test runs the real command on a small crate that it generates.

mod examples;
mod fixture;
mod gate;
mod lint;
