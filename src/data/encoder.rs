//! What training learned about each column's values.

use std::sync::Arc;

use super::bins::Bins;
use super::cell::is_missing;
use super::column::{Column, interned_bytes};
use super::dates::{self, DateOrder};
use super::header::find_name;
use super::short::ShortIndex;
use super::text::TextWeights;
use super::vocabulary::{Keying, Vocabulary};
use super::{
    Decimal, Error, Examples, Feature, Field, Kind, Layout, Result, Schema, Table, Writer,
};

// Rows within a field.
pub(super) const MISSING: u32 = 0;
pub(super) const FIRST_BIN: u32 = 1;
pub(super) const UNSEEN: u32 = 1;
pub(super) const FIRST_VALUE: u32 = 2;

/// Turns any table that has the training columns into examples of one [`Layout`]. Clones share it.
#[derive(Clone, Debug)]
pub struct Encoder {
    pub(super) columns: Arc<[ColumnEncoder]>,
    /// One for each column that has a vocabulary.
    pub(super) indexes: Arc<[Option<ShortIndex>]>,
}

/// A number or a date has bins, a category has values, and ids have both.
#[derive(Clone, Debug)]
pub(super) struct ColumnEncoder {
    pub name: String,
    pub kind: Kind,
    pub date_order: Option<DateOrder>,
    /// The decimal mark in training, if that showed one.
    pub decimal: Option<Decimal>,
    pub bins: Option<Bins>,
    pub values: Option<Values>,
    pub text: Option<TextWeights>,
}

#[derive(Clone, Debug)]
pub(super) enum Values {
    Listed(Vocabulary),
    Keyed(Keying),
}

/// Where a model keeps what it knows of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// One of [`Examples::ids`].
    Id(u32),
    /// One of [`Examples::keys`].
    Key(i64),
}

/// A column with a row for each value.
pub struct Category<'a> {
    values: &'a Values,
    first_id: u32,
}

impl Encoder {
    /// Learns the values of each column that `schema` keeps.
    pub fn fit(table: &Table, schema: &Schema) -> Result<Self> {
        let kept = schema
            .features
            .iter()
            .filter(|feature| feature.kind != Kind::Dropped);
        let fit = |feature: &&Feature| ColumnEncoder::fit(table.column(&feature.name)?, feature);
        let mut columns = table.examine_each(&Vec::from_iter(kept), fit)?;
        // A column of small whole numbers shows no mark, but may need one in a later file.
        let others = columns
            .iter()
            .filter(|c| c.has_numbers())
            .find_map(|c| c.decimal);
        for column in columns.iter_mut().filter(|c| c.has_numbers()) {
            column.decimal = column.decimal.or(others);
        }
        Self::new(columns)
    }

    /// The same encoder, in which the new values of `table` follow each category's old ones.
    pub fn extended(&self, table: &Table) -> Result<Self> {
        let mut columns = self.columns.to_vec();
        for column in &mut columns {
            if let Some(Values::Listed(vocabulary)) = &mut column.values {
                table.with_column(&column.name, column.decimal, |new| {
                    vocabulary.extend(new.values().filter(|value| !is_missing(value)));
                    Ok(())
                })?;
            }
        }
        Self::new(columns)
    }

    pub(super) fn new(columns: Vec<ColumnEncoder>) -> Result<Self> {
        let fields = columns.iter().flat_map(ColumnEncoder::fields);
        u32::try_from(fields.map(|(_, rows)| rows).sum::<usize>())
            .map_err(|_| Error::TooManyValues)?;
        let listed = columns
            .iter()
            .map(|column| column.values.as_ref()?.listed());
        Ok(Self {
            indexes: listed.map(|listed| listed.map(ShortIndex::of)).collect(),
            columns: columns.into(),
        })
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
        for column in &*self.columns {
            for (kind, rows) in column.fields() {
                let start = layout.rows() as u32;
                let rows = start..start + rows as u32;
                layout.fields.push(Field { kind, rows });
            }
            layout.keys += usize::from(column.is_keyed());
            layout.numbers += column.numbers();
            layout
                .texts
                .extend(column.text.as_ref().map(TextWeights::len));
        }
        layout
    }

    /// Encodes every row of `table`.
    pub fn encode(&self, table: &Table) -> Result<Examples> {
        let mut writer = Writer::new(self, table.rows());
        writer.push_table(table)?;
        Ok(writer.finish())
    }

    /// A high estimate of the distinct keys in the input of which `sample` is the sample.
    pub fn expected_keys(&self, sample: &Table) -> Result<usize> {
        let keyed = self.columns.iter().filter(|column| column.is_keyed());
        keyed
            .map(|column| Ok(sample.column(&column.name)?.most_values() as usize))
            .sum()
    }

