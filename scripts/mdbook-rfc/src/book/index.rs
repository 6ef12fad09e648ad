//! The page that lists the RFCs, and what depends on what.

use super::html::{self, badge};
use crate::project::Project;
use crate::rfc::{Field, Rfc};

pub const TITLE: &str = "All RFCs";

const LEGEND: &str = "A *held* guarantee has tests that must pass. A *pending* one has tests that must fail until its code is written.";

pub fn page(project: &Project) -> String {
    let rows: String = project.rfcs.iter().map(|rfc| row(project, rfc)).collect();
    let columns =
        "<th>RFC</th><th>Status</th><th>Guarantees</th><th>Depends on</th><th>Needed by</th>";
    let table = format!(
        "{LEGEND}\n\n<table class=\"rfc-index\"><thead><tr>{columns}</tr></thead><tbody>{rows}</tbody></table>"
    );
    super::with_style(&format!(
        "# {TITLE}\n\n{}",
        if rows.is_empty() {
            "There are none yet."
        } else {
            &table
        }
    ))
}

fn row(project: &Project, rfc: &Rfc) -> String {
    let (held, pending) = rfc.tally();
    let counts = [(held, "held"), (pending, "pending")]
        .into_iter()
        .filter(|(count, _)| *count > 0);
    let counts: Vec<String> = counts
        .map(|(count, state)| format!("{count}&nbsp;{state}"))
        .collect();
    // On a narrow screen the row becomes a card, in which a cell needs its own label.
    let related = |label, numbers: Vec<_>| {
        format!(
            "<td data-label=\"{label}\">{}</td>",
            html::links(project, &numbers, false)
        )
    };
    format!(
        "<tr><td>{}</td> <td>{}</td> <td>{}</td> {} {}</tr>\n",
        html::links(project, &[rfc.number], true),
        badge(rfc.status()),
        counts.join(", "),
        related("Depends on", rfc.header.numbers(Field::DependsOn)),
        related("Needed by", project.needed_by(rfc)),
    )
}
