//! What each column of a table is for.

use std::fmt;

use super::cell::{printable, quote};
use super::kind::Profile;
use super::{Error, Kind, Result, Table, Target, Task};

/// The label, and any choices that override the rules.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column to predict.
    pub label: String,
    /// The task.
    pub task: Option<Task>,
    /// The positive class of a binary task.
    pub positive: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to read as categories.
    pub category: Vec<String>,
    /// Columns to read as numbers.
    pub number: Vec<String>,
    /// Columns to read as text.
    pub text: Vec<String>,
}

impl Options {
    /// Predicts `label`, and leaves all else to the rules.
    pub fn new(label: &str) -> Self {
        Self {
            label: label.into(),
            ..Self::default()
        }
    }

    /// The kind asked for each column of `table`.
    fn kinds(&self, table: &Table, label: usize) -> Result<Vec<Option<Kind>>> {
        let mut kinds = vec![None; table.columns.len()];
        let lists = [
            (&self.ignore, Kind::Dropped),
            (&self.category, Kind::Category),
            (&self.number, Kind::Number),
            (&self.text, Kind::Text),
        ];
        for (names, kind) in lists {
            for name in names {
                let index = table.header.find(name)?;
                if index == label
                    || kinds[index]
                        .replace(kind)
                        .is_some_and(|other| other != kind)
                {
                    return Err(Error::TwoRoles(name.clone()));
                }
            }
        }
        Ok(kinds)
    }
}

/// A column other than the label.
#[derive(Clone, Debug)]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// How it is used.
    pub kind: Kind,
    /// What was seen in it, or why it is dropped.
    pub reason: String,
}

/// The label and the kind of every other column. It prints as a table, a line for each.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The label.
    pub target: Target,
    /// The other columns, in the table's order.
    pub features: Vec<Feature>,
    target_description: String,
}

impl Schema {
    /// Applies the rules to every column that `options` leaves open.
    pub fn infer(table: &Table, options: &Options) -> Result<Self> {
        let label = table.header.find(&options.label)?;
        let asked = options.kinds(table, label)?;
        let (target, target_description) = Target::infer(table, options)?;

        let mut features = Vec::new();
        for (index, name) in table
            .names()
            .into_iter()
            .enumerate()
            .filter(|(i, _)| *i != label)
        {
            let column = table.column(name)?;
            if asked[index] == Some(Kind::Number) {
                column.numbers()?;
            }
            let (kind, reason) = match asked[index] {
                None => Profile::of(column).kind()?,
                Some(Kind::Dropped) => (Kind::Dropped, "as asked".into()),
                Some(kind) => (kind, format!("{}; as asked", Profile::of(column).summary())),
            };
            features.push(Feature {
                name: name.into(),
                kind,
                reason,
            });
        }
        if features.iter().all(|feature| feature.kind == Kind::Dropped) {
            let reasons = features
                .iter()
                .map(|f| format!("; {} ({})", quote(&f.name), f.reason));
            return Err(Error::NoFeatures(reasons.take(10).collect()));
        }
        Ok(Self {
            target,
            features,
            target_description,
        })
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = (
            self.target.name(),
            self.target.task().to_string(),
            &self.target_description,
        );
        let features = self
            .features
            .iter()
            .map(|c| (&*c.name, c.kind.to_string(), &c.reason));
        let lines: Vec<_> = std::iter::once(label).chain(features).collect();
        let name_width = lines
            .iter()
            .map(|line| line.0.chars().count().min(40))
            .max()
            .unwrap_or(0);
        let kind_width = lines.iter().map(|line| line.1.len()).max().unwrap_or(0);
        for (name, kind, reason) in lines {
            writeln!(
                f,
                "{:name_width$}  {kind:kind_width$}  {reason}",
                printable(name)
            )?;
        }
        Ok(())
    }
}
