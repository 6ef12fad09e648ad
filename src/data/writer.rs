//! Turning rows into examples. A file's rows and a single row take the same path.

use std::ops::Range;

use super::cell::trim;
use super::decimal::{Habit, Style};
use super::encoder::ColumnEncoder;
use super::encoding::{Buffers, Outcome, Share};
use super::form::Form;
use super::short::{Output, Shorts, vectorized};
use super::{Bags, DateOrder, Encoder, Error, Examples, Gap, Kind, Place, Result, Table, dates};

/// Collects examples, in buffers that can be used again.
pub struct Writer {
    encoder: Encoder,
    /// The first id of each field.
    first_ids: Vec<u32>,
    /// Where each column's share of an example starts, and then where the example ends.
    starts: Vec<Position>,
    examples: Examples,
    buffers: Buffers,
    /// For each column, its missing and its unseen cells.
    gaps: Vec<[usize; 2]>,
    /// The same before this call, to go back to if it fails.
    earlier_gaps: Vec<[usize; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    id: usize,
    key: usize,
    number: usize,
    text: usize,
}

impl Writer {
    /// Starts with room for `rows` rows.
    pub fn new(encoder: &Encoder, rows: usize) -> Self {
        let layout = encoder.layout();
        let examples = Examples {
            rows: 0,
            ids: Vec::with_capacity(rows * layout.fields.len()),
            keys: Vec::with_capacity(rows * layout.keys),
            numbers: Vec::with_capacity(rows * layout.numbers),
            texts: vec![Bags::default(); layout.texts.len()],
            gaps: Vec::new(),
        };
        let mut starts = vec![Position::default()];
        for (index, column) in encoder.columns.iter().enumerate() {
            let start = starts[index];
            starts.push(Position {
                id: start.id + column.fields().count(),
                key: start.key + usize::from(column.is_keyed()),
                number: start.number + column.numbers(),
                text: start.text + usize::from(column.text.is_some()),
            });
        }
        Self {
            encoder: encoder.clone(),
            first_ids: layout.fields.iter().map(|field| field.rows.start).collect(),
            starts,
            examples,
            buffers: Buffers::default(),
            gaps: vec![[0; 2]; encoder.columns.len()],
            earlier_gaps: vec![[0; 2]; encoder.columns.len()],
        }
    }

    /// Appends every row of `table`. After an error, the examples are of no use until cleared.
    pub fn push_table(&mut self, table: &Table) -> Result<()> {
        let positions = table.header.find_all(&self.encoder.columns())?;
        self.earlier_gaps.clone_from(&self.gaps);
        for (form, rows) in table.runs() {
            let styles = self.styles(form, &positions);
            for first in rows.clone().step_by(Shorts::CELLS) {
                let cell = |row, column: usize| table.cell(row, positions[column]);
                let style = |column| styles[column];
                let rows = first..rows.end.min(first + Shorts::CELLS);
                let shorts = Some((table, &positions[..]));
                let pushed = vectorized(
                    #[inline(always)]
                    || self.push(rows, cell, shorts, style, form.date_order),
                );
                pushed.map_err(|[row, column]| {
                    let place = table.place_at(row, positions[column]);
                    let encoder = &self.encoder.columns[column];
                    refusal(encoder, styles[column], form, place, cell(row, column))
                })?;
            }
        }
        Ok(())
    }

    /// Only the columns that hold numbers have a say in the file's decimal mark.
    fn styles(&self, form: &Form, positions: &[usize]) -> Vec<Style> {
        let columns = || self.encoder.columns.iter().zip(positions);
        let numbers = columns().filter(|(column, _)| column.has_numbers());
        let others = Habit::agreed(numbers.map(|(_, &at)| form.habit(at)));
        let style = |(column, &at): (&ColumnEncoder, _)| Style {
            has_spaces: true,
            ..form.style(at, others, column.decimal)
        };
        columns().map(style).collect()
    }

    /// The same for one row, whose cells are in the order of [`Encoder::columns`]. Its numbers
    /// have a decimal point, whatever training had.
    pub fn push_row(&mut self, cells: &[&str]) -> Result<()> {
        if cells.len() != self.gaps.len() {
            let columns = self.encoder.columns().into_iter().map(Into::into).collect();
            return Err(Error::CellCount {
                found: cells.len(),
                columns,
            });
        }
        self.earlier_gaps.clone_from(&self.gaps);
        let pushed = self.push(
            0..1,
            |_, column| trim(cells[column]),
            None,
            |_| Style::POINT,
            None,
        );
        pushed.map_err(|[_, column]| Error::BadCell {
            column: self.encoder.columns[column].name.clone(),
            kind: self.encoder.columns[column].kind,
            value: cells[column].into(),
        })
    }

    /// The examples so far. Their gaps are kept apart, in [`Writer::gaps`].
    pub fn examples(&self) -> &Examples {
        &self.examples
    }

