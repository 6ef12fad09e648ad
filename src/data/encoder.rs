//! What training learned about each column's values, and how that turns rows into examples.

use super::bins::Bins;
use super::cell::is_missing;
use super::table::Column;
use super::text::TextWeights;
use super::vocabulary::Vocabulary;
use super::{Error, Examples, Field, Gap, Kind, Layout, Result, Schema, Table};

// Rows within a field.
const MISSING: u32 = 0;
const FIRST_BIN: u32 = 1;
const UNSEEN: u32 = 1;
const FIRST_VALUE: u32 = 2;

/// Turns any table that has the training columns into examples of one [`Layout`].
#[derive(Clone, Debug)]
pub struct Encoder {
    pub(super) columns: Vec<ColumnEncoder>,
}

/// A number has bins, a category has a vocabulary, and ids have both.
#[derive(Clone, Debug)]
pub(super) struct ColumnEncoder {
    pub name: String,
    pub kind: Kind,
    pub bins: Option<Bins>,
    pub vocabulary: Option<Vocabulary>,
    pub text: Option<TextWeights>,
}

impl Encoder {
    /// Learns the values of each column that `schema` keeps.
    pub fn fit(table: &Table, schema: &Schema) -> Result<Self> {
        let kept = schema
            .features
            .iter()
            .filter(|feature| feature.kind != Kind::Dropped);
        let fitted =
            kept.map(|feature| ColumnEncoder::fit(table.column(&feature.name)?, feature.kind));
        let columns: Vec<_> = fitted.collect::<Result<_>>()?;
        let rows: usize = columns
            .iter()
            .flat_map(ColumnEncoder::fields)
            .map(|f| f.1)
            .sum();
        u32::try_from(rows).map_err(|_| Error::TooManyValues)?;
        Ok(Self { columns })
    }

    /// The names of the columns that [`Encoder::encode`] reads.
    pub fn columns(&self) -> Vec<&str> {
        self.columns
            .iter()
            .map(|column| column.name.as_str())
            .collect()
    }

    /// The shape of the examples.
    pub fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        for column in &self.columns {
            for (kind, rows) in column.fields() {
                let start = layout.rows() as u32;
                layout.fields.push(Field {
                    kind,
                    rows: start..start + rows as u32,
                });
            }
            layout.numbers += if column.bins.is_some() { 2 } else { 0 };
            layout
                .texts
                .extend(column.text.as_ref().map(TextWeights::len));
        }
        layout
    }

    /// Encodes every row of `table`.
    pub fn encode(&self, table: &Table) -> Result<Examples> {
        let mut writer = Writer::new(self.layout(), table.rows());
        for encoder in &self.columns {
            let column = table.column(&encoder.name)?;
            let mut outcomes = Vec::new();
            if let Some(bins) = &encoder.bins {
                outcomes = writer.write_bins(bins, column)?;
            }
            if let Some(vocabulary) = &encoder.vocabulary {
                outcomes = writer.write_values(vocabulary, column);
            }
            if let Some(text) = &encoder.text {
                outcomes = writer.write_text(text, column);
            }
            let counts = column.counts();
            let [missing, unseen] = [Outcome::Missing, Outcome::Unseen].map(|wanted| {
                outcomes
                    .iter()
                    .zip(&counts)
                    .filter(|(o, _)| **o == wanted)
                    .map(|(_, n)| n)
                    .sum()
            });
            if missing + unseen > 0 {
                writer.examples.gaps.push(Gap {
                    column: encoder.name.clone(),
                    missing,
                    unseen,
                });
            }
        }
        Ok(writer.examples)
    }
}

