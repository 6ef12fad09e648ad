//! That no example escapes by its fence, and that each RFC in force has one that runs.

use crate::markdown::block::{self, Example};
use crate::project::{Chapter, Project};
use crate::report::Report;
use crate::rfc::{Rfc, Status};
use crate::rust::{self, Scan};

pub fn check(project: &Project, chapter: Chapter, report: &mut Report) {
    let examples = project.examples(chapter, report);
    if let Some(place) = block::false_fence(chapter.document) {
        report.error(
            &place,
            "this fence opens no block, so nothing checks its code",
            "write three backticks, after a blank line",
        );
    }
    if !chapter.is_in_force() {
        return;
    }
    for example in examples.iter().filter(|example| example.tags.runs()) {
        for test in Scan::of_code(&example.code()).tests {
            report.error(
                &example.block.lines[test.location.line - 1].0,
                format!(
                    "`{}` never runs, since an example is not a test program",
                    test.function()
                ),
                "make its body the example, or tag the fence `no_run` with a reason",
            );
        }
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
