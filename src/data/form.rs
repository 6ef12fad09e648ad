//! What is known of one file once its header is read, and parsing its blocks with that.

use std::path::PathBuf;
use std::sync::Arc;

use csv::ByteRecord;

use super::blocks::{Block, count_lines};
use super::cell::quote;
use super::decimal::{Decimal, Habit, Style};
use super::dialect::parser;
use super::quotes::{quotes_first, stray_pair};
use super::short::vectorized;
use super::{DateOrder, Error, Place, Result, Table};

/// What to do with a row of nothing but separators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EmptyRows {
    Skip,
    Keep,
}

#[derive(Clone, Debug)]
pub(super) struct Form {
    pub path: PathBuf,
    pub separator: u8,
    /// One for each of `names`.
    pub habits: Vec<Habit>,
    /// The decimal mark that all of them agree on.
    pub decimal: Option<Decimal>,
    /// The order of day and month, if the user has stated it.
    pub date_order: Option<DateOrder>,
    /// The header's cells. A column with no name has an empty one.
    pub names: Vec<String>,
    /// The header as the file has it.
    pub header_row: ByteRecord,
    /// Where each column of the table lies in a row.
    pub positions: Vec<usize>,
}

impl Form {
    pub fn habit(&self, column: usize) -> Habit {
        self.habits[self.positions[column]]
    }

    /// How to read a column of the table, when the file's `others` show this mark.
    pub fn style(&self, column: usize, others: Option<Decimal>, trained: Option<Decimal>) -> Style {
        let Habit {
            decimal,
            has_spaces,
        } = self.habit(column);
        Style {
            shown: decimal.or(others),
            trained,
            separator: self.separator,
            has_spaces,
        }
    }

    /// Appends the rows of `block` to `table`.
    pub fn parse(
        self: &Arc<Self>,
        block: Block,
        empty: EmptyRows,
        table: &mut Table,
    ) -> Result<()> {
        table.start_block(self, block.text.len())?;
        let plain = vectorized(
            #[inline(always)]
            || self.parse_plain(block, table),
        );
        if plain.is_some() {
            return Ok(());
        }
        self.each_row(block, |row, line, is_long| {
            if is_long {
                table.count_long_row(line);
            }
            if row.iter().all(is_blank) {
                // The parser skips blank lines, so a lone empty cell was written as `""`.
                if empty == EmptyRows::Keep && (row.len() > 1 || row[0].is_empty()) {
                    self.positions.iter().for_each(|_| table.push_cell(""));
                    table.lines.push(line);
                }
                return Ok(());
            }
            self.check_shape(row, line)?;
            for &position in &self.positions {
                table.push_cell(self.cell(row, line, position)?);
            }
            table.lines.push(line);
            Ok(())
        })
    }

    /// Calls `each` with every row, its first line, and whether it has several.
    pub fn each_row(
        &self,
        block: Block,
        mut each: impl FnMut(&ByteRecord, u64, bool) -> Result<()>,
    ) -> Result<()> {
        let text = quotes_first(block.text, self.separator);
        let (mut parser, mut row) = (parser(&text, self.separator), ByteRecord::new());
        let failed = |cause: csv::Error| Error::io(&self.path)(cause.into());
        let (mut before, mut start) = (0, 0);
        while parser.read_byte_record(&mut row).map_err(failed)? {
            // The parser's own start position comes before any blank lines, so count from the end.
            let end = parser.position();
            let is_open = block.is_open && end.byte() == text.len() as u64;
            let after = end.line() - u64::from(!is_open);
            let breaks = if after > before + 1 {
                count_lines(row.as_slice())
            } else {
                0
            };
            let line = block.line + after - breaks - 1;
            if is_open {
                return Err(Error::OpenQuote(self.place(line, row.len() - 1)));
            }
            if breaks > 0
                && let Some(pair) = stray_pair(&text[start..end.byte() as usize], self.separator)
            {
                let [line, other] = pair.map(|at| block.line + count_lines(&text[..start + at]));
                let path = self.path.clone();
                return Err(Error::StrayQuote { path, line, other });
            }
            each(&row, line, breaks > 0)?;
            (before, start) = (after, end.byte() as usize);
        }
        Ok(())
    }