    /// The column of this name, which must be a category or ids.
    pub fn category(&self, name: &str) -> Result<Category<'_>> {
        let name = find_name(&self.columns(), name).unwrap_or(name);
        let (mut end, mut others) = (0, Vec::new());
        for column in &*self.columns {
            end += column.fields().map(|(_, rows)| rows).sum::<usize>();
            match &column.values {
                Some(values) if column.name == name => {
                    let first_id = (end - values.listed().map_or(0, Vocabulary::len)) as u32;
                    return Ok(Category { values, first_id });
                }
                Some(_) => others.push(column.name.clone()),
                None => {}
            }
        }
        Err(Error::NotCategory {
            name: name.into(),
            others,
        })
    }

    /// The memory that the encoder takes.
    pub fn bytes(&self) -> usize {
        let bytes = |column: &ColumnEncoder| {
            let vocabulary = column.values.as_ref().and_then(Values::listed);
            vocabulary.map_or(0, |vocabulary| interned_bytes(&vocabulary.keys))
                + column.bins.as_ref().map_or(0, Bins::bytes)
                + column.text.as_ref().map_or(0, TextWeights::bytes)
        };
        let indexes = self.indexes.iter().flatten().map(ShortIndex::bytes);
        self.columns.iter().map(bytes).chain(indexes).sum()
    }
}

impl<'a> Category<'a> {
    /// The values that training saw, each in its normal spelling. A keyed column keeps no names.
    pub fn values(&self) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
        Some(self.values.listed()?.keys.iter().map(|(_, key)| key))
    }

    /// Where `value` is kept. A keyed column has a key for any value, seen or not.
    pub fn address(&self, value: &str) -> Option<Address> {
        let buffer = &mut String::new();
        Some(match self.values {
            Values::Listed(vocabulary) => {
                Address::Id(self.first_id + vocabulary.find(value, buffer)?)
            }
            Values::Keyed(keying) => Address::Key(keying.key(value, buffer)),
        })
    }
}

impl Values {
    pub fn listed(&self) -> Option<&Vocabulary> {
        match self {
            Self::Listed(vocabulary) => Some(vocabulary),
            Self::Keyed(_) => None,
        }
    }
}

impl ColumnEncoder {
    fn fit(column: Column, feature: &Feature) -> Result<Self> {
        let Feature {
            kind, date_order, ..
        } = *feature;
        let numbers = match kind {
            Kind::Date => {
                let seconds = |value| dates::read(value, date_order).map(dates::seconds);
                Some(column.values().map(seconds).collect())
            }
            _ => kind.has_bins().then(|| column.numbers()).transpose()?,
        };
        let bins = numbers.map(|numbers| {
            let counted = numbers.into_iter().zip(column.counts());
            Bins::fit(counted.filter_map(|(number, count)| Some((number?, count))))
        });
        let values = kind.has_values().then(|| match column.is_incomplete() {
            true => Values::Keyed(Keying::fit(column)),
            false => Values::Listed(Vocabulary::fit(column.values())),
        });
        Ok(Self {
            name: column.name.into(),
            kind,
            date_order,
            decimal: column.decimal().filter(|_| !kind.has_bags()),
            bins,
            values,
            text: kind.has_bags().then(|| TextWeights::fit(column, kind)),
        })
    }

    pub fn has_numbers(&self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Ids)
    }

    pub fn is_keyed(&self) -> bool {
        self.keying().is_some()
    }

    pub fn keying(&self) -> Option<&Keying> {
        match &self.values {
            Some(Values::Keyed(keying)) => Some(keying),
            _ => None,
        }
    }

    /// How many numbers it gives: a rank and a z-score, if it has bins.
    pub fn numbers(&self) -> usize {
        if self.bins.is_some() { 2 } else { 0 }
    }

    /// The kind and the number of rows of each field.
    pub fn fields(&self) -> impl Iterator<Item = (Kind, usize)> {
        let bins = self.bins.iter().map(|bins| (Kind::Number, bins.len()));
        let parts = dates::PARTS.into_iter().filter(|_| self.kind == Kind::Date);
        let ordered = bins.chain(parts.map(|values| (Kind::Date, values)));
        let listed = self.values.iter().filter_map(Values::listed);
        ordered
            .map(|(kind, rows)| (kind, FIRST_BIN as usize + rows))
            .chain(listed.map(|vocabulary| (self.kind, FIRST_VALUE as usize + vocabulary.len())))
    }
}
