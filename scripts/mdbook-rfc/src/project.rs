//! A workspace, its book and its RFCs, as read from disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Config;
use crate::destination;
use crate::markdown::block::{self, Example};
use crate::markdown::{Document, link};
use crate::report::{Location, Report};
use crate::rfc::{Field, Number, Rfc, Status};
use crate::rust::Scan;
use crate::tree::{Tree, has_extension, normalize, parent};
use crate::workspace::Workspace;

/// Holds the RFCs, both in the workspace and in the built book.
pub const RFC_DIRECTORY: &str = "rfcs";
pub const TEMPLATE: &str = "rfcs/template.md";

pub struct Project {
    pub workspace: Workspace,
    pub config: Config,
    pub files: Vec<PathBuf>,
    pub scan: Scan,
    /// The chapters that `SUMMARY.md` lists.
    pub guide: Vec<Document>,
    /// In order of number.
    pub rfcs: Vec<Rfc>,
}

/// A page of the guide, or an RFC.
#[derive(Clone, Copy)]
pub struct Chapter<'a> {
    pub document: &'a Document,
    pub rfc: Option<&'a Rfc>,
}

impl Project {
    /// `book` is the directory of `book.toml`. What cannot be understood goes to the report, and is left out.
    pub fn load(workspace: Workspace, book: &Path, report: &mut Report) -> Result<Self> {
        let tree = &workspace.tree;
        let config = Config::read(tree, &tree.relative(book))?;
        let files = workspace.files(&config.output);
        let guide = read_guide(tree, &config.source, report)?;
        let mut rfcs = Vec::new();
        for file in files
            .iter()
            .filter(|file| file.starts_with(RFC_DIRECTORY) && has_extension(file, "md"))
        {
            if Number::of_file(file).is_some() && parent(file) == RFC_DIRECTORY {
                rfcs.extend(Rfc::parse(Document::read(tree, file, report)?, report));
            } else if file != TEMPLATE && !file.ends_with("README.md") {
                let top = Location::new(file, 1);
                report.error(
                    &top,
                    "nothing checks this file, since it is not named as an RFC",
                    "name it rfcs/NNNN-name.md",
                );
            }
        }
        let scan = Scan::of(tree, &files);
        Ok(Self {
            workspace,
            config,
            files,
            scan,
            guide,
            rfcs,
        })
    }

    pub fn tree(&self) -> &Tree {
        &self.workspace.tree
    }

    /// Where the toolkit keeps its own files.
    pub fn scratch(&self) -> PathBuf {
        self.workspace.target_directory.join("mdbook-rfc")
    }

    pub fn rfc(&self, number: Number) -> Result<&Rfc> {
        self.rfcs
            .iter()
            .find(|rfc| rfc.number == number)
            .with_context(|| format!("there is no {number}"))
    }

    /// The RFCs so numbered, or all of them when no number is given.
    pub fn select(&self, numbers: &[Number]) -> Result<Vec<&Rfc>> {
        if numbers.is_empty() {
            return Ok(self.rfcs.iter().collect());
        }
        numbers.iter().map(|&number| self.rfc(number)).collect()
    }

    /// The RFCs that depend on `rfc`.
    pub fn needed_by(&self, rfc: &Rfc) -> Vec<Number> {
        let dependants = self
            .rfcs
            .iter()
            .filter(|other| other.header.numbers(Field::DependsOn).contains(&rfc.number));
        dependants.map(|other| other.number).collect()
    }

    /// Counts the files, so that an RFC that cannot be read keeps its number.
    pub fn next_number(&self) -> Number {
        let files = self
            .files
            .iter()
            .filter(|file| parent(file) == RFC_DIRECTORY);
        Number(
            files
                .filter_map(|file| Number::of_file(file))
                .max()
                .map_or(1, |last| last.0.saturating_add(1)),
        )
    }

    pub fn chapters(&self) -> impl Iterator<Item = Chapter<'_>> {
        let guide = self.guide.iter().map(|document| Chapter {
            document,
            rfc: None,
        });
        guide.chain(self.rfcs.iter().map(|rfc| Chapter {
            document: &rfc.document,
            rfc: Some(rfc),
        }))
    }

    pub fn chapter(&self, file: &Path) -> Option<Chapter<'_>> {
        self.chapters()
            .find(|chapter| chapter.document.path == file)
    }

    /// A chapter's examples. Those of an accepted RFC are all pending.
    pub fn examples(&self, chapter: Chapter, report: &mut Report) -> Vec<Example> {
        let mut examples =
            block::examples(chapter.document, &self.config.settings.languages, report);
        for example in &mut examples {
            example.tags.pending |= chapter
                .rfc
                .is_some_and(|rfc| rfc.status() == Status::Accepted);
        }
        examples
    }
}

impl Chapter<'_> {
    /// Whether it speaks of today's code.
    pub fn is_in_force(self) -> bool {
        self.rfc.is_none_or(|rfc| rfc.status().is_in_force())
    }
}

fn read_guide(tree: &Tree, source: &Path, report: &mut Report) -> Result<Vec<Document>> {
    let summary = Document::read(tree, &source.join("SUMMARY.md"), report)?;
    let mut guide = Vec::new();
    // A link to nothing is a draft.
    for link in link::links(&summary)
        .iter()
        .filter(|link| !link.destination.is_empty())
    {
        let file = normalize(&source.join(destination::decode(&link.destination)));
        if tree.has(&file) {
            guide.push(Document::read(tree, &file, report)?);
        } else {
            report.error(
                &summary.locate(link.range.start),
                format!("there is no {}", file.display()),
                "write the chapter, or mend the link",
            );
        }
    }
    Ok(guide)
}
