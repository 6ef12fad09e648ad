//! Examples together with their labels.

use super::Result;
use super::model::Design;
use crate::data::{self, Examples, Labels, Table, Target, Writer};

/// One window's rows, encoded for one model.
pub(super) struct Dataset {
    pub examples: Examples,
    pub answers: Answers,
}

/// What each row should have been, and how much it counts.
#[derive(Default)]
pub(super) struct Answers {
    /// A number or a class's position. It is NaN for a class that training never saw.
    pub labels: Vec<f64>,
    /// Empty if the rows count alike.
    pub weights: Vec<f64>,
}

impl Dataset {
    /// Encodes `tables`, which have up to `rows` rows.
    pub fn encode<T: std::borrow::Borrow<Table>>(
        design: &Design,
        tables: impl IntoIterator<Item = data::Result<T>>,
        rows: usize,
    ) -> Result<Self> {
        let (mut writer, mut answers) = (Writer::new(&design.encoder, rows), Answers::default());
        for table in tables {
            let table = table?;
            writer.push_table(table.borrow())?;
            answers.push(&design.target, table.borrow())?;
        }
        let examples = writer.finish();
        Ok(Self { examples, answers })
    }

    /// These rows, in this order.
    pub fn select(self, rows: &[usize]) -> Self {
        let Answers { labels, weights } = self.answers;
        let [labels, weights] = [labels, weights].map(|all| {
            rows.iter()
                .map_while(|&row| all.get(row).copied())
                .collect()
        });
        Self {
            examples: self.examples.select(rows),
            answers: Answers { labels, weights },
        }
    }

    pub fn bytes(&self) -> usize {
        self.examples.bytes()
            + size_of_val(&*self.answers.labels)
            + size_of_val(&*self.answers.weights)
    }
}

impl Answers {
    pub fn of(target: &Target, table: &Table) -> Result<Self> {
        let mut answers = Self::default();
        answers.push(target, table)?;
        Ok(answers)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// Each row's label and weight.
    pub fn rows(&self) -> impl Iterator<Item = (f64, f64)> {
        self.labels
            .iter()
            .enumerate()
            .map(|(row, &label)| (label, self.weight(row)))
    }

    pub fn push(&mut self, target: &Target, table: &Table) -> Result<()> {
        match target.encode(table)? {
            Labels::Values(values) => self.labels.extend(values),
            Labels::Classes(classes) => {
                self.labels.extend(
                    classes
                        .iter()
                        .map(|class| class.map_or(f64::NAN, f64::from)),
                );
            }
        }
        self.weights
            .extend(target.weights(table)?.unwrap_or_default());
        Ok(())
    }
}
