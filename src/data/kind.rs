//! The rules that pick a column's kind. The guide states them for users.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::bins::MAX_BINS;
use super::cell::{Reading, has_unit, is_missing, quote, whole_digits};
use super::table::Column;
use super::{Error, Result};

/// With fewer rows than this, values that rise or that all differ may do so by chance.
const MIN_ROWS_TO_DROP: usize = 20;
/// A column with this few numbers and a word, such as 0, 1, 2 and 3+, is a category, not damaged.
const MAX_LEVELS: usize = 16;
const SAMPLED_TEXTS: usize = 1000;

/// How a column is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A quantity.
    Number,
    /// Whole numbers that repeat, read both as a quantity and as a category.
    Ids,
    /// Values with no order.
    Category,
    /// Free text.
    Text,
    /// Not used.
    Dropped,
}

impl Kind {
    pub(super) fn has_bins(self) -> bool {
        matches!(self, Self::Number | Self::Ids)
    }

    pub(super) fn has_values(self) -> bool {
        matches!(self, Self::Category | Self::Ids)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Number => "number",
            Self::Ids => "ids",
            Self::Category => "category",
            Self::Text => "text",
            Self::Dropped => "dropped",
        })
    }
}

/// What the rules need to know about a column.
pub(super) struct Profile<'a> {
    column: Column<'a>,
    readings: Vec<Reading>,
    rows: usize,
    numbers: Tally,
    others: Tally,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    rows: usize,
    distinct: usize,
}

impl<'a> Profile<'a> {
    pub fn of(column: Column<'a>) -> Self {
        let readings: Vec<Reading> = column.values().map(Reading::of).collect();
        let (mut rows, mut numbers, mut others) = (0, Tally::default(), Tally::default());
        for (reading, count) in readings.iter().zip(column.counts()) {
            rows += count;
            let tally = match reading {
                Reading::Missing => continue,
                Reading::Number(_) => &mut numbers,
                Reading::Other => &mut others,
            };
            tally.rows += count;
            tally.distinct += 1;
        }
        Self {
            column,
            readings,
            rows,
            numbers,
            others,
        }
    }

    /// Whether the column holds numbers. A few words among many numbers are an error, whose message
    /// offers `remedy`.
    pub fn is_numeric(&self, remedy: impl FnOnce() -> String) -> Result<bool> {
        let Some(value) = self.first_word() else {
            return Ok(self.numbers.rows > 0);
        };
        if self.numbers.rows >= 9 * self.others.rows && self.numbers.distinct > MAX_LEVELS {
            let place = self.column.place(value);
            return Err(Error::StrayValue {
                place,
                value: value.into(),
                remedy: remedy(),
            });
        }
        Ok(false)
    }

    /// Says why a column that looks like numbers is not read as numbers.
    pub fn remark(&self) -> Option<String> {
        let value = self.first_word()?;
        let shown = quote(value);
        if self.numbers.rows >= self.others.rows {
            let line = self.column.place(value).line;
            return Some(format!("{shown} on line {line} is not a number"));
        }
        let mut words = self.values_read_as(|reading| reading == Reading::Other);
        words
            .all(has_unit)
            .then(|| format!("if {shown} is a quantity, remove the unit"))
    }

    /// The column's kind, and the evidence for it.
    pub fn kind(&self) -> Result<(Kind, String)> {
        let dropped = |reason: &str| Ok((Kind::Dropped, reason.to_owned()));
        if self.column.values().all(is_missing) {
            return dropped("has no values");
        }
        if self.readings.len() == 1 {
            return dropped("has one value");
        }
        if self.is_numeric(|| format!("--category {}", quote(self.column.name)))? {
            if self.counts_rows() {
                return dropped("counts the rows; --number keeps it");
            }
            let Tally { rows, distinct } = self.numbers;
            let is_ids = distinct > MAX_BINS && 2 * distinct < rows && self.is_whole();
            return Ok((
                if is_ids { Kind::Ids } else { Kind::Number },
                self.summary(),
            ));
        }

        let rows = self.numbers.rows + self.others.rows;
        let distinct = self.numbers.distinct + self.others.distinct;
        let words = self.mean_words();
        if (words >= 2.0 && 2 * distinct > rows) || (words >= 4.0 && distinct > MAX_BINS) {
            return Ok((Kind::Text, self.summary()));
        }
        let remark = self.remark();
        if rows >= MIN_ROWS_TO_DROP && 20 * distinct >= 19 * rows {
            let remedy = remark.as_deref().unwrap_or("--text keeps it");
            return dropped(&format!("differs in nearly every row; {remedy}"));
        }
        let remark = remark.map(|remark| format!("; {remark}"));
        Ok((Kind::Category, self.summary() + &remark.unwrap_or_default()))
    }

    pub fn summary(&self) -> String {
        let counted = self.column.values().zip(self.column.counts());
        let gaps: Vec<usize> = counted
            .filter(|(v, _)| is_missing(v))
            .map(|(_, n)| n)
            .collect();
        let distinct = self.readings.len() - gaps.len();
        let values = if distinct == 1 {
            "1 value".into()
        } else {
            format!("{distinct} values")
        };
        match gaps.iter().sum() {
            0usize => values,
            missing => format!("{values}, {missing} missing"),
        }
    }

    fn values_read_as(&self, wanted: fn(Reading) -> bool) -> impl Iterator<Item = &'a str> {
        let values = self.column.values().zip(&self.readings);
        values
            .filter(move |&(_, &reading)| wanted(reading))
            .map(|(value, _)| value)
    }

    fn first_word(&self) -> Option<&'a str> {
        self.values_read_as(|reading| reading == Reading::Other)
            .next()
    }

    fn is_whole(&self) -> bool {
        self.values_read_as(|reading| reading != Reading::Missing)
            .all(|value| whole_digits(value.strip_prefix('-').unwrap_or(value)).is_some())
    }

    /// Whole numbers that only rise or only fall. Each file may start its count again.
    fn counts_rows(&self) -> bool {
        let numbers = self.column.codes().map(|code| self.readings[code].number());
        let steps = numbers
            .clone()
            .zip(numbers.skip(1))
            .map(|(a, b)| b?.partial_cmp(&a?));
        let restarts = self.column.files() - 1;
        let keeps_going = |way| {
            steps
                .clone()
                .filter(|&step| step != Some(way))
                .nth(restarts)
                .is_none()
        };
        self.rows >= MIN_ROWS_TO_DROP * self.column.files()
            && (keeps_going(Ordering::Greater) || keeps_going(Ordering::Less))
            && self.is_whole()
    }

    /// The mean number of words in a value. A word has a letter, and a space or an ideograph's
    /// edge beside it, so that dates, addresses and codes have at most one.
    fn mean_words(&self) -> f64 {
        let words_in = |token: &str| match token.is_ascii() {
            true => usize::from(token.bytes().any(|byte| byte.is_ascii_alphabetic())),
            false => token.unicode_words().count(),
        };
        let stride = self.readings.len().div_ceil(SAMPLED_TEXTS);
        let sample = self
            .column
            .values()
            .step_by(stride)
            .filter(|value| !is_missing(value));
        let words: usize = sample
            .clone()
            .flat_map(str::split_whitespace)
            .map(words_in)
            .sum();
        words as f64 / sample.count().max(1) as f64
    }
}
