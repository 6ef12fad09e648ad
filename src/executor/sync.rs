//! What the workers synchronise with.

pub(super) use std::sync::atomic::AtomicBool;
