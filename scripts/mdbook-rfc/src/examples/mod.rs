//! Compiles and runs the examples of the guide and the RFCs.

mod compiler;

use anyhow::Result;

use self::compiler::{Compiler, Program};
use crate::block::{self, Example, Expectation};
use crate::project::Project;
use crate::report::Report;
use crate::rfc::Status;

/// The exit code of a Rust program that panicked.
const PANICKED: i32 = 101;

pub fn check(project: &Project, report: &mut Report) -> Result<()> {
    let mut examples: Vec<Example> = project.guide.iter().flat_map(block::examples).collect();
    for rfc in &project.rfcs {
        for mut example in block::examples(&rfc.document) {
            example.pending |= rfc.status == Status::Accepted;
            examples.push(example);
        }
    }
    examples.retain(|example| example.expectation != Expectation::Ignored);

    let compiler = Compiler::new(project)?;
    let (mut ran, mut compiled) = (0, 0);
    for (example, built) in examples.iter().zip(compiler.build(&examples)?) {
        let location = &example.location;
        match (built, &example.expectation) {
            (Err(_), Expectation::FailsToCompile) => compiled += 1,
            (Ok(_), Expectation::FailsToCompile) if example.pending => compiled += 1,
            (Ok(_), Expectation::FailsToCompile) => {
                report.error(
                    location,
                    "this example compiles",
                    "remove `compile_fail`, or mend the code",
                );
            }
            (Err(errors), _) => {
                report
                    .error(
                        location,
                        "this example does not compile",
                        "mend it, or tag its fence `text`",
                    )
                    .detail(&errors);
            }
            (Ok(_), expectation) if example.pending || *expectation == Expectation::Compiles => {
                compiled += 1
            }
            (Ok(program), _) => {
                run(&compiler, &program, example, report)?;
                ran += 1;
            }
        }
    }
    report.summary(format!("examples: {ran} ran, {compiled} only compiled"));
    Ok(())
}

fn run(
    compiler: &Compiler,
    program: &Program,
    example: &Example,
    report: &mut Report,
) -> Result<()> {
    let output = compiler.command(program).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if example.expectation == Expectation::Panics {
        if output.status.code() != Some(PANICKED) {
            report
                .error(
                    &example.location,
                    "this example does not panic",
                    "remove `should_panic`, or mend the code",
                )
                .detail(&stderr);
        }
    } else if !output.status.success() {
        report
            .error(
                &example.location,
                format!("this example fails ({})", output.status),
                "mend it or the code",
            )
            .detail(&stderr);
    }
    Ok(())
}
