//! Design-first work on a Rust crate: RFCs whose examples run and whose status is proved by tests.
//!
//! A [`project::Project`] is read once from disk. Each check takes it and adds to a [`report::Report`], so that one
//! run shows every problem.

mod block;
mod cargo;
mod document;
mod evidence;
mod examples;
mod libtest;
mod preprocessor;
mod project;
mod report;
mod rfc;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::project::Project;
use crate::report::Report;

/// RFCs whose examples run and whose status is proved by tests.
///
/// With no command, acts as an mdBook preprocessor.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The directory of book.toml, from the root of the workspace
    #[arg(long, global = true, default_value = "book", value_name = "DIR")]
    book: PathBuf,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the examples, and check each RFC's status against its tests
    Check {
        /// Also run the tests that no RFC names, in place of a separate `cargo test --tests`
        #[arg(long)]
        all_tests: bool,
    },
    /// Tell mdBook that every renderer is supported
    #[command(hide = true)]
    Supports { renderer: String },
}

fn main() -> ExitCode {
    match cargo::stand_in_for_rustdoc().unwrap_or_else(|| run(Arguments::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    match arguments.command {
        None => preprocessor::run(),
        Some(Command::Supports { .. }) => Ok(()),
        Some(Command::Check { all_tests }) => {
            let mut report = Report::default();
            let project = Project::load(&arguments.book, &mut report)?;
            evidence::check(&project, all_tests, &mut report)?;
            examples::check(&project, &mut report)?;
            report.finish()
        }
    }
}
