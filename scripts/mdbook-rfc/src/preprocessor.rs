//! mdBook's preprocessor protocol: `[context, book]` as JSON on stdin, and the book on stdout.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::examples;
use crate::project::Project;
use crate::report::Report;

#[derive(Deserialize)]
struct BookContext {
    root: PathBuf,
    renderer: String,
}

#[derive(Deserialize)]
struct Book {
    items: Vec<Value>,
}

pub fn run() -> Result<()> {
    let (context, Book { mut items }): (BookContext, Book) =
        serde_json::from_reader(io::stdin().lock())
            .context("expected a book from mdBook 0.5 on stdin; see --help")?;
    let mut report = Report::default();
    let project = Project::load(&context.root, &mut report)?;
    if context.renderer == "test" {
        examples::check(&project, &mut report)?;
        // mdBook would run the examples again, without the crate.
        items.clear();
    } else {
        items.push(json!({ "PartTitle": "Design" }));
        items.extend(project.rfcs.iter().map(|rfc| {
            json!({ "Chapter": {
                "name": format!("{}: {}", rfc.label(), rfc.title),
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
