//! Each test runs the real command on a small crate that it generates.

mod fixture;
mod gate;
