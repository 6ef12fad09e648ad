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
mod workflow;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::cache::Cache;
use crate::project::Project;
use crate::report::Report;
use crate::rfc::Number;
use crate::workflow::status::Change;
use crate::workflow::{audit, init, list, new};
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
    /// Set up this crate or workspace, overwriting nothing
    Init,
    /// Make the next RFC, as a proposal, and its test module
    New {
        title: String,
        /// The package that gets the test module [default: the one around the current directory]
        #[arg(long, short, value_name = "NAME")]
        package: Option<String>,
    },
    /// Check the text, each RFC's status against its tests, and the examples
    Check(gate::Options),
    /// Rewrite each output block with what its example prints
    Bless,
    /// Accept a proposal, if its examples compile and its tests compile and fail
    Accept { number: Number },
    /// Mark an RFC implemented and stop ignoring its tests, if they and its examples pass
    Implement { number: Number },
    /// Reject an RFC that is not implemented
    Reject {
        number: Number,
        /// Why, for the RFC's header
        #[arg(long)]
        reason: String,
    },
    /// Replace one RFC with another, and link both
    Supersede {
        number: Number,
        /// The successor
        #[arg(long, value_name = "NUMBER")]
        by: Number,
    },
    /// Show each RFC's status and guarantees, without running anything
    List {
        /// Also give dependencies, paths and tests, as JSON
        #[arg(long)]
        json: bool,
    },
    /// Find in git history the commit at which each RFC was accepted
    Audit {
        /// Audit only these RFCs
        numbers: Vec<Number>,
        /// Confirm that the tests failed there, in a temporary clone
        #[arg(long)]
        replay: bool,
    },
    /// Tell mdBook that every renderer is supported
    #[command(hide = true)]
    Supports { renderer: String },
}

fn main() -> ExitCode {
    match compiled::stand_in_for_rustdoc().unwrap_or_else(|| run(Arguments::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as with `list | head`.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { book, command }: Arguments) -> Result<()> {
    let Some(command) = command else {
        return book::preprocess();
    };
    let workspace = || Workspace::find(Path::new("."));
    let mut report = Report::default();
    let mut load = || Project::load(workspace()?, &book, &mut report);
    match command {
        Command::Supports { .. } => {}
        Command::Init => init::run(workspace()?, &book)?,
        Command::New { title, package } => new::run(&load()?, &title, package.as_deref())?,
        Command::Check(options) => gate::check(&load()?, &options, &mut report)?,
        Command::Bless => {
            if let Some(compiled) = gate::lint_and_build(&load()?, &mut report)? {
                examples::bless(&compiled, &Cache::open(&compiled, false)?, &mut report)?;
            }
        }
        Command::Accept { number } => Change::begin(workspace()?, &book)?.accept(number)?,
        Command::Implement { number } => Change::begin(workspace()?, &book)?.implement(number)?,
        Command::Reject { number, reason } => {
            Change::begin(workspace()?, &book)?.reject(number, &reason)?
        }
        Command::Supersede { number, by } => {
            Change::begin(workspace()?, &book)?.supersede(number, by)?
        }
        Command::List { json } => list::run(&load()?, json)?,
        Command::Audit { numbers, replay } => audit::run(&load()?, &numbers, replay, &mut report)?,
    }
    report.finish()
}
