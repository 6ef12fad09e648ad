//! Runs tests through `cargo test` and reads what became of each.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;

use crate::compiled::Compiled;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    /// With what the test printed.
    Failed(String),
    /// With the reason given, which may be empty.
    Ignored(String),
}

pub struct Results {
    /// A name has one outcome for each test binary that holds it.
    outcomes: BTreeMap<String, Vec<Outcome>>,
    /// Whether `cargo test` succeeded.
    pub success: bool,
    pub log: String,
}

/// Runs the tests so named, or all of them when given `None`.
pub fn run(compiled: &Compiled, names: Option<&[&str]>) -> Result<Results> {
    execute(&mut command(compiled), names)
}

/// Runs ignored tests, which may be expected to fail.
pub fn run_ignored(compiled: &Compiled, names: &[&str]) -> Result<Results> {
    let mut command = command(compiled);
    // An expected failure is not worth shrinking, nor recording in the user's tree.
    command
        .arg("--ignored")
        .env("PROPTEST_MAX_SHRINK_ITERS", "0")
        .env("PROPTEST_DISABLE_FAILURE_PERSISTENCE", "1");
    execute(&mut command, Some(names))
}

fn command(compiled: &Compiled) -> Command {
    let mut command = compiled.cargo("test");
    command
        .args([
            "--tests",
            "--no-fail-fast",
            "--",
            "--format=pretty",
            "--color=never",
        ])
        .env_remove("RUST_TEST_NOCAPTURE");
    command
}

fn execute(command: &mut Command, names: Option<&[&str]>) -> Result<Results> {
    match names {
        // With no filter, libtest would run everything.
        Some([]) => {
            return Ok(Results {
                outcomes: BTreeMap::new(),
                success: true,
                log: String::new(),
            });
        }
        Some(names) => command.arg("--exact").args(names),
        None => command,
    };
    let output = command.output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    Ok(Results {
        outcomes: parse(&stdout),
        success: output.status.success(),
        log: format!("{stdout}{}", String::from_utf8_lossy(&output.stderr)),
    })
}

fn parse(stdout: &str) -> BTreeMap<String, Vec<Outcome>> {
    let mut outcomes = BTreeMap::<String, Vec<Outcome>>::new();
    // After "failures:" comes what tests printed, which may look like results.
    let mut in_failures = false;
    for line in stdout.lines() {
        in_failures =
            line == "failures:" || in_failures && !line.starts_with("test result: FAILED");
        let Some((name, verdict)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ... "))
        else {
            continue;
        };
        let name = name.trim_end_matches(" - should panic");
        let outcome = match verdict {
            _ if in_failures => continue,
            "ok" => Outcome::Passed,
            "FAILED" => Outcome::Failed(printed_by(name, stdout).to_owned()),
            _ => match verdict.strip_prefix("ignored") {
                Some(reason) => Outcome::Ignored(reason.trim_start_matches(", ").to_owned()),
                None => continue,
            },
        };
        outcomes.entry(name.to_owned()).or_default().push(outcome);
    }
    outcomes
}

fn printed_by<'a>(name: &str, stdout: &'a str) -> &'a str {
    let rest = stdout
        .split_once(&format!("---- {name} stdout ----\n"))
        .map_or("", |(_, rest)| rest);
    let end = ["\n---- ", "\nfailures:\n"]
        .iter()
        .filter_map(|mark| rest.find(mark))
        .min();
    &rest[..end.unwrap_or(rest.len())]
}

impl Results {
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
        let count = |is: fn(&Outcome) -> bool| {
            self.outcomes
                .values()
                .flatten()
                .filter(|outcome| is(outcome))
                .count()
        };
        format!(
            "{} passed, {} failed, {} skipped",
            count(|outcome| matches!(outcome, Outcome::Passed)),
            count(|outcome| matches!(outcome, Outcome::Failed(_))),
            count(|outcome| matches!(outcome, Outcome::Ignored(_))),
        )
    }
}
