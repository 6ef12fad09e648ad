//! Rows held by column, with each distinct value stored once.

use std::path::{Path, PathBuf};

use string_interner::{DefaultStringInterner, Symbol};

use super::cell::{Reading, quote};
use super::header::Header;
use super::reader::EmptyRows;
use super::{Error, Place, Reader, Result};

/// Rows of text cells under named columns, which remember their file and line.
#[derive(Debug)]
pub struct Table {
    pub(super) header: Header,
    pub(super) columns: Vec<Cells>,
    pub(super) lines: Vec<u64>,
    /// Each file, and the first row that came from it.
    files: Vec<(PathBuf, usize)>,
    notes: Vec<String>,
}

impl Table {
    /// Reads whole CSV files into one table. The first must have the `expected` columns, and the
    /// others must have all of the first's. Rows whose cells are all empty are skipped.
    pub fn read(paths: &[impl AsRef<Path>], expected: &[&str]) -> Result<Self> {
        let (first, others) = paths.split_first().ok_or(Error::NoFiles)?;
        let reader = Reader::open(first, expected)?;
        let mut table = Self::new(reader.header.clone());
        table.append(reader)?;
        for path in others {
            table.append(Reader::open(path, &table.names())?)?;
        }
        if table.rows() == 0 {
            return Err(Error::NoRows(first.as_ref().into()));
        }
        Ok(table)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The names of the columns, in the first file's order.
    pub fn names(&self) -> Vec<&str> {
        self.header.names.iter().map(String::as_str).collect()
    }

    /// What [`Table::read`] skipped or decided, as sentences that name the file.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The text of a column's cells, trimmed, with numbers spelled as Rust spells them.
    pub fn cells(&self, column: &str) -> Result<Vec<&str>> {
        let column = self.column(column)?;
        let values: Vec<_> = column.values().collect();
        Ok(column.codes().map(|code| values[code]).collect())
    }

    /// Where a cell lies in its file. `row` must be less than [`Table::rows`].
    pub fn place(&self, column: &str, row: usize) -> Result<Place> {
        Ok(self.column(column)?.place_of_row(row))
    }

    pub(super) fn new(header: Header) -> Self {
        let columns = header.names.iter().map(|_| Cells::default()).collect();
        Self {
            header,
            columns,
            lines: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(super) fn start_file(&mut self, path: &Path) {
        self.files.push((path.into(), self.rows()));
    }

    fn append(&mut self, mut reader: Reader) -> Result<()> {
        reader.fill(self, usize::MAX, EmptyRows::Skip)?;
        self.notes.extend(reader.notes());
        if reader.header.names.len() > self.columns.len() {
            let path = reader.header.path.display();
            self.notes.push(format!(
                "{path}: columns that the first file lacks are not read"
            ));
        }
        Ok(())
    }

    pub(super) fn column(&self, name: &str) -> Result<Column<'_>> {
        let index = self.header.find(name)?;
        Ok(Column {
            table: self,
            cells: &self.columns[index],
            name: &self.header.names[index],
        })
    }
}

/// One column's cells. A cell's *code* numbers its value in order of first appearance.
#[derive(Debug, Default)]
pub(super) struct Cells {
    values: DefaultStringInterner,
    codes: Vec<u32>,
}

impl Cells {
    pub fn push(&mut self, cell: &str) {
        self.codes
            .push(self.values.get_or_intern(cell).to_usize() as u32);
    }
}

/// A view of one column. Work is done once per distinct value, and then spread over the rows.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    table: &'a Table,
    cells: &'a Cells,
    pub name: &'a str,
}

impl<'a> Column<'a> {
    /// The distinct values, in order of their codes.
    pub fn values(self) -> impl Iterator<Item = &'a str> + Clone {
        let values = &self.cells.values;
        (0..values.len()).filter_map(|code| values.resolve(Symbol::try_from_usize(code)?))
    }

    /// Each row's code.
    pub fn codes(self) -> impl Iterator<Item = usize> + Clone {
        self.cells.codes.iter().map(|&code| code as usize)
    }

    /// How many files the rows came from.
    pub fn files(self) -> usize {
        self.table.files.len()
    }

    /// How many rows have each code.
    pub fn counts(self) -> Vec<usize> {
        let mut counts = vec![0; self.cells.values.len()];
        self.codes().for_each(|code| counts[code] += 1);
        counts
    }

    /// Each distinct value as a number, or `None` where it is missing.
    pub fn numbers(self) -> Result<Vec<Option<f64>>> {
        let read = |value| match Reading::of(value) {
            Reading::Other => Err(Error::NotNumber {
                place: self.place(value),
                value: value.into(),
            }),
            reading => Ok(reading.number()),
        };
        self.values().map(read).collect()
    }

    /// Where one of [`Column::values`] first appears. This searches, so it is for messages only.
    pub fn place(self, value: &str) -> Place {
        let wanted = self.cells.values.get(value).map(Symbol::to_usize);
        let row = self
            .codes()
            .position(|code| Some(code) == wanted)
            .unwrap_or(0);
        self.place_of_row(row)
    }

    fn place_of_row(self, row: usize) -> Place {
        let file = self.table.files.partition_point(|&(_, first)| first <= row) - 1;
        let path = self.table.files[file].0.clone();
        Place {
            path,
            line: self.table.lines[row],
            column: quote(self.name),
        }
    }
}
