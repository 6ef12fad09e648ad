//! Half-size rows.
