//! Examples together with their labels.

use super::Result;
use crate::data::{Encoder, Examples, Labels, Table, Target};

/// A table's rows and labels, encoded for one model.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(super) examples: Examples,
    pub(super) labels: Labels,
}

impl Dataset {
    pub(super) fn encode(table: &Table, encoder: &Encoder, target: &Target) -> Result<Self> {
        Ok(Self {
            examples: encoder.encode(table)?,
            labels: target.encode(table)?,
        })
    }

    /// The rows without their labels.
    pub fn examples(&self) -> &Examples {
        &self.examples
    }

    /// How many rows have a class that training never saw.
    pub fn unseen_labels(&self) -> usize {
        match &self.labels {
            Labels::Classes(classes) => classes.iter().filter(|class| class.is_none()).count(),
            Labels::Values(_) => 0,
        }
    }

    pub(super) fn all_rows(&self) -> Vec<usize> {
        (0..self.examples.rows).collect()
    }

    pub(super) fn bytes(&self) -> usize {
        let labels = match &self.labels {
            Labels::Classes(classes) => size_of_val(&**classes),
            Labels::Values(values) => size_of_val(&**values),
        };
        self.examples.bytes() + labels
    }
}
