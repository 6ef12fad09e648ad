//! Applies the scales of tables.
