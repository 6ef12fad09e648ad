//! Arguments in, text out. Results go to stdout; progress, notes and errors go to stderr.

mod base;
mod buffers;
mod cells;
mod curve;
mod devices;
mod embeddings;
mod eval;
mod files;
mod job;
mod loaded;
mod pack;
mod plan;
mod predict;
mod progress;
mod train;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser};
use scull::data::printable;
use scull::{Ranks, Settings, models};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The status that shells give to a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// This process's number, if it is one of several that train together.
static RANK: OnceLock<usize> = OnceLock::new();

const EXAMPLES: &str = "\
Examples:
  scull train sales.csv --label sold --out sales.model
  scull eval sales.model last-week.csv
  scull predict sales.model new.csv > predictions.csv";

/// Trains a model of one column of a table, and predicts that column for other rows.
#[derive(Parser)]
#[command(name = "scull", version, after_help = EXAMPLES)]
enum Command {
    /// Train a model and save it
    Train(Box<train::Train>),
    /// Measure a model on labelled rows
    Eval(eval::Eval),
    /// Write a prediction for each row, as CSV
    Predict(predict::Predict),
    /// Write what a model learned of each value of a column, as CSV
    Embeddings(embeddings::Export),
    /// Show the columns' kinds and the memory that training would use
    Plan(Box<plan::Plan>),
    /// List this machine's processors and GPUs
    Devices,
    /// Give offsets in one arena to another compiler's buffers
    Pack(pack::Pack),
    /// Write a script that completes scull's arguments in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Threads {
    /// Threads to use, which changes no result [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    fn count(&self) -> usize {
        self.threads
            .map_or(Settings::default().threads, usize::from)
    }
}

pub fn main() -> ExitCode {
    // A rank leaves its job last of all, since `mpirun` may then end one that has more to say.
    let mut ranks = None;
    let outcome = match Command::parse() {
        Command::Train(train) => join(&mut ranks).and_then(|()| train.run(ranks.clone())),
        Command::Eval(eval) => eval.run(),
        Command::Predict(predict) => predict.run(),
        Command::Embeddings(export) => export.run(),
        Command::Plan(plan) => plan.run(),
        Command::Devices => devices::list(),
        Command::Pack(pack) => pack.run(),
        Command::Completions { shell } => completions(shell),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // A reader such as `head` has all that it wants.
    if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if let Some(models::Error::Stopped(_)) = error.downcast_ref() {
        say(error);
        return INTERRUPTED.into();
    }
    match (RANK.get(), error.downcast_ref()) {
        // The first rank reports what they all know.
        (None | Some(0), _) | (_, Some(models::Error::Runtime(scull::Error::Ranks(_)))) => {
            say(format_args!("error: {error}"))
        }
        (Some(rank), _) => write_lines(format_args!("error: rank {rank}: {error}")),
    }
    error
        .downcast_ref()
        .map_or(ExitCode::FAILURE, pack::NoPlan::exit_code)
}

fn join(ranks: &mut Option<Ranks>) -> Result {
    *ranks = Ranks::launched()?;
    if let Some(ranks) = ranks {
        RANK.get_or_init(|| ranks.rank());
    }
    Ok(())
}

fn is_first_rank() -> bool {
    matches!(RANK.get(), None | Some(0))
}

fn completions(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "scull", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Writes to stderr, once for all ranks.
fn say(message: impl std::fmt::Display) {
    if is_first_rank() {
        write_lines(message);
    }
}

/// Unlike `eprintln!`, it lets training go on when nobody is listening.
fn write_lines(message: impl std::fmt::Display) {
    for line in message.to_string().lines() {
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }
}