    /// Drops the examples, and keeps the count of gaps.
    pub fn clear(&mut self) {
        self.examples.clear();
    }

    /// The columns that have had missing or unseen values. Only a model knows which keys it has
    /// not seen, so `unseen_keys` counts them for each keyed column.
    pub fn gaps(&self, unseen_keys: &[usize]) -> Vec<Gap> {
        let mut unseen_keys = unseen_keys.iter();
        let gap = |(column, &[missing, unseen]): (&ColumnEncoder, &[usize; 2])| Gap {
            column: column.name.clone(),
            missing,
            unseen: *column
                .is_keyed()
                .then(|| unseen_keys.next())
                .flatten()
                .unwrap_or(&unseen),
        };
        let gaps = self.encoder.columns.iter().zip(&self.gaps).map(gap);
        gaps.filter(|gap| gap.missing + gap.unseen > 0).collect()
    }

    /// The examples, with their gaps.
    pub fn finish(self) -> Examples {
        Examples {
            gaps: self.gaps(&[]),
            ..self.examples
        }
    }

    /// Encodes at most [`Shorts::CELLS`] rows, a column at a time. With the `table` that they are
    /// in and each column's position there, short cells skip the general rules. An error is the row
    /// and the column of the first cell that cannot be read.
    #[inline(always)]
    fn push<'a>(
        &mut self,
        mut rows: Range<usize>,
        cell: impl Fn(usize, usize) -> &'a str,
        table: Option<(&Table, &[usize])>,
        style: impl Fn(usize) -> Style,
        date_order: Option<DateOrder>,
    ) -> std::result::Result<(), [usize; 2]> {
        let (examples, widths) = (&mut self.examples, self.starts[self.gaps.len()]);
        let first = examples.rows;
        examples.rows += rows.len();
        let ids = grow(&mut examples.ids, first..examples.rows, widths.id);
        let keys = grow(&mut examples.keys, first..examples.rows, widths.key);
        let numbers = grow(&mut examples.numbers, first..examples.rows, widths.number);

        let mut outcome = Ok(());
        for (index, column) in self.encoder.columns.iter().enumerate() {
            let [start, end] = [self.starts[index], self.starts[index + 1]];
            let mut left = u64::MAX;
            if let Some((table, positions)) = table
                && (column.values.is_some() || column.kind == Kind::Number)
            {
                let shorts = table.shorts(rows.clone(), positions[index]);
                left = 0;
                if let Some(keying) = column.keying() {
                    left |= shorts.write_keys(keying, Output::new(keys, widths.key, start.key));
                }
                if let Some(listed) = &self.encoder.indexes[index] {
                    left |= shorts.write_values(listed, Output::new(ids, widths.id, end.id - 1));
                }
                if let Some(bins) = &column.bins {
                    let numbers = Output::new(numbers, widths.number, start.number);
                    left |=
                        shorts.write_numbers(bins, Output::new(ids, widths.id, start.id), numbers);
                }
            }
            while let at = left.trailing_zeros() as usize
                && at < rows.len()
            {
                left &= left - 1;
                let share = Share {
                    ids: &mut ids[at * widths.id..][start.id..end.id],
                    keys: &mut keys[at * widths.key..][start.key..end.key],
                    numbers: &mut numbers[at * widths.number..][start.number..end.number],
                    bags: examples.texts[start.text..end.text].first_mut(),
                };
                let (row, buffers) = (rows.start + at, &mut self.buffers);
                match column.encode(cell(row, index), style(index), date_order, buffers, share) {
                    Some(Outcome::Known) => {}
                    Some(gap) => self.gaps[index][gap as usize] += 1,
                    None => {
                        // A later column can still hold an earlier fault.
                        (outcome, rows.end) = (Err([row, index]), row);
                        break;
                    }
                }
            }
        }
        for ids in ids.chunks_mut(widths.id.max(1)) {
            for (id, first) in ids.iter_mut().zip(&self.first_ids) {
                *id += first;
            }
        }
        outcome.inspect_err(|_| self.gaps.clone_from(&self.earlier_gaps))
    }
}

/// Makes room for these `rows` at the end of `values`, and returns it.
fn grow<T: Clone + Default>(values: &mut Vec<T>, rows: Range<usize>, width: usize) -> &mut [T] {
    values.resize(rows.end * width, T::default());
    &mut values[rows.start * width..]
}

/// Why `cell` could not be read.
fn refusal(column: &ColumnEncoder, style: Style, form: &Form, place: Place, cell: &str) -> Error {
    let (value, order) = (cell.into(), form.date_order.or(column.date_order));
    match column.kind {
        Kind::Date if order.is_none() && dates::is_date(cell) => {
            Error::UnclearDate { place, value }
        }
        Kind::Date => Error::NotDate { place, value },
        _ if style.mark(cell).is_none() => Error::UnclearNumber { place, value },
        _ => Error::NotNumber { place, value },
    }
}
