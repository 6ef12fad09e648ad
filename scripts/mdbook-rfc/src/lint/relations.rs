//! That the RFCs which a header names exist, are in force, and name it in return.

use std::collections::BTreeSet;

use crate::project::Project;
use crate::report::Report;
use crate::rfc::{Field, Number, Rfc, Status};

pub fn check(project: &Project, rfc: &Rfc, report: &mut Report) {
    for field in [Field::DependsOn, Field::Supersedes, Field::SupersededBy] {
        let place = rfc.header.locate(field);
        for number in rfc.header.numbers(field) {
            let fault = match project.rfc(number) {
                Err(error) => Some((error.to_string(), "mend the number".to_owned())),
                Ok(other) => fault(project, rfc, field, other),
            };
            if let Some((message, remedy)) = fault {
                report.error(place, message, remedy);
            }
        }
    }
    let status = rfc.header.locate(Field::Status);
    match (
        rfc.status() == Status::Superseded,
        rfc.header.numbers(Field::SupersededBy).is_empty(),
    ) {
        (true, true) => drop(report.error(
            status,
            "this RFC is superseded, but names no successor",
            "add `- Superseded by: NNNN`",
        )),
        (false, false) => drop(report.error(
            status,
            "this RFC has a successor, but is not superseded",
            "write `superseded`",
        )),
        _ => {}
    }
}

/// What is wrong with `rfc` naming `other` in `field`, and the remedy.
fn fault(project: &Project, rfc: &Rfc, field: Field, other: &Rfc) -> Option<(String, String)> {
    let unanswered = |answer: Field| {
        let line = format!(
            "add `- {answer}: {}` to {}",
            rfc.number.digits(),
            other.document.path.display()
        );
        (!other.header.numbers(answer).contains(&rfc.number))
            .then(|| (format!("{} does not say the same", other.number), line))
    };
    let described = format!("{}, which is {}", other.number, other.status());
    // A superseded RFC was once in force.
    let has_taken_effect = |rfc: &Rfc| !matches!(rfc.status(), Status::Proposed | Status::Rejected);
    match field {
        _ if reaches(project, other, field, rfc.number) => Some((
            format!("`{field}` leads in a cycle from this RFC to itself"),
            "take one link out".into(),
        )),
        Field::DependsOn if rfc.status().is_in_force() && !other.status().is_in_force() => Some((
            format!("this RFC depends on {described}"),
            "depend on an RFC that is accepted or implemented".into(),
        )),
        Field::Supersedes if has_taken_effect(rfc) => unanswered(Field::SupersededBy),
        Field::SupersededBy if !has_taken_effect(other) => Some((
            format!("the successor is {described}"),
            "accept it first".into(),
        )),
        Field::SupersededBy => unanswered(Field::Supersedes),
        _ => None,
    }
}

fn reaches(project: &Project, start: &Rfc, field: Field, goal: Number) -> bool {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![start.number]);
    while let Some(number) = waiting.pop() {
        if seen.insert(number)
            && let Ok(rfc) = project.rfc(number)
        {
            waiting.extend(rfc.header.numbers(field));
        }
    }
    seen.contains(&goal)
}
