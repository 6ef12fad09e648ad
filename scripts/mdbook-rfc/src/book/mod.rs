//! mdBook's preprocessor protocol: `[context, book]` as JSON on stdin, and the book on stdout.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::project::Project;
use crate::report::Report;
use crate::workspace::Workspace;
use crate::{examples, gate, lint};

#[derive(Deserialize)]
struct BookContext {
    root: PathBuf,
    renderer: String,
}

#[derive(Deserialize)]
struct Book {
    items: Vec<Value>,
}

pub fn preprocess() -> Result<()> {
    let (context, Book { mut items }): (BookContext, Book) =
        serde_json::from_reader(io::stdin().lock())
            .context("expected a book from mdBook 0.5 on stdin; see --help")?;
    let book = context.root.canonicalize()?;
    let mut report = Report::default();
    let project = Project::load(Workspace::find(&book)?, &book, &mut report)?;
    if context.renderer == "test" {
        if let Some(compiled) = gate::lint_and_build(&project, &mut report)? {
            examples::check(
                &compiled,
                &Cache::open(&compiled, false)?,
                project.chapters(),
                &mut report,
            )?;
        }
        // mdBook would run the examples again, without the crate.
        items.clear();
    } else {
        // Only what would spoil the pages, so that a draft can be previewed.
        lint::links::check(&project, &mut report)?;
        items.push(json!({ "PartTitle": "Design" }));
        items.extend(project.rfcs.iter().map(|rfc| {
            json!({ "Chapter": {
                "name": format!("{}: {}", rfc.number, rfc.title),
                "content": rfc.document.text,
                "path": rfc.document.path,
                "sub_items": [],
                "parent_names": [],
            }})
        }));
    }
    report.finish()?;
    Ok(serde_json::to_writer(
        io::stdout().lock(),
        &json!({ "items": items }),
    )?)
}
