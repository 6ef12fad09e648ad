//! Checks each guarantee against the tests that it names.

use std::path::Path;

use anyhow::Result;

use crate::libtest::{self, Outcome, Results};
use crate::project::Project;
use crate::report::{Location, Report};
use crate::rfc::Rfc;

/// That one test passes, or for a pending guarantee that it fails.
struct Claim<'a> {
    rfc: &'a Rfc,
    location: &'a Location,
    test: &'a str,
    pending: bool,
}

pub fn check(project: &Project, all_tests: bool, report: &mut Report) -> Result<()> {
    let mut claims = Vec::new();
    let (mut held, mut pending) = (0, 0);
    for rfc in &project.rfcs {
        for guarantee in &rfc.guarantees {
            let is_pending = rfc.is_pending(guarantee);
            *if is_pending { &mut pending } else { &mut held } += 1;
            let location = &guarantee.location;
            claims.extend(guarantee.tests.iter().map(|test| Claim {
                rfc,
                location,
                test,
                pending: is_pending,
            }));
        }
    }
    let names: Vec<&str> = claims.iter().map(|claim| claim.test).collect();
    let pending_names: Vec<&str> = claims
        .iter()
        .filter(|claim| claim.pending)
        .map(|claim| claim.test)
        .collect();

    libtest::build(&project.workspace)?;
    let plain = libtest::run(&project.workspace, (!all_tests).then_some(&names))?;
    let ignored = libtest::run_ignored(&project.workspace, &pending_names)?;
    for claim in &claims {
        claim.judge(&plain, &ignored, report);
    }
    if !plain.success {
        let manifest = Location {
            file: Path::new("Cargo.toml").into(),
            line: 1,
        };
        report
            .error(&manifest, "`cargo test` fails", "mend the tests above")
            .detail(&plain.log);
    }
    report.summary(format!("guarantees: {held} held, {pending} pending"));
    report.summary(plain.summary());
    Ok(())
}

impl Claim<'_> {
    fn judge(&self, plain: &Results, ignored: &Results, report: &mut Report) {
        let Self { location, test, .. } = *self;
        let label = self.rfc.label();
        if plain.of(test).is_empty() {
            report.error(
                location,
                format!("no test named `{test}` ran"),
                "use the full name that `cargo test -- --list` shows",
            );
        }
        for outcome in plain.of(test) {
            match (outcome, self.pending) {
                (Outcome::Passed, false) => {}
                (Outcome::Failed(printed), false) => {
                    report
                        .error(location, format!("`{test}` fails"), "mend the code")
                        .detail(printed);
                }
                (Outcome::Ignored(_), false) => {
                    report.error(
                        location,
                        format!("`{test}` is ignored, so it holds nothing"),
                        "remove its `#[ignore]`, or mark the guarantee `(pending)`",
                    );
                }
                (Outcome::Ignored(reason), true) if *reason == label => {
                    self.expect_failure(ignored, report)
                }
                (_, true) => {
                    report.error(
                        location,
                        format!("`{test}` is pending, but is not ignored under {label}"),
                        format!("mark it `#[ignore = \"{label}\"]`"),
                    );
                }
            }
        }
    }

    fn expect_failure(&self, ignored: &Results, report: &mut Report) {
        let Self { location, test, .. } = *self;
        if ignored.of(test).is_empty() {
            report.error(
                location,
                format!("`{test}` did not finish"),
                "make it fail by a panic, not by ending the process",
            );
        } else if ignored.of(test).contains(&Outcome::Passed) {
            report.error(
                location,
                format!("`{test}` passes, but its guarantee is pending"),
                "if the feature exists, remove the `#[ignore]` and mark it implemented; if not, the test proves nothing",
            );
        }
    }
}
