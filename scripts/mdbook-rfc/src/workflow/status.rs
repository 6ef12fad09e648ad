//! Changes of status. Each stages its edits, puts that state through the gate, and writes only if it passes.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::markdown::{block, fence};
use crate::project::Project;
use crate::report::{Location, Report};
use crate::rfc::{Field, Number, PENDING_MARK, Rfc, Status, one_line};
use crate::rust::{Ignore, Test};
use crate::tree::parent;
use crate::workspace::Workspace;
use crate::{gate, lint};

const UNCHANGED: &str = "nothing was changed";

/// A project with edits that are not on disk yet.
pub struct Change {
    project: Project,
}

impl Change {
    pub fn begin(workspace: Workspace, book: &Path) -> Result<Self> {
        let mut report = Report::default();
        let project = Project::load(workspace, book, &mut report)?;
        report.finish().context(UNCHANGED)?;
        Ok(Self { project })
    }

    pub fn accept(mut self, number: Number) -> Result<()> {
        let rfc = self.project.rfc(number)?;
        ensure!(
            rfc.status() == Status::Proposed,
            "{number} is {}, and only a proposal can be accepted",
            rfc.status()
        );
        for old in rfc.header.numbers(Field::Supersedes) {
            self.retire(old, number)?;
        }
        self.set_status(number, Status::Accepted)?;
        self.prove(number, Vec::new())?;
        eprintln!("{number} is accepted. Commit it with its tests before you write the code.");
        Ok(())
    }

    pub fn implement(mut self, number: Number) -> Result<()> {
        let rfc = self.project.rfc(number)?;
        ensure!(
            rfc.status().is_in_force(),
            "{number} is {}; accept a proposal before you implement it",
            rfc.status()
        );
        ensure!(rfc.is_unfinished(), "{number} has nothing pending");
        let is_unignored =
            |name: &&str| ignores(&self.project, rfc).any(|(test, _)| test.may_be(name));
        let unignored = rfc
            .pending_tests()
            .filter(is_unignored)
            .map(str::to_owned)
            .collect();
        self.project.workspace = without_pending_marks(&self.project, rfc)?;
        self.reload()?;
        self.set_status(number, Status::Implemented)?;
        self.prove(number, unignored)?;
        eprintln!("{number} is implemented.");
        Ok(())
    }

    pub fn reject(mut self, number: Number, reason: &str) -> Result<()> {
        let status = self.project.rfc(number)?.status();
        ensure!(
            matches!(status, Status::Proposed | Status::Accepted),
            "{number} is {status}; only an unbuilt RFC can be rejected, so supersede a built one"
        );
        ensure!(!reason.trim().is_empty(), "give the reason");
        self.set_status(number, Status::Rejected)?;
        self.set(number, Field::Reason, &one_line(reason))?;
        self.write_if_sound()
    }

    pub fn supersede(mut self, old: Number, new: Number) -> Result<()> {
        self.retire(old, new)?;
        self.write_if_sound()
    }

    fn retire(&mut self, old: Number, new: Number) -> Result<()> {
        self.set_status(old, Status::Superseded)?;
        self.add(old, Field::SupersededBy, new)?;
        self.add(new, Field::Supersedes, old)
    }

