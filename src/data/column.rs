//! One column by its distinct values, so that work is done once for each.

use std::sync::OnceLock;

use string_interner::{DefaultStringInterner, Symbol};

use super::cell::Meaning;
use super::{Decimal, Error, Place, Result, Table};

/// A cell's *code* numbers its value in order of first appearance. Numbers are in their plain form.
#[derive(Debug)]
pub(super) struct Distinct {
    values: DefaultStringInterner,
    codes: Vec<u32>,
    /// The decimal mark of the first number that has a point or a comma.
    decimal: Option<Decimal>,
    /// The first row with a number that reads two ways. Its value is the one with a decimal point.
    unclear: Option<usize>,
    local_values: OnceLock<usize>,
}

impl Distinct {
    pub fn of(table: &Table, column: usize, trained: Option<Decimal>) -> Self {
        let mut values: DefaultStringInterner = DefaultStringInterner::new();
        let (mut codes, mut buffer) = (Vec::with_capacity(table.rows()), String::new());
        let (mut decimal, mut unclear) = (None, None);
        // Most labels are one digit, which no decimal mark can change.
        let mut of_digit = [None; 10];
        for (form, rows) in table.runs() {
            // Kinds are unknown here, so a list such as `12,55` must not outvote training.
            let may_be_list = |mark| trained.is_some_and(|own| own != mark);
            let style = form.style(
                column,
                form.decimal.filter(|&mark| !may_be_list(mark)),
                trained,
            );
            for (row, cell) in rows.clone().zip(table.walk(rows, column)) {
                if let [byte @ b'0'..=b'9'] = cell.as_bytes() {
                    let code = of_digit[usize::from(byte - b'0')]
                        .get_or_insert_with(|| values.get_or_intern(cell).to_usize() as u32);
                    codes.push(*code);
                    continue;
                }
                let mark = style.mark(cell);
                unclear = unclear.or(mark.is_none().then_some(row));
                decimal =
                    decimal.or_else(|| mark.filter(|mark| mark.is_used_by(cell, style.has_spaces)));
                let value =
                    mark.unwrap_or(Decimal::Point)
                        .plain(cell, style.has_spaces, &mut buffer);
                codes.push(values.get_or_intern(value).to_usize() as u32);
            }
        }
        Self {
            values,
            codes,
            decimal,
            unclear,
            local_values: OnceLock::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.codes) + interned_bytes(&self.values)
    }
}

/// The text, and for each value its end and its place in a hash table that may be half empty.
pub(super) fn interned_bytes(values: &DefaultStringInterner) -> usize {
    values.iter().map(|(_, value)| value.len() + 20).sum()
}

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub table: &'a Table,
    pub name: &'a str,
    index: usize,
    distinct: &'a Distinct,
}

impl<'a> Column<'a> {
    pub fn new(table: &'a Table, index: usize, distinct: &'a Distinct) -> Self {
        Self {
            table,
            name: &table.header.names[index],
            index,
            distinct,
        }
    }

    /// The distinct values, in order of their codes.
    pub fn values(self) -> impl Iterator<Item = &'a str> + Clone {
        let values = &self.distinct.values;
        (0..values.len()).filter_map(|code| values.resolve(Symbol::try_from_usize(code)?))
    }

    /// Each row's code.
    pub fn codes(self) -> impl Iterator<Item = usize> + Clone {
        self.distinct.codes.iter().map(|&code| code as usize)
    }

    /// A row's cell, in which a comma is still a comma.
    pub fn cell(self, row: usize) -> &'a str {
        self.table.cell(row, self.index)
    }

    /// Each row's cell.
    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        self.table.walk(0..self.table.rows(), self.index)
    }

    /// How many rows have each code.
    pub fn counts(self) -> Vec<usize> {
        let mut counts = vec![0; self.distinct.values.len()];
        self.codes().for_each(|code| counts[code] += 1);
        counts
    }

    /// Each distinct value as a number, or `None` where it is missing.
    pub fn numbers(self) -> Result<Vec<Option<f64>>> {
        self.require_clear()?;
        // The column is now known to hold numbers, so `123 456` is no list.
        let mut buffer = String::new();
        let read = |value| match Meaning::of(Decimal::Point.plain(value, true, &mut buffer)) {
            Meaning::Other => Err(Error::NotNumber {
                place: self.place(value),
                value: value.into(),
            }),
            meaning => Ok(meaning.number()),
        };
        self.values().map(read).collect()
    }

    /// Fails if a number reads two ways, and nothing settles which.
    pub fn require_clear(self) -> Result<()> {
        self.distinct.unclear.map_or(Ok(()), |row| {
            Err(Error::UnclearNumber {
                place: self.table.place_at(row, self.index),
                value: self.cell(row).into(),
            })
        })
    }

    /// The decimal mark that its numbers were read with, if that mattered to any.
    pub fn decimal(self) -> Option<Decimal> {
        self.distinct.decimal
    }

    /// The first cell whose point or comma was taken to stand between thousands, and its value.
    pub fn first_grouped(self) -> Option<(&'a str, &'a str)> {
        let between = if self.decimal()? == Decimal::Point {
            ','
        } else {
            '.'
        };
        let value = |code| self.distinct.values.resolve(Symbol::try_from_usize(code)?);
        let grouped = self
            .cells()
            .zip(self.codes())
            .filter(|(cell, _)| cell.contains(between));
        grouped
            .filter_map(|(cell, code)| Some((cell, value(code)?)))
            .find(|(cell, value)| cell != value)
    }

    /// Where one of [`Column::values`] first appears. This searches, so it is for messages only.
    pub fn place(self, value: &str) -> Place {
        let wanted = self.distinct.values.get(value).map(Symbol::to_usize);
        let row = self.codes().position(|code| Some(code) == wanted);
        self.table.place_at(row.unwrap_or(0), self.index)
    }

    /// Whether this is a sample, and the rest of the input likely has other values.
    pub fn is_incomplete(self) -> bool {
        self.table.scale > 1 && self.local_values() > 0
    }

    /// A low estimate of the whole input's distinct values: Chao's, carried to its number of rows.
    pub fn least_values(self) -> f64 {
        let counts = self.counts();
        let [once, twice] =
            [1, 2].map(|times| counts.iter().filter(|&&count| count == times).count() as f64);
        // What the other rows would add, if their new values never repeated.
        let most = once * (self.table.scale - 1) as f64;
        let unseen = once * once / (2.0 * twice);
        let found = match once > 0.0 && twice > 0.0 {
            true => -unseen * libm::expm1(-most / unseen),
            false => most,
        };
        counts.len() as f64 + found
    }

    /// A high estimate of the same, by Heaps' law: they grow as the same power of the rows as here.
    pub fn most_values(self) -> f64 {
        let distinct = self.distinct.values.len() as f64;
        distinct
            * libm::pow(
                self.table.scale as f64,
                self.local_values() as f64 / distinct,
            )
    }

    /// The values whose rows all lie within one block's length. Neighbouring rows often share a
    /// value, so such repeats say nothing of the other blocks.
    fn local_values(self) -> usize {
        *self.distinct.local_values.get_or_init(|| {
            let mut rows = vec![[usize::MAX, 0]; self.distinct.values.len()];
            for (row, code) in self.codes().enumerate() {
                rows[code] = [rows[code][0].min(row), row];
            }
            let reach = self.table.rows().div_ceil(self.table.blocks);
            rows.iter()
                .filter(|[first, last]| last - first < reach)
                .count()
        })
    }
}
