//! The whole check: the text first, then the tests, then the examples.

use std::path::Path;

use anyhow::Result;

use crate::cache::Cache;
use crate::compiled::Compiled;
use crate::evidence::{self, Claim, Duty};
use crate::project::{Chapter, Project};
use crate::report::Report;
use crate::rfc::{Number, Rfc};
use crate::{examples, lint};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Run only the tests and examples of these RFCs
    #[arg(value_name = "N")]
    pub rfcs: Vec<Number>,
    /// Also run the tests that no RFC names, in place of a separate `cargo test --tests`
    #[arg(long)]
    pub all_tests: bool,
    /// Run everything, even what has passed and not changed since
    #[arg(long)]
    pub fresh: bool,
    /// Tests whose `#[ignore]` is still on disk, though its removal is staged.
    #[arg(skip)]
    pub unignored: Vec<String>,
}

pub fn check(project: &Project, options: &Options, report: &mut Report) -> Result<()> {
    let rfcs = project.select(&options.rfcs)?;
    let Some(compiled) = lint_and_build(project, report)? else {
        return Ok(());
    };
    let cache = Cache::open(&compiled, options.fresh)?;
    tests(&compiled, &cache, &rfcs, options, report)?;
    lint::governance::ignored_tests(project, report);
    let is_chosen = |chapter: &Chapter| {
        options.rfcs.is_empty()
            || chapter
                .rfc
                .is_some_and(|rfc| options.rfcs.contains(&rfc.number))
    };
    examples::check(
        &compiled,
        &cache,
        project.chapters().filter(is_chosen),
        report,
    )
}

/// Compiles nothing until the text is sound. Returns `None` when the report says why it stopped.
pub fn lint_and_build<'a>(
    project: &'a Project,
    report: &mut Report,
) -> Result<Option<Compiled<'a>>> {
    lint::check(project, report)?;
    if !report.problems().is_empty() {
        return Ok(None);
    }
    Compiled::build(project, report)
}

fn tests(
    compiled: &Compiled,
    cache: &Cache,
    rfcs: &[&Rfc],
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let (held, pending) = rfcs
        .iter()
        .map(|rfc| rfc.tally())
        .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    report.summary(format!("guarantees: {held} held, {pending} pending"));
    let mut claims: Vec<Claim> = rfcs.iter().flat_map(|rfc| evidence::claims(rfc)).collect();
    for claim in claims
        .iter_mut()
        .filter(|claim| options.unignored.iter().any(|test| test == claim.test))
    {
        claim.duty = Duty::PassAtLast;
    }
    // Not the claims' lines, which move with every edit to the prose.
    let input: Vec<_> = claims
        .iter()
        .map(|claim| (claim.rfc, claim.test, claim.duty))
        .collect();
    let (name, input) = (Path::new("tests"), (input, options.all_tests));
    if cache.has_passed(name, &input) {
        report.summary("tests: unchanged".to_owned());
        return Ok(());
    }
    evidence::check(compiled, &claims, options.all_tests, report)?;
    cache.record(name, &input, report.problems().is_empty())
}
