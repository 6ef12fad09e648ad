//! The arguments that say what to train, which `scull train` and `scull plan` share.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use scull::data::{Corpus, Options, Reading, Task, find_name, quote};
use scull::models::{Family, Model, Recipe, TextTraining, Training};

use super::{Result, Threads, base, files, say};

const TRAINING: &str = "Training";

#[derive(clap::Args)]
pub struct Job {
    /// CSV, TSV or Parquet files with the same columns, perhaps packed with gzip or zstd
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column to predict
    #[arg(long, value_name = "COL")]
    label: String,
    /// Stop on the loss of these rows, instead of holding out a random tenth
    #[arg(long, value_name = "FILE")]
    pub valid: Option<PathBuf>,
    /// Go on from this finished model, which gains the files' new values and classes
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["Columns", "model"])]
    pub from: Option<PathBuf>,
    /// Fine-tune this BERT model on the text, such as sentence-transformers/all-MiniLM-L6-v2
    #[arg(long, value_name = "HUB_NAME|DIR", conflicts_with_all = ["from", "model", "keys", "shards", "category", "number", "list", "date"])]
    base: Option<String>,
    #[command(flatten)]
    form: files::Form,
    #[command(flatten)]
    pub threads: Threads,
    #[command(flatten)]
    device: super::devices::Device,

    /// The kind of model
    #[arg(long, value_enum, default_value_t, help_heading = TRAINING)]
    model: Family,
    /// Make N passes over all rows, or at most N with --valid [default: until the loss stops falling]
    #[arg(long, value_name = "N", help_heading = TRAINING)]
    epochs: Option<NonZero<usize>>,
    /// Rows in a step [default: by the number of rows, up to 2048]
    #[arg(long, value_name = "N", help_heading = TRAINING)]
    batch: Option<NonZero<usize>>,
    /// The same seed gives the same model
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = TRAINING)]
    seed: u64,
    /// Cut each batch into N pieces, so that up to N ranks of mpirun can share it
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = TRAINING)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    shards: u16,
    /// How much text is shuffled together. Input of over 8 windows is streamed [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = window_size, help_heading = TRAINING)]
    window: Option<u64>,
    /// How many values of keyed columns can have a row [default: estimated from the sample]
    #[arg(long, value_name = "N", help_heading = TRAINING)]
    keys: Option<NonZero<u32>>,
    /// The most memory to use, such as 500MiB [default: the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = TRAINING)]
    memory: Option<u64>,

    #[command(flatten)]
    columns: Columns,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns")]
struct Columns {
    /// What kind of label it is [default: by its values]
    #[arg(long)]
    task: Option<Task>,
    /// The class of a binary label whose probability is given
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    positive: Option<String>,
    /// The column that says how much each row counts
    #[arg(long, value_name = "COL")]
    weight: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns whose values have no order, even if they look like numbers
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    category: Vec<String>,
    /// Columns of quantities
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    number: Vec<String>,
    /// Columns of free text
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    text: Vec<String>,
    /// Columns of several items, with | or ; or , between them
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    list: Vec<String>,
    /// Columns of dates, perhaps with times
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    date: Vec<String>,
}

fn size(text: &str) -> std::result::Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

fn window_size(text: &str) -> std::result::Result<u64, String> {
    let bytes = size(text).map_err(|error| error.to_string())?;
    let fits = (1 << 10..=256 << 20).contains(&bytes);
    fits.then_some(bytes)
        .ok_or("it must be from 1KiB to 256MiB".into())
}

impl Job {
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .chain(&self.valid)
            .chain(&self.from)
            .map(PathBuf::as_path)
    }

    /// How to read files. Unpacked text goes to the folder `scratch`.
    pub fn reading(&self, scratch: Option<PathBuf>) -> Reading {
        let Columns {
            ignore,
            category,
            text,
            list,
            date,
            ..
        } = &self.columns;
        Reading {
            not_numbers: [ignore, category, text, list, date]
                .into_iter()
                .flatten()
                .cloned()
                .collect(),
            window: self.window,
            scratch,
            threads: Some(self.threads.count()),
            ..self.form.reading()
        }
    }

    /// Reads the files, and says what they hold.
    pub fn prepare(&self, reading: &Reading) -> Result<Training> {
        let recipe = self.recipe();
        let mut training = match &self.from {
            Some(path) => {
                let model = Model::load(path)?;
                let label = model.target().name();
                if find_name(&model.columns(), &self.label) != Some(label) {
                    return Err(format!(
                        "{} predicts {}, and not {}",
                        path.display(),
                        quote(label),
                        quote(&self.label)
                    )
                    .into());
                }
                Training::from_model(self.read(&model.columns(), reading)?, &model, recipe)?
            }
            None => {
                let corpus = self.read(&[&self.label], reading)?;
                let schema = corpus.schema(&self.options())?;
                say(format_args!("\n{schema}\n"));
                Training::new(corpus, &schema, recipe)?
            }
        };
        if let Some(path) = &self.valid {
            let rows = files::open_rows(path, &training.columns(), reading)?;
            training.validate_on(rows)?;
        }
        Ok(training)
    }

    /// The same, if there is a base model.
    pub fn prepare_base(&self, reading: &Reading) -> Result<Option<TextTraining>> {
        let Some(name) = &self.base else {
            return Ok(None);
        };
        let corpus = self.read(&[&self.label], reading)?;
        let mut training = base::prepare(name, corpus, &self.options(), self.recipe())?;
        if let Some(path) = &self.valid {
            let rows = files::open_rows(path, &training.columns(), reading)?;
            training.validate_on(&rows)?;
        }
        files::say_notes(training.truncation());
        Ok(Some(training))
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            family: self.model,
            epochs: self.epochs.map(NonZero::get),
            batch: self.batch.map(NonZero::get),
            keys: self.keys.map(|keys| keys.get() as usize),
            seed: self.seed,
            shards: self.shards.into(),
            threads: self.threads.count(),
            memory: self
                .memory
                .map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX)),
            place: self.device.device,
        }
    }

    fn read(&self, expected: &[&str], reading: &Reading) -> Result<Corpus> {
        let corpus = files::open_corpus(&self.files, expected, reading)?;
        match (corpus.sample().rows(), corpus.windows()) {
            (rows, 1) => say(format_args!("read {rows} rows")),
            (rows, windows) => say(format_args!(
                "streaming {windows} windows; the first is a sample of {rows} rows"
            )),
        }
        Ok(corpus)
    }

    fn options(&self) -> Options {
        let columns = &self.columns;
        Options {
            label: self.label.clone(),
            task: columns.task,
            positive: columns.positive.clone(),
            weight: columns.weight.clone(),
            ignore: columns.ignore.clone(),
            category: columns.category.clone(),
            number: columns.number.clone(),
            text: columns.text.clone(),
            list: columns.list.clone(),
            date: columns.date.clone(),
            date_order: self.form.date_order,
        }
    }
}
