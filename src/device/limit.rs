//! The memory that the machine has.
