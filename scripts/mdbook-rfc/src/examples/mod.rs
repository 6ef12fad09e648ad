//! Compiles and runs the examples of the guide and the RFCs.

mod compiler;
mod output;
mod source;
mod verdict;

use anyhow::Result;

use self::compiler::{Built, Compiler};
use self::output::Stale;
use crate::cache::Cache;
use crate::compiled::Compiled;
use crate::markdown::Document;
use crate::markdown::block::Example;
use crate::markdown::fence::Expectation;
use crate::parallel;
use crate::project::Chapter;
use crate::report::Report;

pub fn check<'a>(
    compiled: &Compiled,
    cache: &Cache,
    chapters: impl Iterator<Item = Chapter<'a>>,
    report: &mut Report,
) -> Result<()> {
    for stale in run(compiled, cache, chapters, report)? {
        stale.report(report);
    }
    Ok(())
}

/// Rewrites each output block with what its example prints.
pub fn bless(compiled: &Compiled, cache: &Cache, report: &mut Report) -> Result<()> {
    let mut blocks = run(compiled, cache, compiled.project.chapters(), report)?;
    // From the bottom up, and once for a block that two chapters include.
    blocks.sort_by(|a, b| b.location.cmp(&a.location));
    blocks.dedup_by(|a, b| a.location == b.location);
    let (mut tree, mut count) = (compiled.project.tree().clone(), 0);
    for stale in blocks {
        if stale.bless(&mut tree)? {
            count += 1;
        } else {
            stale.report(report);
        }
    }
    report.summary(format!("output blocks: rewrote {count}"));
    tree.write()
}

/// Returns the output blocks that are out of date. Every other fault goes to the report.
fn run<'a>(
    compiled: &Compiled,
    cache: &Cache,
    chapters: impl Iterator<Item = Chapter<'a>>,
    report: &mut Report,
) -> Result<Vec<Stale>> {
    let project = compiled.project;
    let (mut ignored, mut unchanged) = (0, 0);
    let mut changed: Vec<(&Document, Vec<Example>)> = Vec::new();
    for chapter in chapters.filter(|chapter| chapter.is_in_force()) {
        let mut examples = project.examples(chapter, report);
        ignored += examples
            .extract_if(.., |example| {
                example.tags.expectation == Expectation::Ignored
            })
            .count();
        if cache.has_passed(&chapter.document.path, chapter.document) {
            unchanged += examples.len();
        } else if !examples.is_empty() {
            changed.push((chapter.document, examples));
        }
    }

    let all: Vec<&Example> = changed.iter().flat_map(|(_, examples)| examples).collect();
    let (mut stale, mut ran, mut only_compiled) = (Vec::new(), 0, 0);
    if !all.is_empty() {
        let compiler = Compiler::new(compiled)?;
        let mut built = compiler.build(&all)?.into_iter();
        let jobs: Vec<Vec<_>> = changed
            .iter()
            .map(|(_, examples)| examples.iter().zip(built.by_ref()).collect())
            .collect();
        let seconds = project.config.settings.timeout();
        // Chapters run side by side, but a chapter's examples in order, since one may read what the last one wrote.
        for (outcome, (document, _)) in parallel::map(jobs.len(), |index| {
            Outcome::of(&compiler, &jobs[index], seconds)
        })
        .into_iter()
        .zip(&changed)
        {
            let outcome = outcome?;
            cache.record(
                &document.path,
                document,
                outcome.report.problems().is_empty() && outcome.stale.is_empty(),
            )?;
            report.merge(outcome.report);
            stale.extend(outcome.stale);
            ran += outcome.ran;
            only_compiled += outcome.only_compiled;
        }
    }
    report.summary(format!("examples: {ran} ran, {only_compiled} only compiled, {ignored} ignored, {unchanged} unchanged"));
    Ok(stale)
}

/// What became of one chapter's examples.
#[derive(Default)]
struct Outcome {
    report: Report,
    stale: Vec<Stale>,
    ran: usize,
    only_compiled: usize,
}

impl Outcome {
    fn of(compiler: &Compiler, examples: &[(&Example, Built)], seconds: u64) -> Result<Self> {
        let mut outcome = Self::default();
        for (example, built) in examples {
            verdict::on_compiling(
                example,
                built.as_ref().err().map_or(&[], Vec::as_slice),
                &mut outcome.report,
            );
            match built {
                Ok(program) if example.tags.runs() && !example.tags.pending => {
                    outcome.ran += 1;
                    let printed = verdict::on_running(
                        example,
                        compiler.command(program),
                        seconds,
                        &mut outcome.report,
                    )?;
                    if let (Some(block), Some(printed)) = (&example.output, printed) {
                        outcome.stale.extend(Stale::find(block, &printed));
                    }
                }
                _ => outcome.only_compiled += 1,
            }
        }
        Ok(outcome)
    }
}
