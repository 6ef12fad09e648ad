//! That no example escapes by its fence, and that each RFC in force has one that runs.

use crate::markdown::block::Example;
use crate::project::{Chapter, Project};
use crate::report::Report;
use crate::rfc::{Rfc, Status};
use crate::rust;

pub fn check(project: &Project, chapter: Chapter, report: &mut Report) {
    let examples = project.examples(chapter, report);
    if !chapter.is_in_force() {
        return;
    }
    if !chapter.rfc.is_some_and(Rfc::is_unfinished) {
        for example in examples.iter().filter(|example| example.tags.pending) {
            report.error(
                &example.block.location,
                "this example is pending, but no guarantee is pending beside it",
                "remove `pending`",
            );
        }
    }
    let Some(rfc) = chapter.rfc else { return };
    let counts = |example: &Example| {
        example.tags.runs()
            && (!example.tags.pending || rfc.status() == Status::Accepted)
            && rust::tokens(&example.code()).is_none_or(|tokens| !tokens.is_empty())
    };
    if !examples.iter().any(counts) {
        report.error(
            &rfc.document.top(),
            "this RFC has no example that runs",
            "show the feature at work in a `rust` block",
        );
    }
}