impl ColumnEncoder {
    fn fit(column: Column, kind: Kind) -> Result<Self> {
        let mut bins = None;
        if kind.has_bins() {
            let counted = column.numbers()?.into_iter().zip(column.counts());
            bins = Some(Bins::fit(
                counted.filter_map(|(number, count)| Some((number?, count))),
            ));
        }
        let vocabulary = kind.has_values().then(|| Vocabulary::fit(column.values()));
        let text = (kind == Kind::Text).then(|| TextWeights::fit(column));
        Ok(Self {
            name: column.name.into(),
            kind,
            bins,
            vocabulary,
            text,
        })
    }

    /// The kind and the number of rows of each field.
    fn fields(&self) -> impl Iterator<Item = (Kind, usize)> {
        let bins = self
            .bins
            .iter()
            .map(|bins| (Kind::Number, FIRST_BIN as usize + bins.len()));
        bins.chain(
            self.vocabulary
                .iter()
                .map(|v| (self.kind, FIRST_VALUE as usize + v.len())),
        )
    }
}

/// What became of one distinct value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Known,
    Missing,
    Unseen,
}

impl Outcome {
    fn of(value: &str, is_known: bool) -> Self {
        match is_known {
            true => Self::Known,
            false if is_missing(value) => Self::Missing,
            false => Self::Unseen,
        }
    }
}

/// Fills examples a column at a time, in the order of their layout. Each `write_` method encodes
/// the column's distinct values, spreads them over the rows, and returns their outcomes.
struct Writer {
    layout: Layout,
    examples: Examples,
    next_field: usize,
    next_number: usize,
}

impl Writer {
    fn new(layout: Layout, rows: usize) -> Self {
        let ids = vec![0; rows * layout.fields.len()];
        let numbers = vec![0.0; rows * layout.numbers];
        let examples = Examples {
            rows,
            ids,
            numbers,
            texts: Vec::new(),
            gaps: Vec::new(),
        };
        Self {
            layout,
            examples,
            next_field: 0,
            next_number: 0,
        }
    }

    fn write_bins(&mut self, bins: &Bins, column: Column) -> Result<Vec<Outcome>> {
        let encoded: Vec<_> = column
            .numbers()?
            .into_iter()
            .map(|x| bins.encode(x?))
            .collect();
        let at = self.next_number..self.next_number + 2;
        self.next_number = at.end;
        let rows = self.examples.numbers.chunks_exact_mut(self.layout.numbers);
        for (row, code) in rows.zip(column.codes()) {
            row[at.clone()].copy_from_slice(&encoded[code].unwrap_or_default().1);
        }
        self.write_field(column, |code| {
            encoded[code].map_or(MISSING, |(bin, _)| FIRST_BIN + bin)
        });
        Ok(encoded
            .iter()
            .map(|bin| bin.map_or(Outcome::Missing, |_| Outcome::Known))
            .collect())
    }

    fn write_values(&mut self, vocabulary: &Vocabulary, column: Column) -> Vec<Outcome> {
        let mut buffer = String::new();
        let encode = |value| match vocabulary.find(value, &mut buffer) {
            Some(index) => (FIRST_VALUE + index, Outcome::Known),
            None if is_missing(value) => (MISSING, Outcome::Missing),
            None => (UNSEEN, Outcome::Unseen),
        };
        let (rows, outcomes): (Vec<_>, _) = column.values().map(encode).unzip();
        self.write_field(column, |code| rows[code]);
        outcomes
    }

    fn write_text(&mut self, text: &TextWeights, column: Column) -> Vec<Outcome> {
        let bags = text.encode(column);
        self.examples.texts.push(bags.select(column.codes()));
        let values = column.values().enumerate();
        values
            .map(|(code, value)| Outcome::of(value, !bags.get(code).0.is_empty()))
            .collect()
    }

    fn write_field(&mut self, column: Column, row_of_code: impl Fn(usize) -> u32) {
        let (field, fields) = (self.next_field, &self.layout.fields);
        for (ids, code) in self
            .examples
            .ids
            .chunks_exact_mut(fields.len())
            .zip(column.codes())
        {
            ids[field] = fields[field].rows.start + row_of_code(code);
        }
        self.next_field += 1;
    }
}
