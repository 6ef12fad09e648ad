//! Points links that were written between files at the pages of the built book.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::Edit;
use super::html::escape;
use crate::destination::{self, Destination, INDEX_PAGE};
use crate::markdown::Document;
use crate::markdown::link::{self, Link, Syntax};
use crate::project::Project;
use crate::tree::{parent, path_between, portable};

const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Edits for `shown`, which is `written` as other preprocessors have left it.
pub fn edits(project: &Project, written: &Document, shown: &Document) -> Vec<Edit> {
    let addresses: BTreeMap<_, _> = link::links(written)
        .into_iter()
        .map(|link| (address(project, written, &link), link))
        .map(|(address, link)| ((link.destination, link.is_image), address))
        .collect();
    let mut edits = Vec::new();
    for Link {
        destination,
        is_image,
        range,
        syntax,
    } in link::links(shown)
    {
        let key = (destination, is_image);
        match (addresses.get(&key), syntax) {
            (Some(Some(address)), _) if *address == key.0 => {}
            (Some(Some(address)), Syntax::Html) => edits.push((range, address.clone())),
            (Some(Some(address)), Syntax::Markdown { text, title }) => {
                edits.push((
                    text.end..range.end,
                    format!("](<{address}> \"{}\")", escape(&title)),
                ));
            }
            (Some(None), Syntax::Markdown { text, .. }) => {
                edits.extend(
                    [range.start..text.start, text.end..range.end]
                        .map(|mark| (mark, String::new())),
                );
            }
            _ => {}
        }
    }
    edits
}

/// `None` for a file that no reader of the book can reach, whose link then becomes plain text.
fn address(project: &Project, document: &Document, link: &Link) -> Option<String> {
    let suffix = link
        .destination
        .find(['#', '?'])
        .map_or("", |start| &link.destination[start..]);
    let here = destination::page(project, &document.path);
    let within = |file: &Path| {
        Some(
            encode(&path_between(
                parent(&here),
                &destination::page(project, file),
            )) + suffix,
        )
    };
    match destination::resolve(project, document, link) {
        _ if link.destination == suffix => Some(suffix.to_owned()),
        Destination::External | Destination::Missing => Some(link.destination.clone()),
        Destination::Chapter(target) => within(&target.path),
        Destination::Index => within(Path::new(INDEX_PAGE)),
        Destination::File(file) if file.starts_with(&project.config.source) => within(&file),
        Destination::File(file) if link.is_image => embedded(&project.tree().root.join(file)),
        Destination::File(file) => {
            let repository = project
                .config
                .repository
                .as_ref()?
                .trim_end_matches('/')
                .trim_end_matches(".git");
            Some(format!(
                "{repository}/blob/HEAD/{}{suffix}",
                encode(&portable(&file))
            ))
        }
    }
}

/// mdBook copies only the files beside its chapters, so any other image travels inside the page.
fn embedded(file: &Path) -> Option<String> {
    let kind = match file.extension()?.to_str()?.to_lowercase().as_str() {
        "svg" => "svg+xml",
        "png" => "png",
        "jpg" | "jpeg" => "jpeg",
        "gif" => "gif",
        "webp" => "webp",
        _ => return None,
    };
    Some(format!(
        "data:image/{kind},{}",
        percent_encode(&fs::read(file).ok()?, UNSAFE)
    ))
}

pub fn encode(path: &str) -> String {
    percent_encode(path.as_bytes(), UNSAFE).to_string()
}
