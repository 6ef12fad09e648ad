//! `scull devices`.
