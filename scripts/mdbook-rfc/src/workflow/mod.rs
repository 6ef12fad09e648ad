//! The commands that start an RFC, change its status, and tell its state and history.

pub mod audit;
mod git;
pub mod init;
pub mod list;
pub mod new;
pub mod status;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::tree::{Tree, parent};

/// Writes a file that must not exist yet.
fn create(tree: &Tree, path: &Path, text: &str) -> Result<()> {
    let file = tree.root.join(path);
    let write = || {
        fs::create_dir_all(parent(&file))?;
        fs::File::create_new(&file)?.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot create {}", path.display()))?;
    eprintln!("created {}", path.display());
    Ok(())
}

/// As a string of TOML or YAML, both of which read JSON's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
