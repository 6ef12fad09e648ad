//! Design-first work on a Rust crate: RFCs whose examples run and whose status is proved by tests.
//!
//! A [`project::Project`] is read once from disk. Each check takes it and adds to a [`report::Report`], so that one
//! run shows every problem. [`gate`] puts the checks in order.

mod book;
mod cache;
mod compiled;
mod config;
mod destination;
mod evidence;
mod examples;
mod gate;
mod libtest;
mod lint;
mod markdown;
mod parallel;
mod project;
mod report;
mod rfc;
mod rust;
mod tree;
mod workspace;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::cache::Cache;
use crate::project::Project;
use crate::report::Report;
use crate::workspace::Workspace;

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
    /// Check the text, each RFC's status against its tests, and the examples
    Check(gate::Options),
    /// Rewrite each output block with what its example prints
    Bless,
    /// Tell mdBook that every renderer is supported
    #[command(hide = true)]
    Supports { renderer: String },
}

fn main() -> ExitCode {
    match compiled::stand_in_for_rustdoc().unwrap_or_else(|| run(Arguments::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { book, command }: Arguments) -> Result<()> {
    let mut report = Report::default();
    let mut load = || Project::load(Workspace::find(Path::new("."))?, &book, &mut report);
    match command {
        None => book::preprocess()?,
        Some(Command::Supports { .. }) => {}
        Some(Command::Check(options)) => gate::check(&load()?, &options, &mut report)?,
        Some(Command::Bless) => {
            if let Some(compiled) = gate::lint_and_build(&load()?, &mut report)? {
                examples::bless(&compiled, &Cache::open(&compiled, false)?, &mut report)?;
            }
        }
    }
    report.finish()
}
