//! The tests that `build.rs` made from the README.

include!(concat!(env!("OUT_DIR"), "/skeptic-tests.rs"));
