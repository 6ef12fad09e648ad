//! Turns keys into slots.
