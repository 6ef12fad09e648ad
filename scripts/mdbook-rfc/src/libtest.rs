//! Runs tests through `cargo test` and reads what became of each.
//!
//! A test's child processes write into the harness's own lines, so those lines are not trusted. The names come from a
//! separate listing, and the failures from the summary, which is printed after every test has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::compiled::{Compiled, TestProgram};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    /// With what the test printed.
    Failed(String),
    /// With the reason given, which may be empty.
    Ignored(String),
    /// Its program ended before the summary.
    Unfinished,
}

#[derive(Default)]
pub struct Results<'a> {
    /// A name has one outcome for each test program that holds it.
    outcomes: BTreeMap<String, Vec<Outcome>>,
    /// The programs that failed though none of their tests did, with what each printed.
    pub broken: Vec<(&'a TestProgram, String)>,
}

/// Runs the tests so named, or all of them when given `None`.
pub fn run<'a>(compiled: &'a Compiled, names: Option<&[&str]>) -> Result<Results<'a>> {
    let mut results = execute(compiled, names, |_| {})?;
    if names.is_none() {
        for program in compiled
            .test_programs
            .iter()
            .filter(|program| !program.uses_libtest)
        {
            let (success, log) = capture(compiled.cargo("test").arg(&program.selector))?;
            results.broken.extend((!success).then_some((program, log)));
        }
    }
    Ok(results)
}

/// Runs ignored tests, which may be expected to fail.
pub fn run_ignored<'a>(compiled: &'a Compiled, names: &[&str]) -> Result<Results<'a>> {
    execute(compiled, Some(names), |command| {
        command.arg("--ignored");
        // An expected failure is not worth shrinking, nor recording in the user's tree.
        command
            .env("PROPTEST_MAX_SHRINK_ITERS", "0")
            .env("PROPTEST_DISABLE_FAILURE_PERSISTENCE", "1");
    })
}

fn execute<'a>(
    compiled: &'a Compiled,
    names: Option<&[&str]>,
    adjust: fn(&mut Command),
) -> Result<Results<'a>> {
    let mut results = Results::default();
    let programs: Vec<&TestProgram> = compiled
        .test_programs
        .iter()
        .filter(|program| program.uses_libtest)
        .collect();
    // With no filter, libtest would run everything.
    if programs.is_empty() || names.is_some_and(<[_]>::is_empty) {
        return Ok(results);
    }
    let cargo_test = |mode: &str| {
        let mut command = compiled.cargo("test");
        if programs.len() == compiled.test_programs.len() {
            command.arg("--tests");
        } else {
            command.args(
                programs
                    .iter()
                    .map(|program| &program.selector)
                    .collect::<BTreeSet<_>>(),
            );
        }
        command
            .args(["--no-fail-fast", "--", "--color=never", "--exact", mode])
            .args(names.unwrap_or_default());
        adjust(command.env_remove("RUST_TEST_NOCAPTURE"));
        capture(&mut command)
    };
    let (listed, listing) = cargo_test("--list")?;
    ensure!(listed, "cannot list the tests:\n{listing}");
    let (success, log) = cargo_test("--format=pretty")?;
    for &program in &programs {
        let names: Vec<&str> = part_of(&listing, program, &programs)
            .lines()
            .filter_map(|line| line.strip_suffix(": test"))
            .collect();
        let log = part_of(&log, program, &programs);
        let outcomes =
            outcomes(&names, log).unwrap_or_else(|| vec![Outcome::Unfinished; names.len()]);
        let has_failure = outcomes
            .iter()
            .any(|outcome| matches!(outcome, Outcome::Failed(_)));
        if outcomes.contains(&Outcome::Unfinished)
            || !success && !has_failure && log.contains("\nerror: test failed")
        {
            results.broken.push((program, log.to_owned()));
        }
        for (name, outcome) in names.into_iter().zip(outcomes) {
            results
                .outcomes
                .entry(name.to_owned())
                .or_default()
                .push(outcome);
        }
    }
    ensure!(
        success || !results.broken.is_empty() || results.failures().next().is_some(),
        "`cargo test` fails:\n{log}"
    );
    Ok(results)
}

