//! `scull eval`

use std::io::{self, Write};
use std::path::PathBuf;

use scull::models::Model;

use super::{Result, Threads, files};

#[derive(clap::Args)]
pub struct Eval {
    /// A file that `scull train` saved
    model: PathBuf,
    /// A CSV file with the label and the columns that the model uses
    file: PathBuf,
    /// Print the measures as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    threads: Threads,
}

impl Eval {
    pub fn run(self) -> Result {
        let model = Model::load(&self.model)?;
        let dataset = files::read_labelled(&self.file, &model.columns(), |t| model.dataset(t))?;
        let metrics = model.scorer(self.threads.count())?.evaluate(&dataset)?;
        let line = match self.json {
            true => serde_json::to_string(&metrics)?,
            false => metrics.to_string(),
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    }
}
