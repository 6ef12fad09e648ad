//! Chooses where weights live.
