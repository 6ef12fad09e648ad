//! That every link leads somewhere, and that every chapter is in the book.

use anyhow::Result;

use crate::destination::{self, Destination};
use crate::markdown::Document;
use crate::markdown::link::{self, Link};
use crate::project::Project;
use crate::report::{Location, Report};
use crate::tree::has_extension;

pub fn check(project: &Project, report: &mut Report) -> Result<()> {
    let config = &project.config;
    if !config.is_preprocessor {
        report.error(
            &Location::new(&config.file, 1),
            "the RFCs are left out of this book",
            "add a line `[preprocessor.rfc]`",
        );
    }
    for file in project
        .files
        .iter()
        .filter(|file| file.starts_with(&config.source) && has_extension(file, "md"))
    {
        if !file.ends_with("SUMMARY.md")
            && !project
                .chapters()
                .any(|chapter| chapter.document.draws_on(file))
        {
            report.error(
                &Location::new(file, 1),
                "this chapter is left out of the book, so nothing checks it",
                "list it in SUMMARY.md",
            );
        }
    }
    for chapter in project.chapters() {
        let document = chapter.document;
        for (offset, label) in link::undefined_references(document) {
            report.error(
                &document.locate(offset),
                format!("the link `{label}` is not defined"),
                format!("add a line `[{label}]: ADDRESS`, or put code in backticks"),
            );
        }
        for link in link::links(document) {
            match destination::resolve(project, document, &link) {
                Destination::Chapter(target) => anchor(project, document, &link, target, report),
                Destination::File(file) if has_extension(&file, "md") => {
                    let target = Document::verbatim(&file, &project.tree().read(&file)?);
                    anchor(project, document, &link, &target, report);
                }
                Destination::Missing => {
                    let message = format!("the link to `{}` leads nowhere", link.destination);
                    report.error(
                        &document.locate(link.range.start),
                        message,
                        "give the path from this file to that one",
                    );
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn anchor(
    project: &Project,
    document: &Document,
    link: &Link,
    target: &Document,
    report: &mut Report,
) {
    let Some((_, wanted)) = link
        .destination
        .split_once('#')
        .filter(|(_, wanted)| !wanted.is_empty())
    else {
        return;
    };
    let wanted = destination::decode(wanted);
    let anchors = link::anchors(target, project.config.smart_punctuation);
    if !anchors.contains(&wanted) {
        let nearest = anchors
            .iter()
            .min_by_key(|anchor| strsim::osa_distance(anchor, &wanted));
        report.error(
            &document.locate(link.range.start),
            format!("{} has no anchor `#{wanted}`", target.path.display()),
            nearest.map_or("link to the whole file".into(), |anchor| {
                format!("the nearest is `#{anchor}`")
            }),
        );
    }
}
