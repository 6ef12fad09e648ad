//! The index from keys to slots.
