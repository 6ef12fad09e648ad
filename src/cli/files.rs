//! Reading tables with their notes, and checking where a model will go.

use std::fmt::Display;
use std::path::Path;

use scull::data::Table;
use scull::models::{self, Dataset};

use super::{Result, say};

pub fn read(paths: &[impl AsRef<Path>], columns: &[&str]) -> Result<Table> {
    let table = Table::read(paths, columns)?;
    say_notes(table.notes());
    Ok(table)
}

/// Reads rows to measure a model on, and says what in them the model has never seen.
pub fn read_labelled(
    path: &Path,
    columns: &[&str],
    encode: impl FnOnce(&Table) -> models::Result<Dataset>,
) -> Result<Dataset> {
    let dataset = encode(&read(&[path], columns)?)?;
    say_about(path, &dataset.examples().gaps);
    if let unseen @ 1.. = dataset.unseen_labels() {
        let note = format!(
            "{unseen} row(s) have a label that training never saw; \
             they count as wrong, and are left out of the log loss"
        );
        say_about(path, [note]);
    }
    Ok(dataset)
}

pub fn say_notes(notes: impl IntoIterator<Item: Display>) {
    notes
        .into_iter()
        .for_each(|note| say(format_args!("note: {note}")));
}

pub fn say_about(path: &Path, notes: impl IntoIterator<Item: Display>) {
    say_notes(
        notes
            .into_iter()
            .map(|note| format!("{}: {note}", path.display())),
    );
}

/// Fails now if saving to `out` would fail after training, or would replace an input.
pub fn check_output(out: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result {
    let refuse = |reason: &dyn Display| format!("cannot write {}: {reason}", out.display());
    let names_folder = out.to_string_lossy().ends_with(std::path::is_separator);
    if names_folder || (out.exists() && !out.is_file()) {
        return Err(refuse(&"it is not a file").into());
    }
    if let Ok(out) = out.canonicalize() {
        let mut inputs = inputs
            .into_iter()
            .flat_map(|path| path.as_ref().canonicalize());
        if inputs.any(|input| input == out) {
            return Err(refuse(&"it is also an input").into());
        }
    }
    tempfile::tempfile_in(out.with_file_name(".")).map_err(|cause| refuse(&cause.kind()))?;
    Ok(())
}
