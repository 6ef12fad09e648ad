//! Rows of text cells.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::cell::{quote, trim};
use super::column::{Column, Distinct};
use super::form::Form;
use super::header::Header;
use super::short::Shorts;
use super::{Corpus, Decimal, Error, Place, Reading, Result};
use crate::device::prefetch;

/// Rows of text cells under named columns, which remember their file and line.
#[derive(Debug)]
pub struct Table {
    pub(super) header: Arc<Header>,
    pub(super) text: String,
    /// Where each cell starts and ends in `text`, row by row.
    pub(super) spans: Vec<[u32; 2]>,
    pub(super) lines: Vec<u64>,
    /// Each file, and the first row that came from it.
    pub(super) files: Vec<(Arc<Form>, usize)>,
    pub(super) blocks: usize,
    /// How many times as many rows the input has, of which this is a sample.
    pub(super) scale: usize,
    /// How many threads may examine its columns.
    pub(super) threads: usize,
    pub(super) notes: Vec<String>,
    pub(super) long_rows: Option<LongRows>,
    distinct: Vec<OnceLock<Distinct>>,
}

impl Table {
    /// Reads whole files into one table, as [`Corpus::open`] does for a small input.
    pub fn read(paths: &[impl AsRef<Path>], expected: &[&str]) -> Result<Self> {
        let reading = Reading {
            window: Some(u32::MAX.into()),
            ..Reading::default()
        };
        Ok(Corpus::open(paths, expected, &reading)?.into_parts().0)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The names of the columns, in the first file's order.
    pub fn names(&self) -> Vec<&str> {
        self.header.names.iter().map(String::as_str).collect()
    }

    /// The cells of one column, as the file has them but for any spaces around them.
    pub fn cells(&self, name: &str) -> Result<impl Iterator<Item = &str>> {
        let index = self.header.find(name)?;
        Ok(self.walk(0..self.rows(), index))
    }

    /// The same, with any number spelt as Rust spells it, whatever the file's decimal mark.
    pub fn plain_cells(&self, name: &str) -> Result<Vec<&str>> {
        let column = self.column(name)?;
        let values: Vec<_> = column.values().collect();
        Ok(column.codes().map(|code| values[code]).collect())
    }

    /// Where a cell lies in its file. `row` must be less than [`Table::rows`].
    pub fn place(&self, column: &str, row: usize) -> Result<Place> {
        Ok(self.place_at(row, self.header.find(column)?))
    }

    /// What was skipped or decided in reading, as sentences that name the file.
    pub fn notes(&self) -> Vec<String> {
        let long_rows = self.long_rows.iter().map(LongRows::to_string);
        self.notes.iter().cloned().chain(long_rows).collect()
    }

    /// The memory that the table takes, with the distinct values that have been worked out so far.
    pub fn bytes(&self) -> usize {
        let distinct = self
            .distinct
            .iter()
            .filter_map(OnceLock::get)
            .map(Distinct::bytes);
        self.text.len()
            + size_of_val(&*self.spans)
            + size_of_val(&*self.lines)
            + distinct.sum::<usize>()
    }

    pub(super) fn new(header: Arc<Header>) -> Self {
        Self {
            distinct: header.names.iter().map(|_| OnceLock::new()).collect(),
            header,
            text: String::new(),
            spans: Vec::new(),
            lines: Vec::new(),
            files: Vec::new(),
            blocks: 0,
            scale: 1,
            threads: 1,
            notes: Vec::new(),
            long_rows: None,
        }
    }

    pub(super) fn reserve(&mut self, bytes: usize, lines: usize) {
        self.text.reserve(bytes);
        // Blank lines have no cells.
        self.spans.reserve(bytes.min(lines * self.distinct.len()));
        self.lines.reserve(lines);
    }

    /// Up to `bytes` bytes of cells are about to come from the file of `form`.
    pub(super) fn start_block(&mut self, form: &Arc<Form>, bytes: usize) -> Result<()> {
        if !self
            .files
            .last()
            .is_some_and(|(last, _)| Arc::ptr_eq(last, form))
        {
            self.files.push((form.clone(), self.rows()));
        }
        self.blocks += 1;
        u32::try_from(self.text.len() + bytes).map_or(Err(Error::LargeTable), |_| Ok(()))
    }

    pub(super) fn push_cell(&mut self, cell: &str) {
        let start = self.text.len() as u32;
        self.text.push_str(cell);
        self.spans.push([start, self.text.len() as u32]);
    }

    pub(super) fn count_long_row(&mut self, line: u64) {
        let first = || LongRows {
            path: self.files[self.files.len() - 1].0.path.clone(),
            line,
            count: 0,
        };
        self.long_rows.get_or_insert_with(first).count += 1;
    }

    #[inline]
    pub(super) fn cell(&self, row: usize, column: usize) -> &str {
        let [start, end] = self.spans[row * self.distinct.len() + column];
        trim(&self.text[start as usize..end as usize])
    }

    /// These `rows` of a column. Each is far from the last, so later ones are asked for early.
    pub(super) fn walk(&self, rows: Range<usize>, column: usize) -> impl Iterator<Item = &str> {
        const AHEAD: usize = 16;
        let span = move |row| row * self.distinct.len() + column;
        rows.map(move |row| {
            prefetch(self.spans.as_ptr().wrapping_add(span(row + 2 * AHEAD)));
            if let Some([start, _]) = self.spans.get(span(row + AHEAD)) {
                prefetch(self.text.as_ptr().wrapping_add(*start as usize));
            }
            self.cell(row, column)
        })
    }

    /// At most [`Shorts::CELLS`] cells of a column.
    #[inline(always)]
    pub(super) fn shorts(&self, rows: Range<usize>, column: usize) -> Shorts {
        let (width, text, mut shorts) = (self.distinct.len(), self.text.as_bytes(), Shorts::NONE);
        shorts.count = rows.len();
        let rows = self.spans[rows.start * width..rows.end * width].chunks_exact(width);
        for ((spans, word), length) in rows.zip(&mut shorts.words).zip(&mut shorts.lengths) {
            let [start, end] = spans[column].map(|offset| offset as usize);
            if let Some(bytes) = text.get(start..start + 8).and_then(<[u8]>::first_chunk) {
                (*word, *length) = (u64::from_le_bytes(*bytes), (end - start) as u64);
            }
        }
        shorts
    }

    /// The form of the file that `row` came from.
    pub(super) fn form(&self, row: usize) -> &Arc<Form> {
        &self.files[self.files.partition_point(|&(_, first)| first <= row) - 1].0
    }

    /// Each file's form, with the rows that came from it.
    pub(super) fn runs(&self) -> impl Iterator<Item = (&Form, Range<usize>)> {
        let ends = self
            .files
            .iter()
            .skip(1)
            .map(|file| file.1)
            .chain([self.rows()]);
        self.files
            .iter()
            .zip(ends)
            .map(|((form, first), end)| (&**form, *first..end))
    }

    pub(super) fn place_at(&self, row: usize, column: usize) -> Place {
        Place {
            path: self.form(row).path.clone(),
            line: self.lines[row],
            column: quote(&self.header.names[column]),
        }
    }

    pub(super) fn column(&self, name: &str) -> Result<Column<'_>> {
        let index = self.header.find(name)?;
        let distinct = self.distinct[index].get_or_init(|| Distinct::of(self, index, None));
        Ok(Column::new(self, index, distinct))
    }

    /// Calls `read` with a column that had the `trained` decimal mark in training.
    pub(super) fn with_column<T>(
        &self,
        name: &str,
        trained: Option<Decimal>,
        read: impl FnOnce(Column) -> Result<T>,
    ) -> Result<T> {
        let index = self.header.find(name)?;
        read(Column::new(
            self,
            index,
            &Distinct::of(self, index, trained),
        ))
    }
}

/// Rows that span several lines. Two stray quotes join the rows between them, and look just so.
#[derive(Debug)]
pub(super) struct LongRows {
    path: PathBuf,
    line: u64,
    count: usize,
}

impl fmt::Display for LongRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, line, count) = (self.path.display(), self.line, self.count);
        write!(
            f,
            "{path}: {count} row(s) have line breaks inside quotes, the first on line {line}"
        )
    }
}
