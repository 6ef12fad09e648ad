//! Routes rows.