    fn add(&mut self, number: Number, field: Field, other: Number) -> Result<()> {
        let mut numbers = self.project.rfc(number)?.header.numbers(field);
        if numbers.contains(&other) {
            return Ok(());
        }
        numbers.push(other);
        self.set(
            number,
            field,
            &numbers
                .into_iter()
                .map(Number::digits)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    fn set_status(&mut self, number: Number, status: Status) -> Result<()> {
        self.set(number, Field::Status, &status.to_string())
    }

    /// Replaces a field, or adds it under the status.
    fn set(&mut self, number: Number, field: Field, value: &str) -> Result<()> {
        let entries = &self.project.rfc(number)?.header.entries;
        let status = &entries[&Field::Status];
        let (place, removed) = match entries.get(&field) {
            Some(entry) => (entry.location.clone(), entry.line_count),
            None => (
                Location::new(
                    &status.location.file,
                    status.location.line + status.line_count,
                ),
                0,
            ),
        };
        // Another kind of bullet would start another list.
        let line = self.project.tree().line(&status.location)?;
        let bullet = line.split(char::is_alphabetic).next().unwrap_or_default();
        self.project.workspace.tree.splice(
            &place,
            removed,
            &[format!("{bullet}{field}: {value}")],
        )?;
        self.reload()
    }

    /// Reads the staged text, so that the next edit finds its lines.
    fn reload(&mut self) -> Result<()> {
        *self = Self::begin(
            self.project.workspace.clone(),
            parent(&self.project.config.file),
        )?;
        Ok(())
    }

    fn prove(&self, number: Number, unignored: Vec<String>) -> Result<()> {
        let options = gate::Options {
            rfcs: vec![number],
            fresh: true,
            unignored,
            all_tests: false,
        };
        let mut report = Report::default();
        gate::check(&self.project, &options, &mut report)?;
        self.write_unless(report)
    }

    /// For a change that asks nothing new of the code.
    fn write_if_sound(&self) -> Result<()> {
        let mut report = Report::default();
        lint::check(&self.project, &mut report)?;
        lint::governance::ignored_tests(&self.project, &mut report);
        self.write_unless(report)
    }

    fn write_unless(&self, report: Report) -> Result<()> {
        report.finish().context(UNCHANGED)?;
        self.project.tree().write()
    }
}

/// Stages the removal of each `(pending)`, `pending` tag and `#[ignore]` that belongs to `rfc`.
fn without_pending_marks(project: &Project, rfc: &Rfc) -> Result<Workspace> {
    let mut workspace = project.workspace.clone();
    let tree = &mut workspace.tree;
    let guarantees = rfc
        .guarantees
        .iter()
        .filter(|guarantee| guarantee.is_marked)
        .map(|guarantee| (guarantee.location.clone(), PENDING_MARK));
    let blocks = block::blocks(&rfc.document).into_iter();
    let fences = blocks
        .filter(|block| fence::split(&block.info).0.contains("pending"))
        .map(|block| (block.location, "pending"));
    for (place, mark) in guarantees.chain(fences) {
        let line = tree.line(&place)?;
        let Some((before, after)) = line.split_once(mark) else {
            continue;
        };
        let joined = match before.strip_suffix(',') {
            Some(before) => format!("{before}{after}"),
            None => format!("{before}{}", after.trim_start_matches([' ', ','])),
        };
        tree.splice(&place, 1, &[joined.trim_end().to_owned()])?;
    }
    for (test, Ignore { span, .. }) in ignores(project, rfc) {
        let [first, last] =
            [span.start, span.end].map(|end| Location::new(&test.location.file, end.line));
        let before: String = tree.line(&first)?.chars().take(span.start.column).collect();
        let after: String = tree.line(&last)?.chars().skip(span.end.column).collect();
        let rest = (before + after.trim_start()).trim_end().to_owned();
        tree.splice(
            &first,
            last.line - first.line + 1,
            Some(rest).filter(|rest| !rest.is_empty()).as_slice(),
        )?;
    }
    Ok(workspace)
}

/// The tests that are pending under `rfc`, with their attributes, from the bottom of each file up.
fn ignores<'a>(project: &'a Project, rfc: &'a Rfc) -> impl Iterator<Item = (&'a Test, &'a Ignore)> {
    let named = project
        .scan
        .tests
        .iter()
        .rev()
        .filter(|test| rfc.pending_tests().any(|name| test.may_be(name)));
    named.filter_map(|test| {
        Some((
            test,
            test.ignore
                .as_ref()
                .filter(|ignore| ignore.reason == rfc.number.to_string())?,
        ))
    })
}
