//! mdBook's preprocessor protocol: `[context, book]` as JSON on stdin, and the book on stdout.

mod html;
mod index;
mod links;
mod page;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cache::Cache;
use crate::destination::INDEX_PAGE;
use crate::project::Project;
use crate::report::Report;
use crate::tree::normalize;
use crate::workspace::Workspace;
use crate::{examples, gate, lint};

/// A stretch of a chapter's text, and what replaces it.
type Edit = (Range<usize>, String);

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
        rewrite_guide(&project, &mut items);
        items.push(json!({ "PartTitle": "Design" }));
        items.push(chapter(
            index::TITLE,
            Path::new(INDEX_PAGE),
            index::page(&project),
        ));
        for rfc in &project.rfcs {
            let name = format!("{} {}", rfc.number.digits(), rfc.title.replace('`', ""));
            items.push(chapter(&name, &rfc.document.path, page::rfc(&project, rfc)));
        }
    }
    report.finish()?;
    Ok(serde_json::to_writer(
        io::stdout().lock(),
        &json!({ "items": items }),
    )?)
}

fn rewrite_guide(project: &Project, items: &mut [Value]) {
    for chapter in items.iter_mut().filter_map(|item| item.get_mut("Chapter")) {
        let file = chapter["source_path"]
            .as_str()
            .map(|path| normalize(&project.config.source.join(path)));
        if let Some(written) = file.and_then(|file| project.chapter(&file)) {
            chapter["content"] = page::guide(
                project,
                written.document,
                chapter["content"].as_str().unwrap_or_default(),
            )
            .into();
        }
        if let Some(sections) = chapter["sub_items"].as_array_mut() {
            rewrite_guide(project, sections);
        }
    }
}

fn chapter(name: &str, path: &Path, content: String) -> Value {
    json!({ "Chapter": { "name": name, "content": content, "path": path, "sub_items": [], "parent_names": [] }})
}

fn with_style(markdown: &str) -> String {
    format!(
        "{markdown}\n\n<style>\n{}</style>\n",
        include_str!("style.css")
    )
}
