//! How good predictions are.

use std::fmt;

use serde::Serialize;

use super::Prediction;
use crate::data::{Labels, Task};

/// Measures over a whole set of rows. Those that do not apply are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    /// How many rows were scored.
    pub rows: usize,
    /// The chance that a positive row ranks above a negative one. It needs rows of both classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// The share of rows whose likeliest class is right. A class that training never saw is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// The mean of `-ln(probability of the right class)`, over rows of classes that training saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
    /// The root of the mean squared error, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
}

impl Metrics {
    /// The name and value of the measure that training lowers.
    pub fn loss(&self) -> Option<(&'static str, f64)> {
        self.named().last()
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let names = ["AUC", "accuracy", "log loss", "RMSE"];
        let values = [self.auc, self.accuracy, self.log_loss, self.rmse];
        let pairs = names.into_iter().zip(values);
        pairs.filter_map(|(name, value)| Some((name, value?)))
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows)?;
        self.named().try_for_each(|(name, value)| {
            // A label may be on any scale.
            match value > 0.0 && value < 0.01 && name == "RMSE" {
                true => write!(f, ", {name} {value:.3e}"),
                false => write!(f, ", {name} {value:.4}"),
            }
        })
    }
}

/// Gathers predictions, a row at a time.
pub(super) struct Tally<'a> {
    labels: &'a Labels,
    task: Task,
    rows: usize,
    hits: usize,
    /// The rows that have a loss, and its sum.
    known: usize,
    loss: f64,
    /// For a binary task, each row's log odds and whether it is positive.
    ranked: Vec<(f32, bool)>,
}

impl<'a> Tally<'a> {
    pub fn new(labels: &'a Labels, task: Task) -> Self {
        Self {
            labels,
            task,
            rows: 0,
            hits: 0,
            known: 0,
            loss: 0.0,
            ranked: Vec::new(),
        }
    }

    pub fn add(&mut self, row: usize, prediction: Prediction) {
        self.rows += 1;
        self.loss += match (self.labels, prediction) {
            (Labels::Values(values), Prediction::Value(guess)) => (values[row] - guess).powi(2),
            (
                Labels::Classes(classes),
                Prediction::Class {
                    best,
                    log_probabilities: logs,
                },
            ) => {
                let Some(class) = classes[row].map(|class| class as usize) else {
                    return;
                };
                self.hits += usize::from(best == class);
                if self.task == Task::Binary {
                    self.ranked.push((logs[1] - logs[0], class == 1));
                }
                -f64::from(logs[class])
            }
            _ => return,
        };
        self.known += 1;
    }

    pub fn finish(mut self) -> Metrics {
        let loss = (self.known > 0).then(|| self.loss / self.known as f64);
        let has_classes = self.task != Task::Regression;
        Metrics {
            rows: self.rows,
            auc: auc(&mut self.ranked),
            accuracy: has_classes.then(|| self.hits as f64 / self.rows as f64),
            log_loss: loss.filter(|_| has_classes),
            rmse: loss.filter(|_| !has_classes).map(f64::sqrt),
        }
    }
}

/// The share of pairs of a positive and a negative row that are in order. A tie counts half.
fn auc(ranked: &mut [(f32, bool)]) -> Option<f64> {
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut positives, mut negatives, mut ordered) = (0.0, 0.0, 0.0);
    for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
        let positive = tied.iter().filter(|row| row.1).count() as f64;
        let negative = tied.len() as f64 - positive;
        ordered += positive * (negatives + negative / 2.0);
        positives += positive;
        negatives += negative;
    }
    (positives * negatives > 0.0).then(|| ordered / (positives * negatives))
}
