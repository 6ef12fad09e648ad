//! Groups repeated rows.