    pub fn cell<'r>(&self, row: &'r ByteRecord, line: u64, position: usize) -> Result<&'r str> {
        str::from_utf8(&row[position]).map_err(|_| Error::NotUtf8(self.place(line, position)))
    }

    /// Cuts a block of full rows with no quotes at its separators, which is several times faster
    /// than the general parser. Leaves anything else, and so every error, to that.
    #[inline(always)]
    fn parse_plain(&self, block: Block, table: &mut Table) -> Option<()> {
        let (bytes, width) = (block.text, self.names.len());
        if memchr::memchr(b'"', bytes).is_some() {
            return None;
        }
        let text = str::from_utf8(bytes).ok()?;
        let starts = cell_starts(bytes, self.separator);
        let rows = || starts.windows(width + 1).step_by(width);
        let is_usual = |row: &[u32]| {
            let line = &bytes[row[0] as usize..row[width] as usize];
            let cells = || line[..line.len() - 1].split(|&byte| byte == self.separator);
            // The first byte shows that most rows are neither blank nor the header.
            let is_data = line[0].is_ascii_alphanumeric()
                && Some(&line[0]) != self.header_row.as_slice().first();
            line.ends_with(b"\n")
                && (is_data || !cells().all(is_blank) && !cells().eq(&self.header_row))
        };
        let lines = block.lines;
        if starts.len() != lines as usize * width + 1 || !rows().all(is_usual) {
            return None;
        }
        let base = table.text.len() as u32;
        table.text.push_str(text);
        let span = |start: &u32, next: &u32| [base + start, base + next - 1];
        if self.positions.iter().copied().eq(0..width) {
            // A loop of our own, since only inlined code gets the vector instructions.
            let first = table.spans.len();
            table.spans.resize(first + starts.len() - 1, [0; 2]);
            for ((to, start), next) in table.spans[first..]
                .iter_mut()
                .zip(&starts)
                .zip(&starts[1..])
            {
                *to = span(start, next);
            }
        } else {
            for row in rows() {
                let spans = self
                    .positions
                    .iter()
                    .map(|&at| span(&row[at], &row[at + 1]));
                table.spans.extend(spans);
            }
        }
        table.lines.extend(block.line..block.line + lines);
        Some(())
    }

    /// A row must reach the last named column, and have no text beyond the header's end.
    fn check_shape(&self, row: &ByteRecord, line: u64) -> Result<()> {
        let (found, expected) = (row.len(), self.names.len());
        let wrong = |position| {
            Err(Error::RowWidth {
                place: self.place(line, position),
                found,
                expected,
            })
        };
        if self.names.iter().skip(found).any(|name| !name.is_empty()) {
            return wrong(found);
        }
        if (expected..found).any(|position| !is_blank(&row[position])) {
            return wrong(expected);
        }
        if expected > 1 && *row == self.header_row {
            return Err(Error::RepeatedHeader(self.place(line, 0)));
        }
        Ok(())
    }

    fn place(&self, line: u64, position: usize) -> Place {
        let name = self.names.get(position).filter(|name| !name.is_empty());
        Place {
            path: self.path.clone(),
            line,
            column: name.map_or((position + 1).to_string(), |name| quote(name)),
        }
    }
}

fn is_blank(cell: &[u8]) -> bool {
    cell.iter().all(u8::is_ascii_whitespace)
}

/// Zero, and the offset after each separator and line end. Cells are short and of unpredictable
/// length, so this marks 64 bytes at a time and never branches on a byte.
#[inline(always)]
fn cell_starts(text: &[u8], separator: u8) -> Vec<u32> {
    let (chunks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut starts = Vec::with_capacity(text.len() / 2);
    starts.push(0);
    for (chunk, first) in chunks.iter().chain([&last]).zip((1..).step_by(64)) {
        let mut mask = 0u64;
        for (at, &byte) in chunk.iter().enumerate() {
            mask |= u64::from((byte == separator) | (byte == b'\n')) << at;
        }
        // Writing whole groups, and then dropping the excess, takes no guess at how many there are.
        let count = starts.len() + mask.count_ones() as usize;
        while starts.len() < count {
            starts.extend_from_slice(&std::array::from_fn::<_, 16, _>(|_| {
                let start = first + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
                start
            }));
        }
        starts.truncate(count);
    }
    starts
}
