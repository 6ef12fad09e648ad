//! The whole input of a training run, of any size, with a sample of it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::form::Form;
use super::header::Header;
use super::target::MAX_CLASSES;
use super::{
    DateOrder, Decimal, Error, Options, Reader, Result, Schema, Table, Target, Task, Windows,
};

/// Choices about how files are read.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The columns of files that have no header.
    pub names: Option<Vec<String>>,
    /// The decimal mark. By default, the one that each file shows, or else that of training.
    pub decimal: Option<Decimal>,
    /// Columns that hold no quantities, and so have no say in the mark.
    pub not_numbers: Vec<String>,
    /// How to read a date such as 01/02/2024. By default, as in training.
    pub date_order: Option<DateOrder>,
    /// The bytes of text that are shuffled together. By default 4 MiB, or more if rows are long.
    pub window: Option<u64>,
    /// The folder for text that cannot be read again in place. By default the system's.
    pub scratch: Option<PathBuf>,
    /// The most threads that scan a file, infer the schema and fit the encoder. By default one. It
    /// changes no result.
    pub threads: Option<usize>,
}

impl Reading {
    /// Each thread holds a row's text or a column's counts, and more would save little time.
    const MAX_THREADS: usize = 4;

    pub(super) fn useful_threads(&self) -> usize {
        self.threads.unwrap_or(1).min(Self::MAX_THREADS)
    }
}

/// Files that can be read again and again, a window at a time, with the first window in memory.
pub struct Corpus {
    sample: Table,
    windows: Windows,
}

impl Corpus {
    /// Reads through the files once. The first must have the `expected` columns, and the others
    /// must have all of the first's. Rows whose cells are all empty are skipped.
    pub fn open(paths: &[impl AsRef<Path>], expected: &[&str], reading: &Reading) -> Result<Self> {
        let (first, others) = paths.split_first().ok_or(Error::NoFiles)?;
        let open = |path, expected| Reader::with_reading(path, expected, reading);
        let reader = open(first, expected)?;
        let (header, mut notes) = (reader.header.clone(), reader.notes());
        let names: Vec<_> = header.names.iter().map(String::as_str).collect();
        let mut windows = Windows::new(header.clone(), reading);
        windows.add(reader)?;
        for path in others {
            let reader = open(path, &names)?;
            notes.extend(reader.notes());
            if reader.header.names.len() > names.len() {
                let path = path.as_ref().display();
                notes.push(format!(
                    "{path}: columns that the first file lacks are not read"
                ));
            }
            windows.add(reader)?;
        }
        windows.deal();
        let mut sample = windows.first()?;
        if sample.rows() == 0 {
            return Err(Error::NoRows(first.as_ref().into()));
        }
        sample.notes = notes;
        Ok(Self { sample, windows })
    }

    /// The first window, which for a small input is all of it.
    pub fn sample(&self) -> &Table {
        &self.sample
    }

    /// The number of windows.
    pub fn windows(&self) -> usize {
        self.windows.count()
    }

    /// The sample and the windows, so that the sample can be dropped.
    pub fn into_parts(self) -> (Table, Windows) {
        (self.sample, self.windows)
    }

    /// [`Schema::infer`] on the sample, with every class of the whole input.
    pub fn schema(&self, options: &Options) -> Result<Schema> {
        let may_lack_classes = self.windows() > 1
            && match Target::infer(&self.sample, options) {
                Ok((target, _)) => target.task() == Task::Multiclass,
                Err(error) => matches!(error, Error::ConstantLabel(_)),
            };
        match may_lack_classes {
            true => Schema::with_labels(&self.sample, &self.labels(&options.label)?, options),
            false => Schema::infer(&self.sample, options),
        }
    }

    /// `target`, with the new classes of this input after its own, if it is multi-class.
    pub fn extend(&self, target: &Target) -> Result<Target> {
        match target.task() {
            Task::Multiclass => target.extended(&self.labels(target.name())?),
            Task::Binary | Task::Regression => Ok(target.clone()),
        }
    }

    /// A table of the sample's labels, and then of one row for each other label.
    fn labels(&self, name: &str) -> Result<Table> {
        let column = self.sample.header.find(name)?;
        let name = self.sample.header.names[column].clone();
        let mut labels = Table::new(Arc::new(Header::new(&self.sample.header.path, vec![name])));
        let (mut seen, mut forms) = (HashSet::new(), HashMap::new());
        let mut add = |table: &Table, keeps_repeats: bool| {
            for row in 0..table.rows() {
                let label = table.cell(row, column);
                let is_new = !seen.contains(label) && seen.insert(label.to_owned());
                if is_new || keeps_repeats {
                    let whole = table.form(row);
                    let form = forms.entry(Arc::as_ptr(whole)).or_insert_with(|| {
                        let positions = vec![whole.positions[column]];
                        Arc::new(Form {
                            positions,
                            ..Form::clone(whole)
                        })
                    });
                    labels.start_block(form, label.len())?;
                    labels.push_cell(label);
                    labels.lines.push(table.lines[row]);
                }
            }
            Ok::<_, Error>(seen.len())
        };
        add(&self.sample, true)?;
        for table in (1..self.windows()).flat_map(|window| self.windows.tables(window)) {
            // Far past the limit, even if each class has a few spellings.
            if add(&table?, false)? > 4 * MAX_CLASSES {
                break;
            }
        }
        Ok(labels)
    }
}
