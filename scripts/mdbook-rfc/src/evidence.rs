//! Checks each guarantee against the tests that it names.

use anyhow::Result;

use crate::compiled::Compiled;
use crate::libtest::{self, Outcome, Results};
use crate::report::{Location, Report};
use crate::rfc::{Number, Rfc};

/// What one test must do.
pub struct Claim<'a> {
    pub rfc: Number,
    pub test: &'a str,
    pub duty: Duty,
    location: &'a Location,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Duty {
    Pass,
    /// Be ignored under its RFC, and fail when run.
    Fail,
    /// Pass, though the `#[ignore]` of a pending test may still be on disk.
    PassAtLast,
}

pub fn claims(rfc: &Rfc) -> impl Iterator<Item = Claim<'_>> {
    rfc.binding().iter().flat_map(move |guarantee| {
        let duty = if guarantee.is_pending {
            Duty::Fail
        } else {
            Duty::Pass
        };
        guarantee.tests.iter().map(move |test| Claim {
            rfc: rfc.number,
            location: &guarantee.location,
            test,
            duty,
        })
    })
}

/// With `all_tests`, the tests that no claim names must pass too.
pub fn check(
    compiled: &Compiled,
    claims: &[Claim],
    all_tests: bool,
    report: &mut Report,
) -> Result<()> {
    let names: Vec<&str> = claims.iter().map(|claim| claim.test).collect();
    let plain = libtest::run(compiled, (!all_tests).then_some(&names))?;
    let waiting = claims.iter().filter(|claim| {
        claim.duty != Duty::Pass && plain.of(claim.test).contains(&claim.waiting())
    });
    let waiting: Vec<&str> = waiting.map(|claim| claim.test).collect();
    let ignored = libtest::run_ignored(compiled, &waiting)?;
    for claim in claims {
        claim.judge(&plain, &ignored, report);
    }
    let manifest = Location::new("Cargo.toml", 1);
    for (name, printed) in plain.failures().filter(|(name, _)| !names.contains(name)) {
        let place = compiled
            .project
            .scan
            .test(name)
            .map_or(&manifest, |test| &test.location);
        report
            .error(place, format!("`{name}` fails"), "mend the code")
            .detail(printed);
    }
    for (program, log) in plain.broken.iter().chain(&ignored.broken) {
        report
            .error(
                &program.root,
                "this test program fails as a whole",
                "mend it; no test may end the process",
            )
            .detail(log);
    }
    report.summary(format!("tests: {}", plain.summary()));
    if !waiting.is_empty() {
        report.summary(format!(
            "of those skipped, run on their own: {}",
            ignored.summary()
        ));
    }
    Ok(())
}

impl Claim<'_> {
    /// The outcome of a pending test in a plain run.
    fn waiting(&self) -> Outcome {
        Outcome::Ignored(self.rfc.to_string())
    }

    fn judge(&self, plain: &Results, ignored: &Results, report: &mut Report) {
        let Self {
            location,
            test,
            rfc,
            duty,
        } = *self;
        let mut outcomes = plain.of(test);
        if outcomes.is_empty() {
            report.error(
                location,
                format!("no test named `{test}` ran"),
                "use the full name that `cargo test -- --list` shows",
            );
        } else if duty != Duty::Pass && outcomes.iter().all(|outcome| *outcome == self.waiting()) {
            outcomes = ignored.of(test);
            if outcomes.len() < plain.of(test).len() {
                outcomes = &[Outcome::Unfinished];
            }
        } else if duty == Duty::Fail && !outcomes.contains(&Outcome::Unfinished) {
            report.error(
                location,
                format!("`{test}` is pending, but is not ignored under {rfc}"),
                format!("mark it `#[ignore = \"{rfc}\"]`"),
            );
            return;
        }
        for outcome in outcomes {
            match (outcome, duty == Duty::Fail) {
                (Outcome::Passed, false) | (Outcome::Failed(_), true) => {}
                (Outcome::Failed(printed), false) => report
                    .error(location, format!("`{test}` fails"), "mend the code")
                    .detail(printed),
                (Outcome::Unfinished, _) => {
                    report.error(
                        location,
                        format!("`{test}` did not finish"),
                        "see why its test program ended early",
                    );
                }
                (Outcome::Ignored(_), _) => {
                    report.error(
                        location,
                        format!("`{test}` is ignored, so it holds nothing"),
                        "remove its `#[ignore]`, or mark the guarantee `(pending)`",
                    );
                }
                (Outcome::Passed, true) => {
                    report.error(
                        location,
                        format!("`{test}` passes, but its guarantee is pending"),
                        format!("if the feature exists, run `mdbook-rfc implement {}`; if not, the test proves nothing", rfc.0),
                    );
                }
            }
        }
    }
}
