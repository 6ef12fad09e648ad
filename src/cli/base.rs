//! `--base`
