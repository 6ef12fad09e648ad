//! Draws the arena.
