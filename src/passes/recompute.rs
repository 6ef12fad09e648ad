//! Repeats nodes.
