//! Whether one example did what its fence says.

use std::io::{Read, Seek};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use cargo_metadata::diagnostic::Diagnostic;
use wait_timeout::ChildExt;

use crate::compiled::rendered;
use crate::markdown::block::Example;
use crate::markdown::fence::{Expectation, Tags};
use crate::report::Report;

/// The exit code of a Rust program that panicked.
const PANICKED: i32 = 101;

pub fn on_compiling(example: &Example, errors: &[Diagnostic], report: &mut Report) {
    let Example { block, tags, .. } = example;
    let (message, remedy) = match (
        tags.expectation == Expectation::FailsToCompile,
        errors.is_empty(),
    ) {
        (false, true) => return,
        (false, false) => (
            "this example does not compile".to_owned(),
            "mend it, or tag its fence `text`",
        ),
        // The rule that refuses it may be the very thing that is not written yet.
        (true, _) if tags.pending => return,
        (true, true) => (
            "this example compiles".to_owned(),
            "remove `compile_fail`, or mend the code",
        ),
        (true, false) if are_as_named(errors, tags) => return,
        (true, false) => {
            let named = [tags.error_codes.join(" and "), tags.note.clone()].join(" ");
            (
                format!(
                    "this example fails with another error than `{}`",
                    named.trim()
                ),
                "mend it, or name all of its errors",
            )
        }
    };
    report
        .error(&block.location, message, remedy)
        .detail(&rendered(errors));
}

/// Whether every error is named, and every named code occurs.
fn are_as_named(errors: &[Diagnostic], tags: &Tags) -> bool {
    let has_code = |error: &Diagnostic, wanted: &String| {
        error.code.as_ref().is_some_and(|code| code.code == *wanted)
    };
    // Not the rendered text, which quotes the example and so could hold any words.
    let has_note = |error: &Diagnostic| {
        let labels = error.spans.iter().filter_map(|span| span.label.as_ref());
        labels
            .chain([&error.message])
            .any(|text| text.contains(&tags.note))
    };
    let codes = &tags.error_codes;
    errors.iter().all(|error| {
        has_note(error) && (codes.is_empty() || codes.iter().any(|code| has_code(error, code)))
    }) && codes
        .iter()
        .all(|code| errors.iter().any(|error| has_code(error, code)))
}

/// Runs the example. Returns what it printed, if it ended as it should.
pub fn on_running(
    example: &Example,
    command: Command,
    seconds: u64,
    report: &mut Report,
) -> Result<Option<String>> {
    let Example { block, tags, .. } = example;
    let (status, stdout, stderr) = run(command, Duration::from_secs(seconds))?;
    let panic = stderr
        .split_once(" panicked at ")
        .map(|(_, rest)| rest.split_once('\n').unwrap_or_default().1);
    let (message, remedy) = match (status, tags.expectation == Expectation::Panics) {
        (None, _) => (
            format!("this example was still running after {seconds} s"),
            "mend it, or raise `timeout` under [preprocessor.rfc]",
        ),
        (Some(status), false) if status.success() => return Ok(Some(stdout)),
        (Some(status), false) => (
            format!("this example fails ({status})"),
            "mend it or the code",
        ),
        (Some(status), true) => match panic.filter(|_| status.code() == Some(PANICKED)) {
            Some(text) if text.contains(&tags.note) => return Ok(Some(stdout)),
            Some(_) => (
                format!("this example panics, but not with `{}`", tags.note),
                "mend it, or the words in parentheses",
            ),
            None => (
                "this example does not panic".to_owned(),
                "remove `should_panic`, or mend the code",
            ),
        },
    };
    report
        .error(&block.location, message, remedy)
        .detail(&stderr);
    Ok(None)
}

/// The status, which is `None` if time ran out, then stdout and stderr.
fn run(mut command: Command, limit: Duration) -> Result<(Option<ExitStatus>, String, String)> {
    // Files, since a full pipe would stall the example, and a child that outlives it would hold one open.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let status = child.wait_timeout(limit)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    let text = |mut file: std::fs::File| -> Result<String> {
        // An endless loop may have printed more than memory holds.
        let most = if status.is_some() { u64::MAX } else { 4096 };
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(most).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok((status, text(stdout)?, text(stderr)?))
}
