//! `scull train`

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;

use scull::data::{Options, Schema, Task};
use scull::models::{Family, Recipe, Training};

use super::{Result, Threads, files, progress, say};

#[derive(clap::Args)]
pub struct Train {
    /// CSV files with a header, all with the same columns
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column to predict
    #[arg(long, value_name = "COL")]
    label: String,
    /// Where to save the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Stop on the loss of these rows, instead of holding out a random tenth
    #[arg(long, value_name = "FILE")]
    valid: Option<PathBuf>,
    /// Measure the finished model on these rows, which training never uses
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,

    /// What kind of label it is [default: by its values]
    #[arg(long, help_heading = COLUMNS)]
    task: Option<Task>,
    /// The class of a binary label whose probability is given
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, help_heading = COLUMNS)]
    positive: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    ignore: Vec<String>,
    /// Columns whose values have no order, even if they look like numbers
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    category: Vec<String>,
    /// Columns of quantities
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    number: Vec<String>,
    /// Columns of free text
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    text: Vec<String>,

    /// The kind of model
    #[arg(long, value_enum, default_value_t, help_heading = TRAINING)]
    model: Family,
    /// Make N passes over all rows, or at most N with --valid [default: until the loss stops falling]
    #[arg(long, value_name = "N", help_heading = TRAINING)]
    epochs: Option<NonZero<usize>>,
    /// Rows in a step [default: a 32nd of the rows, up to 512]
    #[arg(long, value_name = "N", help_heading = TRAINING)]
    batch: Option<NonZero<usize>>,
    /// The same seed gives the same model
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = TRAINING)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
}

const COLUMNS: &str = "Columns";
const TRAINING: &str = "Training";

impl Train {
    /// Every file is read and checked before the first step, so that no training is wasted.
    pub fn run(self) -> Result {
        let inputs = self.files.iter().chain(&self.valid).chain(&self.test);
        files::check_output(&self.out, inputs)?;
        let mut training = self.prepare()?;
        let [valid, test] = [&self.valid, &self.test].map(|path| {
            let read =
                |path| files::read_labelled(path, &training.columns(), |t| training.dataset(t));
            path.as_deref().map(read).transpose()
        });
        let test = test?;
        if let Some(valid) = valid? {
            training.validate_on(valid)?;
        }
        say(format_args!("memory: {}", training.memory()?));

        let trained = training.run(progress::display())?;
        trained.model.save(&self.out)?;
        say(format_args!(
            "saved {} after {} epoch(s)",
            self.out.display(),
            trained.epochs
        ));

        if let Some(metrics) = trained.held_out {
            let name = if self.valid.is_some() {
                "validation"
            } else {
                "held-out"
            };
            writeln!(io::stdout(), "{name}: {metrics}")?;
        }
        if let Some(test) = test {
            let metrics = trained
                .model
                .scorer(self.threads.count())?
                .evaluate(&test)?;
            writeln!(io::stdout(), "test: {metrics}")?;
        }
        Ok(())
    }

    fn prepare(&self) -> Result<Training> {
        let table = files::read(&self.files, &[&self.label])?;
        let options = Options {
            label: self.label.clone(),
            task: self.task,
            positive: self.positive.clone(),
            ignore: self.ignore.clone(),
            category: self.category.clone(),
            number: self.number.clone(),
            text: self.text.clone(),
        };
        let schema = Schema::infer(&table, &options)?;
        say(format_args!("read {} rows\n\n{schema}\n", table.rows()));
        let recipe = Recipe {
            family: self.model,
            epochs: self.epochs.map(NonZero::get),
            batch: self.batch.map(NonZero::get),
            seed: self.seed,
            threads: self.threads.count(),
        };
        Ok(Training::new(&table, &schema, recipe)?)
    }
}
