//! Where a link leads. The check and the built book both ask here, so they cannot disagree.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::markdown::Document;
use crate::markdown::link::Link;
use crate::project::Project;
use crate::tree::{normalize, parent};

/// The generated list of RFCs, in the built book.
pub const INDEX_PAGE: &str = "rfcs/index.md";

pub enum Destination<'a> {
    /// Another site.
    External,
    Chapter(&'a Document),
    Index,
    /// Any other file or directory, from the root of the workspace.
    File(PathBuf),
    Missing,
}

/// Tries the link as a path from its own file, as a code host does, and then as a path in the built book.
pub fn resolve<'a>(project: &'a Project, document: &'a Document, link: &Link) -> Destination<'a> {
    let address = link
        .destination
        .split(['#', '?'])
        .next()
        .unwrap_or_default();
    if address.starts_with("//")
        || address
            .split('/')
            .next()
            .is_some_and(|first| first.contains(':'))
    {
        return Destination::External;
    }
    if address.is_empty() {
        return Destination::Chapter(document);
    }
    let address = decode(address);
    let from = |file: &Path| match address.strip_prefix('/') {
        Some(rooted) => normalize(Path::new(rooted)),
        None => normalize(&parent(file).join(&address)),
    };
    for file in [
        from(&document.locate(link.range.start).file),
        from(&document.path),
    ] {
        if let Some(chapter) = project.chapter(&file) {
            return Destination::Chapter(chapter.document);
        } else if project.tree().has(&file) {
            return Destination::File(file);
        }
    }
    let mut wanted = from(&page(project, &document.path));
    if wanted
        .extension()
        .is_some_and(|extension| extension == "html")
    {
        wanted.set_extension("md");
    }
    match project
        .chapters()
        .find(|chapter| page(project, &chapter.document.path) == wanted)
    {
        Some(chapter) => Destination::Chapter(chapter.document),
        None if wanted == Path::new(INDEX_PAGE) => Destination::Index,
        None => Destination::Missing,
    }
}

/// Where a chapter, or a file beside one, stands in the built book.
pub fn page(project: &Project, file: &Path) -> PathBuf {
    let page = file.strip_prefix(&project.config.source).unwrap_or(file);
    if page
        .file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("README.md"))
    {
        page.with_file_name("index.md")
    } else {
        page.to_owned()
    }
}

pub fn decode(address: &str) -> String {
    percent_decode_str(address).decode_utf8_lossy().into_owned()
}
