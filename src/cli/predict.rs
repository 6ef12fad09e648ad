//! `scull predict`

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use scull::data::{Gap, Reader, Task, printable};
use scull::models::{Model, Prediction};

use super::{Result, Threads, files};

/// The file is read in pieces, so that it may be of any length.
const ROWS_AT_ONCE: usize = 1 << 14;

#[derive(clap::Args)]
pub struct Predict {
    /// A file that `scull train` saved
    model: PathBuf,
    /// A CSV file with the columns that the model uses
    file: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

impl Predict {
    pub fn run(self) -> Result {
        let model = Model::load(&self.model)?;
        let mut scorer = model.scorer(self.threads.count())?;
        let mut reader = Reader::open(&self.file, &model.encoder().columns())?;
        let format = Format::new(&model)?;
        let (mut text, mut gaps) = (format.header.clone(), Vec::new());
        while let Some(table) = reader.next_table(ROWS_AT_ONCE)? {
            let examples = model.encoder().encode(&table)?;
            scorer.predict(&examples, |prediction| format.append(prediction, &mut text))?;
            io::stdout().write_all(text.as_bytes())?;
            text.clear();
            add_gaps(&mut gaps, examples.gaps);
        }
        io::stdout().write_all(text.as_bytes())?;
        files::say_notes(reader.notes());
        files::say_about(&self.file, gaps);
        Ok(())
    }
}

fn add_gaps(totals: &mut Vec<Gap>, gaps: Vec<Gap>) {
    for gap in gaps {
        match totals.iter_mut().find(|total| total.column == gap.column) {
            Some(total) => {
                total.missing += gap.missing;
                total.unseen += gap.unseen;
            }
            None => totals.push(gap),
        }
    }
}

/// How one model's predictions are written.
struct Format {
    header: String,
    /// Each class as a CSV cell.
    classes: Vec<String>,
    is_binary: bool,
    decimals: usize,
}

impl Format {
    fn new(model: &Model) -> Result<Self> {
        let (task, classes) = (model.target().task(), model.target().classes());
        let header = match task {
            Task::Binary => format!(
                "prediction,{}\n",
                cell(&format!("probability_of_{}", classes[1]))?
            ),
            Task::Multiclass => "prediction,probability\n".into(),
            Task::Regression => "prediction\n".into(),
        };
        Ok(Self {
            header,
            classes: classes
                .iter()
                .map(|class| cell(class))
                .collect::<Result<_>>()?,
            is_binary: task == Task::Binary,
            // The network knows about six digits of the label's spread.
            decimals: (6.0 - model.label_deviation().log10()) as usize,
        })
    }

    fn append(&self, prediction: Prediction, text: &mut String) {
        let written = match prediction {
            Prediction::Value(value) => writeln!(text, "{value:.0$}", self.decimals),
            Prediction::Class {
                best,
                log_probabilities,
            } => {
                let shown = if self.is_binary { 1 } else { best };
                writeln!(
                    text,
                    "{},{}",
                    self.classes[best],
                    log_probabilities[shown].exp()
                )
            }
        };
        written.expect("a string has room for any text");
    }
}

/// `text` as a CSV cell that neither a terminal nor a spreadsheet will run.
fn cell(text: &str) -> Result<String> {
    let is_formula = text.len() > 1
        && text.starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    let guard = if is_formula { "'" } else { "" };
    // A spreadsheet may be set to split at semicolons, and would start a new cell there.
    let style = match text.contains(';') {
        true => csv::QuoteStyle::Always,
        false => csv::QuoteStyle::Necessary,
    };
    let mut writer = csv::WriterBuilder::new()
        .quote_style(style)
        .from_writer(Vec::new());
    writer.write_record([format!("{guard}{}", printable(text))])?;
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().into())
}
