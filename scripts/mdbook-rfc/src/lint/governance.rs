//! That all source is under an RFC, and that unfinished work stands only under an unfinished one.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::project::Project;
use crate::report::{Location, Report};
use crate::rfc::{Field, Number, Rfc, Status};
use crate::tree::portable;

/// Lists the source that is older than the process, one file a line.
pub const UNGOVERNED: &str = "rfcs/ungoverned.txt";

pub fn check(project: &Project, report: &mut Report) -> Result<()> {
    for rfc in project.rfcs.iter().filter(|rfc| rfc.status().is_in_force()) {
        paths(project, rfc, report);
    }
    let excused = read_ungoverned(project, report)?;
    for file in project.workspace.sources(&project.files) {
        let governors: Vec<&Rfc> = project
            .rfcs
            .iter()
            .filter(|rfc| rfc.governs(file))
            .collect();
        if governors.is_empty() && !excused.contains_key(file) {
            report.error(
                &Location::new(file, 1),
                "no RFC governs this file",
                "add it to the `Governs` of an accepted or implemented RFC",
            );
        } else if !governors.iter().any(|rfc| rfc.is_unfinished()) {
            for place in todos(project, file).skip(excused.get(file).copied().unwrap_or(0)) {
                report.error(
                    place,
                    "`todo!` stands here, but no RFC that governs it has a pending guarantee",
                    "write the code, or add a guarantee marked `(pending)`",
                );
            }
        }
    }
    Ok(())
}

fn todos<'a>(project: &'a Project, file: &'a Path) -> impl Iterator<Item = &'a Location> {
    project
        .scan
        .todos
        .iter()
        .filter(move |place| place.file == file)
}

fn paths(project: &Project, rfc: &Rfc, report: &mut Report) {
    if rfc.header.governs().next().is_none() {
        report.error(
            &rfc.document.top(),
            "this RFC governs nothing",
            "name its source in the header, as in: - Governs: `src/view.rs`, `src/parse/`",
        );
    }
    let place = rfc.header.locate(Field::Governs);
    for path in rfc.header.governs() {
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            report.error(
                place,
                format!(
                    "`{}` is not a plain path inside the workspace",
                    path.display()
                ),
                "start it at the root, with no `.` or `..`",
            );
        } else if !project.tree().has(path) && !rfc.is_unfinished() {
            report.error(
                place,
                format!("there is no `{}`", path.display()),
                "mend the path, which starts at the root of the workspace",
            );
        }
    }
}

/// Each listed file, with the number of `todo!` that it had.
fn read_ungoverned(project: &Project, report: &mut Report) -> Result<BTreeMap<PathBuf, usize>> {
    let (tree, list) = (project.tree(), Path::new(UNGOVERNED));
    let text = if tree.has(list) {
        tree.read(list)?
    } else {
        String::new()
    };
    let mut excused = BTreeMap::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let counted = line
            .strip_suffix(" todo!)")
            .and_then(|rest| rest.rsplit_once(" ("));
        let (file, count) = counted
            .and_then(|(file, count)| Some((file, count.parse().ok()?)))
            .unwrap_or((line, 0));
        if !tree.root.join(file).is_file() {
            report.error(
                &Location::new(list, number),
                format!("there is no file `{file}`"),
                "remove this line",
            );
        }
        excused.insert(file.into(), count);
    }
    Ok(excused)
}

/// The list that excuses all of today's ungoverned source.
pub fn write_ungoverned(project: &Project) -> String {
    let mut text =
        "# Source that is older than the RFCs. Remove a line once an RFC governs its file.\n"
            .to_owned();
    for file in project.workspace.sources(&project.files) {
        if !project.rfcs.iter().any(|rfc| rfc.governs(file)) {
            text += &match todos(project, file).count() {
                0 => format!("{}\n", portable(file)),
                count => format!("{} ({count} todo!)\n", portable(file)),
            };
        }
    }
    text
}

/// A test that is ignored under an RFC runs only if a pending guarantee names it.
pub fn ignored_tests(project: &Project, report: &mut Report) {
    for test in &project.scan.tests {
        let Some(ignore) = test
            .ignore
            .as_ref()
            .filter(|ignore| ignore.reason.starts_with("RFC "))
        else {
            continue;
        };
        let Ok(number) = ignore.reason.parse::<Number>() else {
            continue;
        };
        let is_expected = |rfc: &Rfc| {
            rfc.status() == Status::Proposed || rfc.pending_tests().any(|name| test.may_be(name))
        };
        if !project.rfc(number).is_ok_and(is_expected) {
            report.error(
                &Location::new(&test.location.file, ignore.span.start.line),
                format!(
                    "`{}` never runs, since no pending guarantee of {number} names it",
                    test.function()
                ),
                "name it in one, or remove the `#[ignore]`",
            );
        }
    }
}
