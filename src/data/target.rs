//! The label: which task it sets, and its classes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::bins::MAX_NUMBER;
use super::cell::{Meaning, is_missing, quote};
use super::classes::{self, affirms};
use super::column::Column;
use super::kind::Profile;
use super::vocabulary::Vocabulary;
use super::{Decimal, Error, Labels, Options, Result, Table};

/// Every class adds a weight to each row of the linear tables. Far more of them than this usually
/// means that a column of ids or text was named as the label.
pub(super) const MAX_CLASSES: usize = 1 << 14;

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Task {
    /// One of two classes.
    Binary,
    /// One of several classes.
    Multiclass,
    /// A number.
    Regression,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Binary => "binary",
            Self::Multiclass => "multiclass",
            Self::Regression => "regression",
        })
    }
}

/// The label's column, its task and its classes, and the column that weighs the rows.
#[derive(Clone, Debug)]
pub struct Target {
    pub(super) name: String,
    pub(super) task: Task,
    pub(super) classes: Vec<String>,
    /// Numbers the classes in the same order.
    pub(super) vocabulary: Vocabulary,
    pub(super) weight: Option<String>,
    /// The decimal mark of the labels or the weights in training, if they showed one.
    pub(super) decimal: Option<Decimal>,
}

impl Target {
    /// The name of the label's column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The task.
    pub fn task(&self) -> Task {
        self.task
    }

    /// The classes as first spelt in training: negative then positive for a binary task, sorted
    /// for a multi-class one but for those that later training added, and none for regression.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The name of the column that says how much each row counts, if training had one.
    pub fn weight(&self) -> Option<&str> {
        self.weight.as_deref()
    }

    /// Reads the weight of each row, if there is such a column and `table` has it.
    pub fn weights(&self, table: &Table) -> Result<Option<Vec<f64>>> {
        let read = |name| table.with_column(name, self.decimal, weights);
        match self.weight().map(read) {
            Some(Err(Error::NoColumn { .. })) => Ok(None),
            weights => weights.transpose(),
        }
    }

    /// The same target, with the new classes of `table` after the old ones.
    pub(super) fn extended(&self, table: &Table) -> Result<Self> {
        let (mut target, column) = (self.clone(), table.column(&self.name)?);
        require_labels(column, |value| self.has_class(value))?;
        for value in self.spellings(column) {
            target.vocabulary.extend([value].into_iter());
            target
                .classes
                .resize_with(target.vocabulary.len(), || value.into());
        }
        require_at_most(MAX_CLASSES, target.classes.len(), &self.name)?;
        Ok(target)
    }

    /// Reads the label of each row of `table`.
    pub fn encode(&self, table: &Table) -> Result<Labels> {
        table.with_column(&self.name, self.decimal, |column| self.labels(column))
    }

    fn has_class(&self, value: &str) -> bool {
        self.vocabulary.find(value, &mut String::new()).is_some()
    }

    /// Each distinct value. One that was read as a number keeps its own spelling, if only that names a class.
    fn spellings<'a>(&self, column: Column<'a>) -> Vec<&'a str> {
        let mut rows = column.cells().zip(column.codes());
        let written = (0..).map_while(|wanted| Some(rows.find(|(_, code)| *code == wanted)?.0));
        let choose = |(value, cell)| {
            if !self.has_class(value) && self.has_class(cell) {
                cell
            } else {
                value
            }
        };
        column.values().zip(written).map(choose).collect()
    }

    fn labels(&self, column: Column) -> Result<Labels> {
        require_labels(column, |value| self.has_class(value))?;
        if self.task == Task::Regression {
            let values = quantities(column)?;
            return Ok(Labels::Values(
                column.codes().map(|code| values[code]).collect(),
            ));
        }
        let mut buffer = String::new();
        let class_of = |value| match self.vocabulary.find(value, &mut buffer) {
            // A third value of a binary label is most likely one of the two, spelt another way.
            None if self.task == Task::Binary => Err(Error::UnseenLabel {
                place: column.place(value),
                value: value.into(),
                classes: self.classes.clone(),
            }),
            class => Ok(class),
        };
        let classes: Vec<_> = self
            .spellings(column)
            .into_iter()
            .map(class_of)
            .collect::<Result<_>>()?;
        Ok(Labels::Classes(
            column.codes().map(|code| classes[code]).collect(),
        ))
    }

    /// Infers the target, and describes it for the printed schema.
    pub(super) fn infer(table: &Table, options: &Options) -> Result<(Self, String)> {
        let column = table.column(&options.label)?;
        let may_look_missing = classes::may_look_missing(column, options);
        require_labels(column, |value| may_look_missing && !value.is_empty())?;
        let (name, profile) = (column.name.to_owned(), Profile::of(column));
        let (vocabulary, spellings) = classes::fit(column, options);
        let found = vocabulary.len();
        let task = match options.task {
            _ if found < 2 => return Err(Error::ConstantLabel(name)),
            Some(task) => task,
            None if found == 2 => Task::Binary,
            None if profile.is_numeric(|| "--task multiclass".into())? => Task::Regression,
            None => Task::Multiclass,
        };
        if options.positive.is_some() && task != Task::Binary {
            return Err(Error::PositiveWithoutBinary);
        }
        match task {
            Task::Binary => require_at_most(2, found, &name)?,
            Task::Multiclass => require_at_most(MAX_CLASSES, found, &name)?,
            Task::Regression => {}
        }

        let (classes, description) = match task {
            Task::Regression => (Vec::new(), describe_range(&quantities(column)?)),
            Task::Multiclass => {
                let classes = sorted_classes(column, &vocabulary)
                    .into_iter()
                    .map(|c| c.0)
                    .collect();
                let remark = profile.remark().map(|remark| format!("; {remark}"));
                (
                    classes,
                    format!("{found} classes{}", remark.unwrap_or_default()),
                )
            }
            Task::Binary => {
                let classes = negative_then_positive(column, &vocabulary, options)?;
                let (negative, positive) = (quote(&classes[0]), quote(&classes[1]));
                (classes, format!("positive {positive}, negative {negative}"))
            }
        };
        let vocabulary = vocabulary.reordered(classes.iter().map(String::as_str));
        Ok((
            Self {
                name,
                task,
                classes,
                vocabulary,
                weight: None,
                decimal: column.decimal(),
            },
            description + &spellings,
        ))
    }
}