/// Whether the command succeeded, and its stdout and stderr in the order in which they were written.
fn capture(command: &mut Command) -> Result<(bool, String)> {
    let file = tempfile::NamedTempFile::new()?;
    command
        .env("CARGO_TERM_QUIET", "false")
        .env("CARGO_TERM_COLOR", "never");
    let status = command
        .stdout(file.as_file().try_clone()?)
        .stderr(file.as_file().try_clone()?)
        .status()?;
    Ok((
        status.success(),
        String::from_utf8_lossy(&fs::read(file.path())?).into_owned(),
    ))
}

/// What lies between Cargo's naming of one program and its naming of another.
fn part_of<'a>(log: &'a str, program: &TestProgram, all: &[&TestProgram]) -> &'a str {
    let rest = log
        .split_once(&program.file_name)
        .map_or("", |(_, rest)| rest);
    let others = all
        .iter()
        .filter(|other| other.file_name != program.file_name);
    &rest[..others
        .filter_map(|other| rest.find(&other.file_name))
        .min()
        .unwrap_or(rest.len())]
}

/// `None` unless the log ends in a summary that agrees.
fn outcomes(names: &[&str], log: &str) -> Option<Vec<Outcome>> {
    let (body, summary) = log.rsplit_once("\ntest result: ")?;
    let failures = body
        .rsplit_once("\nfailures:\n")
        .filter(|_| summary.starts_with("FAILED"))
        .map_or("", |(_, list)| list);
    let outcome = |name: &&str| {
        if failures.lines().any(|line| line.trim() == *name) {
            Outcome::Failed(printed_by(name, body).to_owned())
        } else if let Some((_, rest)) = body.split_once(&format!("test {name} ... ignored")) {
            Outcome::Ignored(
                rest.lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches(", ")
                    .to_owned(),
            )
        } else {
            Outcome::Passed
        }
    };
    let outcomes: Vec<Outcome> = names.iter().map(outcome).collect();
    let [passed, failed, ignored] = count(&outcomes);
    summary
        .contains(&format!(
            ". {passed} passed; {failed} failed; {ignored} ignored;"
        ))
        .then_some(outcomes)
}

fn printed_by<'a>(name: &str, log: &'a str) -> &'a str {
    let rest = log
        .split_once(&format!("---- {name} stdout ----\n"))
        .map_or("", |(_, rest)| rest);
    let end = ["\n---- ", "\nfailures:\n"]
        .iter()
        .filter_map(|mark| rest.find(mark))
        .min();
    &rest[..end.unwrap_or(rest.len())]
}

/// How many passed, failed and were ignored.
fn count<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> [usize; 3] {
    let mut counts = [0; 3];
    for outcome in outcomes {
        match outcome {
            Outcome::Passed => counts[0] += 1,
            Outcome::Failed(_) => counts[1] += 1,
            Outcome::Ignored(_) => counts[2] += 1,
            Outcome::Unfinished => {}
        }
    }
    counts
}

impl Results<'_> {
    pub fn of(&self, name: &str) -> &[Outcome] {
        self.outcomes.get(name).map_or(&[], Vec::as_slice)
    }

    /// The name of each test that failed, and what it printed.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.outcomes.iter().flat_map(|(name, outcomes)| {
            outcomes.iter().filter_map(move |outcome| match outcome {
                Outcome::Failed(printed) => Some((name.as_str(), printed.as_str())),
                _ => None,
            })
        })
    }

    pub fn summary(&self) -> String {
        let [passed, failed, ignored] = count(self.outcomes.values().flatten());
        format!("{passed} passed, {failed} failed, {ignored} skipped")
    }
}
