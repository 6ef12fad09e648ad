//! `scull plan`

use std::io::{self, Write};

use serde_json::Value;

use super::Result;
use super::job::Job;

const EXAMPLES: &str = "\
Examples:
  scull plan clicks.csv --label clicked
  scull plan clicks.csv --label clicked --memory 500MiB";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// Print the bytes as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: Job,
}

impl Plan {
    pub fn run(self) -> Result {
        let memory = self.job.prepare(&self.job.reading(None))?.memory()?;
        let line = match self.json {
            true => Value::from_iter(
                memory
                    .parts()
                    .into_iter()
                    .chain([("total", memory.total())]),
            )
            .to_string(),
            false => format!("memory: {memory}"),
        };
        writeln!(io::stdout(), "{line}")?;
        self.job.check_memory(&memory)
    }
}