/// Each row's weight.
fn weights(column: Column) -> Result<Vec<f64>> {
    column.require_clear()?;
    let read = |value| match Meaning::of(value) {
        Meaning::Number(weight @ 0.0..=MAX_NUMBER) => Ok(weight),
        _ => Err(Error::BadWeight {
            place: column.place(value),
            value: value.into(),
        }),
    };
    let weights: Vec<_> = column.values().map(read).collect::<Result<_>>()?;
    Ok(column.codes().map(|code| weights[code]).collect())
}

fn require_at_most(limit: usize, found: usize, label: &str) -> Result<()> {
    match found <= limit {
        true => Ok(()),
        false => Err(Error::TooManyClasses {
            label: label.into(),
            found,
            limit,
        }),
    }
}

fn require_labels(column: Column, is_class: impl Fn(&str) -> bool) -> Result<()> {
    match column
        .values()
        .find(|value| is_missing(value) && !is_class(value))
    {
        Some("") => Err(Error::MissingLabel(column.place(""))),
        Some(value) => Err(Error::LabelLooksMissing {
            place: column.place(value),
            value: value.into(),
        }),
        None => Ok(()),
    }
}

/// Each distinct value of a numeric label.
fn quantities(column: Column) -> Result<Vec<f64>> {
    let check = |(value, number): (&str, Option<f64>)| match number {
        Some(number) if number.abs() <= MAX_NUMBER => Ok(number),
        Some(_) => Err(Error::HugeLabel {
            place: column.place(value),
            value: value.into(),
        }),
        None => Err(Error::MissingLabel(column.place(value))),
    };
    column.values().zip(column.numbers()?).map(check).collect()
}

fn describe_range(values: &[f64]) -> String {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let may_be_classes = values.len() <= 1000 && values.iter().all(|value| value.fract() == 0.0);
    let hint = if may_be_classes {
        "; --task multiclass if these name classes"
    } else {
        ""
    };
    format!("from {low} to {high}{hint}")
}

/// Each class's first spelling and its count: numbers by value, then words alphabetically.
fn sorted_classes(column: Column, vocabulary: &Vocabulary) -> Vec<(String, usize)> {
    let mut classes = vec![(String::new(), 0); vocabulary.len()];
    let mut buffer = String::new();
    for (value, count) in column.values().zip(column.counts()) {
        if let Some(class) = vocabulary.find(value, &mut buffer) {
            let (name, total) = &mut classes[class as usize];
            if *total == 0 {
                value.clone_into(name);
            }
            *total += count;
        }
    }
    let rank = |name: &str| Meaning::of(name).number().unwrap_or(f64::INFINITY);
    classes.sort_by(|(a, _), (b, _)| rank(a).total_cmp(&rank(b)).then_with(|| a.cmp(b)));
    classes
}

fn negative_then_positive(
    column: Column,
    vocabulary: &Vocabulary,
    options: &Options,
) -> Result<Vec<String>> {
    let (mut classes, counts): (Vec<_>, Vec<_>) =
        sorted_classes(column, vocabulary).into_iter().unzip();
    let positive = if let Some(value) = &options.positive {
        let sorted = vocabulary.reordered(classes.iter().map(String::as_str));
        let Some(class) = sorted.find(value.trim(), &mut String::new()) else {
            return Err(Error::UnknownPositive {
                value: value.clone(),
                classes,
            });
        };
        class as usize
    } else if classes
        .iter()
        .all(|class| Meaning::of(class).number().is_some())
    {
        1
    } else {
        classes
            .iter()
            .position(|class| affirms(class))
            .unwrap_or(usize::from(counts[1] <= counts[0]))
    };
    classes.swap(positive, 1);
    Ok(classes)
}
