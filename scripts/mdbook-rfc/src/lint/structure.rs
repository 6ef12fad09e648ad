//! That an RFC has all its parts.

use crate::markdown::link::is_blank;
use crate::project::Project;
use crate::report::Report;
use crate::rfc::{Field, Number, Rfc, Status};

const SECTIONS: [&str; 4] = ["Problem", "Design", "Guarantees", "Alternatives"];

pub fn check(project: &Project, rfc: &Rfc, report: &mut Report) {
    number(project, rfc, report);
    for title in SECTIONS {
        let Some(section) = rfc.sections.iter().find(|section| section.title == title) else {
            report.error(
                &rfc.document.top(),
                format!("this RFC has no {title} section"),
                format!("add `## {title}`"),
            );
            continue;
        };
        if !rfc.status().is_in_force() {
            continue;
        }
        if is_blank(&rfc.document.text[section.body.clone()]) {
            report.error(&section.location, "this section is empty", "write it");
        } else if title == "Guarantees" && rfc.guarantees.is_empty() {
            report.error(
                &section.location,
                "this section holds no guarantee",
                "give each one as an item of a list",
            );
        }
    }
    for guarantee in rfc.binding() {
        let remedy = "end it with: Tests: `module::first`, `module::second`";
        if !guarantee.stray.is_empty() {
            report.error(
                &guarantee.location,
                format!(
                    "`{}` stands among the tests, but is not checked",
                    guarantee.stray
                ),
                remedy,
            );
        } else if guarantee.tests.is_empty() {
            report.error(&guarantee.location, "this guarantee names no test", remedy);
        }
    }
    if rfc.status() == Status::Implemented && matches!(rfc.tally(), (0, 1..)) {
        report.error(
            rfc.header.locate(Field::Status),
            "this RFC is implemented, but every guarantee is pending",
            "write `accepted`",
        );
    }
}

fn number(project: &Project, rfc: &Rfc, report: &mut Report) {
    let path = &rfc.document.path;
    if Number::of_file(path) != Some(rfc.number) {
        report.error(
            &rfc.document.top(),
            format!("the title says {}, but the file name does not", rfc.number),
            "make them agree",
        );
    } else if let Ok(first) = project.rfc(rfc.number)
        && first.document.path != *path
    {
        report.error(
            &rfc.document.top(),
            format!("{} is also {}", first.document.path.display(), rfc.number),
            format!("make the later of the two {}", project.next_number()),
        );
    }
}
