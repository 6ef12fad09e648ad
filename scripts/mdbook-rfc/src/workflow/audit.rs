//! Finds the commits at which each RFC's tests were pending, and can confirm that they failed there.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::git::{Repository, Version};
use crate::compiled::Compiled;
use crate::evidence::{self, Claim};
use crate::markdown::Document;
use crate::project::Project;
use crate::report::Report;
use crate::rfc::{Field, Number, Rfc, Status};
use crate::tree::{self, parent};
use crate::workspace::Workspace;

/// A commit at which some tests first became pending.
struct Acceptance<'a> {
    version: &'a Version,
    /// The RFC may have been renumbered since.
    number: Number,
    status: Status,
    tests: Vec<String>,
}

struct Audit<'a> {
    project: &'a Project,
    repository: Repository,
    /// Where to replay, if at all. Every replay shares one clone and one build.
    scratch: Option<&'a Path>,
}

pub fn run(project: &Project, numbers: &[Number], replay: bool, report: &mut Report) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let audit = Audit {
        project,
        repository: Repository::around(&project.tree().root)?,
        scratch: replay.then_some(scratch.path()),
    };
    if audit.repository.is_shallow {
        report.summary(
            "history is shallow, so an RFC may have been accepted earlier than it shows".to_owned(),
        );
    }
    for rfc in project.select(numbers)? {
        audit.rfc(rfc, report)?;
    }
    Ok(())
}

impl Audit<'_> {
    fn rfc(&self, rfc: &Rfc, report: &mut Report) -> Result<()> {
        writeln!(
            io::stdout(),
            "{}: {} ({})",
            rfc.number,
            rfc.title,
            rfc.status()
        )?;
        if !rfc.status().is_in_force() {
            return Ok(());
        }
        let versions = self.repository.versions(&rfc.document.path)?;
        let acceptances = acceptances(rfc, &versions);
        if acceptances.is_empty() {
            return self.explain_absence(rfc, &versions, report);
        }
        for acceptance in &acceptances {
            let Acceptance {
                version,
                status,
                tests,
                ..
            } = acceptance;
            let verb = if *status == Status::Accepted {
                "accepted"
            } else {
                "extended"
            };
            say(&format!(
                "{verb} at {} ({}): {} pending",
                version.commit,
                version.description,
                tests.len()
            ))?;
            if let Some(scratch) = self.scratch {
                let mut then = Report::default();
                if let Err(error) = self.replay(acceptance, scratch, &mut then) {
                    then.error(
                        &rfc.document.top(),
                        format!("{error:#}"),
                        "this commit cannot be replayed",
                    );
                }
                if !then.problems().is_empty() {
                    let problems: String =
                        then.problems().iter().map(ToString::to_string).collect();
                    let message = format!(
                        "the tests of {} are not shown to fail at {}",
                        rfc.number, version.commit
                    );
                    report
                        .error(
                            rfc.header.locate(Field::Status),
                            message,
                            "see that they fail without the feature",
                        )
                        .detail(&problems);
                }
            }
        }
        let was_pending = |test: &&str| {
            acceptances
                .iter()
                .flat_map(|acceptance| &acceptance.tests)
                .any(|then| then == test)
        };
        say_tests(
            "never pending",
            evidence::claims(rfc)
                .map(|claim| claim.test)
                .filter(|test| !was_pending(test)),
        )
    }

    fn explain_absence(&self, rfc: &Rfc, versions: &[Version], report: &mut Report) -> Result<()> {
        let (message, remedy) = match versions.last() {
            _ if rfc.status() == Status::Accepted => {
                return say("its acceptance is not committed yet");
            }
            _ if self.repository.is_shallow => (
                "history is shallow".to_owned(),
                "run `git fetch --unshallow`",
            ),
            Some(last) => (
                format!(
                    "up to {}, its history is squashed, or the code came first",
                    last.commit
                ),
                "commit an accepted RFC before its code, and merge without squashing",
            ),
            None => (
                "it was never committed".to_owned(),
                "commit it as accepted, without its code, first",
            ),
        };
        report.error(
            rfc.header.locate(Field::Status),
            format!(
                "no commit has the tests of {} pending: {message}",
                rfc.number
            ),
            remedy,
        );
        Ok(())
    }

    fn replay(&self, acceptance: &Acceptance, scratch: &Path, report: &mut Report) -> Result<()> {
        let mut workspace = Workspace::find(
            &self
                .repository
                .check_out(&acceptance.version.commit, &scratch.join("clone"))?,
        )?;
        workspace.target_directory = scratch.join("target");
        // Only the tests are in question, not whether that day's text would pass today's checks.
        let then = Project::load(
            workspace,
            parent(&self.project.config.file),
            &mut Report::default(),
        )?;
        let Some(compiled) = Compiled::build(&then, report)? else {
            return Ok(());
        };
        let is_new = |claim: &Claim| acceptance.tests.iter().any(|test| test == claim.test);
        let claims: Vec<Claim> = evidence::claims(then.rfc(acceptance.number)?)
            .filter(is_new)
            .collect();
        evidence::check(&compiled, &claims, false, report)?;
        if report.problems().is_empty() {
            say(&format!(
                "  replayed: {} failed there",
                acceptance.tests.len()
            ))?;
        }
        let source = |project: &Project, name| {
            project
                .scan
                .test(name)
                .map(|test| test.source.replace(char::is_whitespace, ""))
        };
        say_tests(
            "  edited since",
            claims
                .iter()
                .map(|claim| claim.test)
                .filter(|name| source(&then, name) != source(self.project, name)),
        )
    }
}

fn acceptances<'a>(rfc: &Rfc, versions: &'a [Version]) -> Vec<Acceptance<'a>> {
    let mut seen = BTreeSet::new();
    let mut acceptances = Vec::new();
    for version in versions {
        let document = Document::verbatim(&rfc.document.path, &tree::plain(&version.text));
        let Some(then) = Rfc::parse(document, &mut Report::default()) else {
            continue;
        };
        let tests: Vec<String> = then
            .pending_tests()
            .map(str::to_owned)
            .filter(|test| seen.insert(test.clone()))
            .collect();
        if !tests.is_empty() {
            acceptances.push(Acceptance {
                version,
                number: then.number,
                status: then.status(),
                tests,
            });
        }
    }
    acceptances
}

fn say(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "  {line}")?)
}

fn say_tests<'a>(label: &str, tests: impl Iterator<Item = &'a str>) -> Result<()> {
    let tests: Vec<&str> = tests.collect::<BTreeSet<_>>().into_iter().collect();
    if tests.is_empty() {
        Ok(())
    } else {
        say(&format!("{label}: {}", tests.join(", ")))
    }
}
