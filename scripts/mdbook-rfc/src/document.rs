//! A Markdown file, and the way from a place in its text back to a line on disk.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Options, Parser};

use crate::report::Location;

/// The extensions that mdBook turns on.
const MARKDOWN: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_HEADING_ATTRIBUTES)
    .union(Options::ENABLE_DEFINITION_LIST)
    .union(Options::ENABLE_GFM);

pub struct Document {
    /// From the root of the workspace.
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub fn read(root: &Path, path: &Path) -> Result<Self> {
        let text = fs::read_to_string(root.join(path))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            text,
        })
    }

    pub fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        Parser::new_ext(&self.text, MARKDOWN).into_offset_iter()
    }

    pub fn locate(&self, offset: usize) -> Location {
        Location {
            file: self.path.clone(),
            line: self.text[..offset].matches('\n').count() + 1,
        }
    }
}
