//! Sets up a crate or a workspace. A file that exists is kept, whatever it holds.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{create, quoted};
use crate::config::Config;
use crate::lint::governance::{self, UNGOVERNED};
use crate::project::{Project, RFC_DIRECTORY, TEMPLATE};
use crate::report::Report;
use crate::tree::{Tree, parent, path_between, portable};
use crate::workspace::Workspace;

const FIXED: [(&str, &str); 4] = [
    (TEMPLATE, super::new::BUILT_IN_TEMPLATE),
    (
        ".github/ISSUE_TEMPLATE/feature.md",
        include_str!("../../templates/feature.md"),
    ),
    (
        ".github/ISSUE_TEMPLATE/bug.md",
        include_str!("../../templates/bug.md"),
    ),
    (
        ".github/pull_request_template.md",
        include_str!("../../templates/pull_request.md"),
    ),
];

pub fn run(workspace: Workspace, book: &Path) -> Result<()> {
    let tree = workspace.tree.clone();
    let book = &tree.relative(book);
    let directory = tree.root.file_name().unwrap_or_default().to_string_lossy();
    let title = workspace
        .package_at(Path::new(""))
        .map_or(directory.as_ref(), |package| package.name.as_str());
    let from_book = |path: &str| quoted(&path_between(book, Path::new(path)));
    let config = include_str!("../../templates/book.toml")
        .replace("{build-dir}", &from_book("target/book"))
        .replace("{rfcs}", &from_book(RFC_DIRECTORY))
        .replace("{title}", &quoted(title));
    offer(&tree, &book.join("book.toml"), &config)?;

    let config = Config::read(&tree, book)?;
    if offer(
        &tree,
        &config.source.join("SUMMARY.md"),
        include_str!("../../templates/SUMMARY.md"),
    )? {
        offer(
            &tree,
            &config.source.join("introduction.md"),
            include_str!("../../templates/introduction.md"),
        )?;
    }
    for (path, text) in FIXED {
        offer(&tree, Path::new(path), text)?;
    }
    let workflow = include_str!("../../templates/workflow.yml")
        .replace("{book}", &quoted(&portable(&Path::new(".").join(book))));
    offer(&tree, Path::new(".github/workflows/rfc.yml"), &workflow)?;
    // Faults in a book that was already there are for `check` to report.
    let project = Project::load(workspace, book, &mut Report::default())?;
    offer(
        &tree,
        Path::new(UNGOVERNED),
        &governance::write_ungoverned(&project),
    )?;

    if !config.is_preprocessor {
        eprintln!(
            "next: add a line `[preprocessor.rfc]` to {}",
            config.file.display()
        );
    }
    eprintln!("next: mdbook-rfc new TITLE");
    Ok(())
}

/// Creates the file unless it exists, in any case of letters, since code hosts ignore that. Returns whether it did.
fn offer(tree: &Tree, path: &Path, text: &str) -> Result<bool> {
    let mut neighbours = fs::read_dir(tree.root.join(parent(path)))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let existing =
        neighbours.find(|name| name.eq_ignore_ascii_case(path.file_name().unwrap_or_default()));
    match &existing {
        Some(name) => eprintln!("kept {}", path.with_file_name(name).display()),
        None => create(tree, path, text)?,
    }
    Ok(existing.is_none())
}
