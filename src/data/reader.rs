//! Reading a file's rows into tables.

use std::path::Path;

use csv::ByteRecord;

use super::cell::quote;
use super::decimal::Decimal;
use super::dialect::{Dialect, parser};
use super::header::Header;
use super::source::Source;
use super::{Error, Place, Result, Table};

/// What to do with a row of nothing but separators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EmptyRows {
    Skip,
    Keep,
}

/// Reads one CSV file from start to end, a piece at a time. The file may be a pipe.
pub struct Reader {
    parser: csv::Reader<Source>,
    decimal: Decimal,
    /// The header row as the file has it, with its unnamed columns.
    header_row: ByteRecord,
    /// The named columns, and where each lies in a row.
    pub(super) header: Header,
    positions: Vec<usize>,
    row: ByteRecord,
    line: u64,
    notes: Vec<String>,
    /// The first line of the first row that spans several, and the number of such rows.
    long_rows: Option<(u64, usize)>,
}

impl Reader {
    /// Opens a file whose header must have the `expected` columns, among any others.
    pub fn open(path: impl AsRef<Path>, expected: &[&str]) -> Result<Self> {
        let path = path.as_ref();
        let (source, sample) = Source::open(path).map_err(|cause| Error::Io {
            path: path.into(),
            cause,
        })?;
        if sample.trim_ascii().is_empty() {
            return Err(Error::Empty(path.into()));
        }
        let dialect = Dialect::infer(&sample, expected);
        let mut reader = Self {
            parser: parser(source, dialect.separator),
            decimal: dialect.decimal,
            header_row: ByteRecord::new(),
            header: Header::new(path, Vec::new()),
            positions: Vec::new(),
            row: ByteRecord::new(),
            line: 0,
            notes: dialect.notes,
            long_rows: None,
        };
        let opened = reader.read_header(dialect.title_rows);
        match opened.and_then(|()| reader.header.find_all(expected)) {
            Ok(_) => Ok(reader),
            Err(_) if sample.contains(&0) => Err(Error::NotText(path.into())),
            Err(error) => Err(error),
        }
    }

    /// The next `rows` rows or fewer, or `None` at the end of the file. Unlike [`Table::read`],
    /// this keeps a row whose cells are all empty, so that results line up with the file.
    pub fn next_table(&mut self, rows: usize) -> Result<Option<Table>> {
        let mut table = Table::new(self.header.clone());
        self.fill(&mut table, rows.max(1), EmptyRows::Keep)?;
        Ok((table.rows() > 0).then_some(table))
    }

    /// What the reader has so far skipped or decided, as sentences that name the file.
    pub fn notes(&self) -> Vec<String> {
        // Two stray quotes join the rows between them into one, and look just like this.
        let long_rows = self.long_rows.map(|(line, count)| {
            format!("{count} row(s) have line breaks inside quotes, the first on line {line}")
        });
        let notes = self.notes.iter().cloned().chain(long_rows);
        notes
            .map(|note| format!("{}: {note}", self.header.path.display()))
            .collect()
    }

    /// Appends up to `limit` rows to `table`, whose columns this file must have.
    pub(super) fn fill(&mut self, table: &mut Table, limit: usize, empty: EmptyRows) -> Result<()> {
        let positions: Vec<usize> = if table.header.names == self.header.names {
            self.positions.clone()
        } else {
            let found = self.header.find_all(&table.names())?;
            found
                .into_iter()
                .map(|column| self.positions[column])
                .collect()
        };
        table.start_file(&self.header.path);
        let (mut added, mut buffer) = (0, String::new());
        while added < limit && self.advance()? {
            if self.row.iter().all(is_blank) {
                // The parser skips blank lines, so a lone empty cell was written as `""`.
                let is_row = self.row.len() > 1 || self.row[0].is_empty();
                if !is_row || empty == EmptyRows::Skip {
                    continue;
                }
                self.row = vec![""; self.header_row.len()].into();
            }
            self.check_shape()?;
            for (column, &position) in table.columns.iter_mut().zip(&positions) {
                column.push(self.decimal.plain(self.cell(position)?, &mut buffer));
            }
            table.lines.push(self.line);
            added += 1;
        }
        Ok(())
    }

    fn read_header(&mut self, title_rows: usize) -> Result<()> {
        for _ in 0..=title_rows {
            self.advance()?;
        }
        let mut names = Vec::new();
        for position in 0..self.row.len() {
            match self.cell(position)? {
                "" => self.notes.push(format!(
                    "column {} has no name and is not read",
                    position + 1
                )),
                name => {
                    names.push(name.to_owned());
                    self.positions.push(position);
                }
            }
        }
        self.header = Header::new(&self.header.path, names);
        self.header_row = self.row.clone();
        Ok(())
    }

    /// Moves to the next row, if there is one.
    fn advance(&mut self) -> Result<bool> {
        let before = self.parser.position().line();
        let failed = |cause: csv::Error| Error::Io {
            path: self.header.path.clone(),
            cause: cause.into(),
        };
        if !self
            .parser
            .read_byte_record(&mut self.row)
            .map_err(failed)?
        {
            return Ok(false);
        }
        // The parser's own start position comes before any blank lines, so count back from the end.
        let after = self.parser.position().line();
        let is_open = self.parser.get_ref().at_end();
        self.line = before;
        if after > before + 1 || is_open {
            let breaks = self
                .row
                .as_slice()
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count() as u64;
            self.line = after - breaks - u64::from(!is_open);
            if breaks > 0 {
                self.long_rows.get_or_insert((self.line, 0)).1 += 1;
            }
        }
        if is_open {
            return Err(Error::OpenQuote(self.place(self.row.len() - 1)));
        }
        Ok(true)
    }

    /// A row must reach the last named column, and have no text beyond the header's end.
    fn check_shape(&self) -> Result<()> {
        let (found, expected) = (self.row.len(), self.header_row.len());
        let wrong = |position| {
            Err(Error::RowWidth {
                place: self.place(position),
                found,
                expected,
            })
        };
        if self.positions.last().is_some_and(|&last| found <= last) {
            return wrong(found);
        }
        if (expected..found).any(|position| !is_blank(&self.row[position])) {
            return wrong(expected);
        }
        if expected > 1 && self.row == self.header_row {
            return Err(Error::RepeatedHeader(self.place(0)));
        }
        Ok(())
    }

    fn cell(&self, position: usize) -> Result<&str> {
        let Ok(raw) = std::str::from_utf8(&self.row[position]) else {
            return Err(Error::NotUtf8(self.place(position)));
        };
        // After a separator and a space, the parser leaves a cell's quotes in its text.
        let unquoted = raw
            .strip_prefix(" \"")
            .and_then(|rest| rest.strip_suffix('"'));
        Ok(unquoted.unwrap_or(raw).trim())
    }

    fn place(&self, position: usize) -> Place {
        let column = match self.positions.binary_search(&position) {
            Ok(named) => quote(&self.header.names[named]),
            Err(_) => (position + 1).to_string(),
        };
        Place {
            path: self.header.path.clone(),
            line: self.line,
            column,
        }
    }
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}
