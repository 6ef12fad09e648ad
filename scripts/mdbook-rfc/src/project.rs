//! A workspace, its book and its RFCs, as read from disk.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Tag};
use serde::Deserialize;

use crate::cargo::Workspace;
use crate::document::Document;
use crate::report::Report;
use crate::rfc::Rfc;

/// Holds the RFCs, both in the workspace and in the built book.
pub const RFC_DIRECTORY: &str = "rfcs";

pub struct Project {
    pub workspace: Workspace,
    /// The chapters that `SUMMARY.md` lists.
    pub guide: Vec<Document>,
    /// In order of number.
    pub rfcs: Vec<Rfc>,
}

#[derive(Deserialize)]
struct BookToml {
    #[serde(default)]
    book: BookTable,
}

#[derive(Default, Deserialize)]
struct BookTable {
    src: Option<PathBuf>,
}

impl Project {
    pub fn load(book: &Path, report: &mut Report) -> Result<Self> {
        let workspace = Workspace::find()?;
        let root = &workspace.root;
        let book = book.strip_prefix(root).unwrap_or(book);
        let config = Document::read(root, &book.join("book.toml"))?;
        let config: BookToml = toml::from_str(&config.text)
            .with_context(|| format!("in {}", config.path.display()))?;
        let source = book.join(config.book.src.unwrap_or_else(|| "src".into()));

        let mut guide = Vec::new();
        for (event, _) in Document::read(root, &source.join("SUMMARY.md"))?.events() {
            if let Event::Start(Tag::Link { dest_url, .. }) = event
                && !dest_url.is_empty()
            {
                guide.push(Document::read(root, &source.join(dest_url.as_ref()))?);
            }
        }

        let mut rfcs = Vec::new();
        for entry in fs::read_dir(root.join(RFC_DIRECTORY)).context("cannot read rfcs/")? {
            let path = Path::new(RFC_DIRECTORY).join(entry?.file_name());
            if path.extension().is_some_and(|extension| extension == "md") {
                rfcs.extend(Rfc::parse(Document::read(root, &path)?, report));
            }
        }
        rfcs.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        Ok(Self {
            workspace,
            guide,
            rfcs,
        })
    }
}
