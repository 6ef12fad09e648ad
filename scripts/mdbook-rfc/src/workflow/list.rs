//! The state of every RFC, as its text gives it.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};

use crate::project::Project;
use crate::rfc::{Field, Rfc};
use crate::tree::portable;

pub fn run(project: &Project, as_json: bool) -> Result<()> {
    let mut stdout = io::stdout().lock();
    if as_json {
        let all: Value = project
            .rfcs
            .iter()
            .map(|rfc| describe(project, rfc))
            .collect();
        return Ok(writeln!(stdout, "{all:#}")?);
    }
    writeln!(stdout, "RFC   Status       Held  Pending  Title")?;
    for rfc in &project.rfcs {
        let (held, pending) = rfc.tally();
        writeln!(
            stdout,
            "{}  {:11}  {held:4}  {pending:7}  {}",
            rfc.number.digits(),
            rfc.status(),
            rfc.title
        )?;
    }
    Ok(())
}

fn describe(project: &Project, rfc: &Rfc) -> Value {
    let guarantees = rfc.guarantees.iter().map(|guarantee| {
        json!({ "text": guarantee.text, "state": guarantee.state(rfc.status()), "tests": guarantee.tests })
    });
    json!({
        "number": rfc.number,
        "title": rfc.title,
        "file": portable(&rfc.document.path),
        "status": rfc.status().to_string(),
        "depends_on": rfc.header.numbers(Field::DependsOn),
        "needed_by": project.needed_by(rfc),
        "supersedes": rfc.header.numbers(Field::Supersedes),
        "superseded_by": rfc.header.numbers(Field::SupersededBy),
        "governs": rfc.header.governs().collect::<Vec<_>>(),
        "guarantees": guarantees.collect::<Value>(),
    })
}
