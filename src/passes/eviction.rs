//! Chooses what to drop.
