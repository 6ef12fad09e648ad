//! A Markdown file with its includes expanded, and the way from a place in its text back to a line on disk.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser};

use super::include;
use crate::report::{Location, Report};
use crate::tree::Tree;

/// The extensions that mdBook turns on.
pub const MARKDOWN: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_HEADING_ATTRIBUTES)
    .union(Options::ENABLE_DEFINITION_LIST)
    .union(Options::ENABLE_GFM);

#[derive(Hash)]
pub struct Document {
    /// From the root of the workspace.
    pub path: PathBuf,
    pub text: String,
    /// The offset at which each piece of the text starts, with the line that it came from.
    origins: Vec<(usize, Location)>,
}

impl Document {
    pub fn read(tree: &Tree, path: &Path, report: &mut Report) -> Result<Self> {
        let mut document = Self::verbatim(path, "");
        for (place, piece) in include::expand(tree, path, report)? {
            document.push(place, &piece);
        }
        Ok(document)
    }

    /// Text whose includes, if it has any, are not to be expanded.
    pub fn verbatim(path: &Path, text: &str) -> Self {
        let mut document = Self {
            path: path.to_owned(),
            text: String::new(),
            origins: vec![(0, Location::new(path, 1))],
        };
        for (index, line) in text.split_inclusive('\n').enumerate() {
            document.push(Location::new(path, index + 1), line);
        }
        document
    }

    fn push(&mut self, place: Location, piece: &str) {
        self.origins.push((self.text.len(), place));
        self.text.push_str(piece);
    }

    pub fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        Parser::new_ext(&self.text, MARKDOWN).into_offset_iter()
    }

    pub fn top(&self) -> Location {
        Location::new(&self.path, 1)
    }

    pub fn locate(&self, offset: usize) -> Location {
        let after = self.origins.partition_point(|(start, _)| *start <= offset);
        self.origins[after - 1].1.clone()
    }

    /// Whether any of the text came from `file`.
    pub fn draws_on(&self, file: &Path) -> bool {
        self.origins.iter().any(|(_, place)| place.file == file)
    }
}
