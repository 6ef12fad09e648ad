//! What each column of a table is for.

use std::fmt;

use super::cell::{printable, quote};
use super::kind::Profile;
use super::{DateOrder, Error, Kind, Labels, Result, Table, Target, Task, dates};

/// The label, and any choices that override the rules.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column to predict.
    pub label: String,
    /// The task.
    pub task: Option<Task>,
    /// The positive class of a binary task.
    pub positive: Option<String>,
    /// The column that says how much each row counts.
    pub weight: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to read as categories.
    pub category: Vec<String>,
    /// Columns to read as numbers.
    pub number: Vec<String>,
    /// Columns to read as text.
    pub text: Vec<String>,
    /// Columns to read as dates.
    pub date: Vec<String>,
    /// Columns to read as lists.
    pub list: Vec<String>,
    /// How to read dates that start with a day or a month.
    pub date_order: Option<DateOrder>,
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
    fn kinds(&self, table: &Table, taken: &[usize]) -> Result<Vec<Option<Kind>>> {
        let mut kinds = vec![None; table.header.names.len()];
        let lists = [
            (&self.ignore, Kind::Dropped),
            (&self.category, Kind::Category),
            (&self.number, Kind::Number),
            (&self.text, Kind::Text),
            (&self.date, Kind::Date),
            (&self.list, Kind::List),
        ];
        for (names, kind) in lists {
            for name in names {
                let index = table.header.find(name)?;
                if taken.contains(&index)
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

/// A column other than the label and the weight.
#[derive(Clone, Debug)]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// How it is used.
    pub kind: Kind,
    /// What was seen in it, or why it is dropped.
    pub reason: String,
    /// For dates that need one, their order.
    pub date_order: Option<DateOrder>,
}

impl Feature {
    fn infer(
        table: &Table,
        name: &str,
        asked: Option<Kind>,
        labels: &Labels,
        options: &Options,
    ) -> Result<Self> {
        let column = || table.column(name);
        let (kind, mut reason) = match asked {
            None => Profile::of(column()?).kind(labels)?,
            Some(Kind::Dropped) => (Kind::Dropped, "as asked".into()),
            Some(kind) => (
                kind,
                format!("{}; as asked", Profile::of(column()?).summary()),
            ),
        };
        let date_order = match kind {
            Kind::Date => dates::order_of(column()?, options.date_order)?,
            _ => None,
        };
        if asked == Some(Kind::Number) {
            column()?.numbers()?;
        }
        if kind.has_bins()
            && let Some((cell, value)) = column()?.first_grouped()
        {
            reason += &format!("; {cell} is read as {value}");
        }
        reason += match date_order {
            Some(DateOrder::DayFirst) => "; day first",
            Some(DateOrder::MonthFirst) => "; month first",
            None if kind.has_values() && column()?.is_incomplete() => "; keyed, for more to come",
            None => "",
        };
        Ok(Self {
            name: name.into(),
            kind,
            reason,
            date_order,
        })
    }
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
        Self::with_labels(table, table, options)
    }

    /// The same, with the classes of `labels`.
    pub(super) fn with_labels(table: &Table, labels: &Table, options: &Options) -> Result<Self> {
        let mut taken = vec![table.header.find(&options.label)?];
        let (mut target, target_description) = Target::infer(labels, options)?;
        if let Some(name) = &options.weight {
            taken.push(table.header.find(name)?);
            if taken[0] == taken[1] {
                return Err(Error::TwoRoles(name.clone()));
            }
            target.weight = Some(table.header.names[taken[1]].clone());
            target.decimal = target.decimal.or(table.column(name)?.decimal());
            if target
                .weights(table)?
                .is_some_and(|weights| weights.iter().all(|&w| w == 0.0))
            {
                return Err(Error::ZeroWeights(name.clone()));
            }
        }
        let asked = options.kinds(table, &taken)?;
        let others = table
            .names()
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !taken.contains(index));
        let labels = target.encode(table)?;
        let infer = |&(index, name): &(usize, _)| {
            Feature::infer(table, name, asked[index], &labels, options)
        };
        let features = table.examine_each(&Vec::from_iter(others), infer)?;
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
        let purpose = "how much each row counts".to_owned();
        let weight = self
            .target
            .weight()
            .map(|name| (name, "weight".to_owned(), &purpose));
        let lines: Vec<_> = std::iter::once(label)
            .chain(weight)
            .chain(features)
            .collect();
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
