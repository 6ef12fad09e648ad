//! Exchanges values.
