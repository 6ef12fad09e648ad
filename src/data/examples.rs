//! Rows as a model takes them.

use std::fmt;
use std::ops::Range;

use super::Kind;
use super::cell::quote;

/// The shape of every example from one encoder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// An example has one id for each field.
    pub fields: Vec<Field>,
    /// How many keys an example has, one for each keyed column.
    pub keys: usize,
    /// How many numbers an example has.
    pub numbers: usize,
    /// For each text or list column, how many distinct ids its bags can hold.
    pub texts: Vec<usize>,
}

impl Layout {
    /// The height of a table with a row for every id of every field.
    pub fn rows(&self) -> usize {
        self.fields
            .last()
            .map_or(0, |field| field.rows.end as usize)
    }
}

/// One source of ids. Fields own neighbouring runs of one table's rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// [`Kind::Number`] for quantile bins. Otherwise the kind of the column.
    pub kind: Kind,
    /// Its ids. The first stands for a missing value; among values, the second for an unseen one.
    pub rows: Range<u32>,
}

/// A table's rows, encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Examples {
    /// The number of rows.
    pub rows: usize,
    /// Ids, shaped `[rows, fields]`.
    pub ids: Vec<u32>,
    /// Hashes of the values of keyed columns, shaped `[rows, keys]`.
    pub keys: Vec<i64>,
    /// Numbers, shaped `[rows, numbers]`.
    pub numbers: Vec<f32>,
    /// For each text or list column, a bag for each row.
    pub texts: Vec<Bags>,
    /// The columns that had missing or unseen values.
    pub gaps: Vec<Gap>,
}

impl Examples {
    /// The memory that the examples take.
    pub fn bytes(&self) -> usize {
        let bags = self.texts.iter().map(|bags| {
            size_of_val(&*bags.ends) + size_of_val(&*bags.ids) + size_of_val(&*bags.weights)
        });
        size_of_val(&*self.ids)
            + size_of_val(&*self.keys)
            + size_of_val(&*self.numbers)
            + bags.sum::<usize>()
    }

    /// These rows, in this order. The gaps still count all rows.
    #[cfg(feature = "models")]
    pub(crate) fn select(self, rows: &[usize]) -> Self {
        fn select<T: Copy>(values: Vec<T>, all: usize, rows: &[usize]) -> Vec<T> {
            let mut selected = Vec::new();
            gather(&values, values.len() / all.max(1), rows, &mut selected);
            selected
        }
        let texts = self.texts.into_iter().map(|bags| {
            let mut selected = Bags::default();
            for (ids, weights) in rows.iter().map(|&row| bags.get(row)) {
                selected.push(ids.iter().copied().zip(weights.iter().copied()));
            }
            selected
        });
        Self {
            rows: rows.len(),
            ids: select(self.ids, self.rows, rows),
            keys: select(self.keys, self.rows, rows),
            numbers: select(self.numbers, self.rows, rows),
            texts: texts.collect(),
            gaps: self.gaps,
        }
    }

    pub(super) fn clear(&mut self) {
        self.rows = 0;
        self.ids.clear();
        self.keys.clear();
        self.numbers.clear();
        for bags in &mut self.texts {
            bags.ends.clear();
            bags.ids.clear();
            bags.weights.clear();
        }
    }
}

/// Replaces `to` with these `rows` of a matrix.
#[cfg(feature = "models")]
pub(crate) fn gather<S: Copy + Into<T>, T>(
    from: &[S],
    width: usize,
    rows: &[usize],
    to: &mut Vec<T>,
) {
    /// Shuffled rows miss the cache, so each is asked for this many rows early.
    const AHEAD: usize = 16;
    to.clear();
    to.reserve(rows.len() * width);
    for (at, row) in rows.iter().enumerate().take_while(|_| width > 0) {
        if let Some(later) = rows.get(at + AHEAD) {
            crate::device::Span::read_only(from).prefetch(later * width, width);
        }
        to.extend(from[row * width..][..width].iter().map(|&cell| cell.into()));
    }
}

/// Lists of weighted ids, each of any length, stored end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bags {
    ends: Vec<usize>,
    ids: Vec<u32>,
    weights: Vec<f32>,
}

impl Bags {
    /// The ids and weights of one bag.
    ///
    /// # Panics
    /// If there is no such bag.
    pub fn get(&self, row: usize) -> (&[u32], &[f32]) {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        (
            &self.ids[start..self.ends[row]],
            &self.weights[start..self.ends[row]],
        )
    }

    pub(super) fn push(&mut self, bag: impl Iterator<Item = (u32, f32)>) {
        for (id, weight) in bag {
            self.ids.push(id);
            self.weights.push(weight);
        }
        self.ends.push(self.ids.len());
    }
}

/// The label of each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Labels {
    /// Positions in [`Target::classes`](super::Target::classes); `None` for a class not seen in
    /// training.
    Classes(Vec<Option<u32>>),
    /// Finite numbers.
    Values(Vec<f64>),
}

/// How many cells of a column told the model nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The column's name in training.
    pub column: String,
    /// Cells with no value.
    pub missing: usize,
    /// Values that training never saw, or texts with no n-gram that it saw.
    pub unseen: usize,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}: ", quote(&self.column))?;
        match (self.missing, self.unseen) {
            (missing, 0) => write!(f, "{missing} missing"),
            (0, unseen) => write!(f, "{unseen} not seen in training"),
            (missing, unseen) => write!(f, "{missing} missing, {unseen} not seen in training"),
        }
    }
}
