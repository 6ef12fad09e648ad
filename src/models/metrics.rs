//! How good predictions are.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::dataset::Answers;
use super::head::Head;
use super::{Prediction, Result};
use crate::data::{self, Table, Target, Task};

/// Measures over a whole set of rows. Those that do not apply are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

/// A model's measures, with what is needed to judge them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// Those of the model.
    pub metrics: Metrics,
    /// Those of the best constant guess for the same rows.
    pub baseline: Metrics,
    /// How many rows have a class that training never saw.
    pub unseen_labels: usize,
    /// Whether the rows had weights.
    pub is_weighted: bool,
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

/// A label may be on any scale.
fn shown((name, value): (&str, f64)) -> String {
    match name == "RMSE" && value > 0.0 && value < 0.01 {
        true => format!("{value:.3e}"),
        false => format!("{value:.4}"),
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows)?;
        self.named()
            .try_for_each(|measure| write!(f, ", {} {}", measure.0, shown(measure)))
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weighted = if self.is_weighted { "weighted " } else { "" };
        write!(f, "{} {weighted}rows", self.metrics.rows)?;
        for (measure, baseline) in self.metrics.named().zip(self.baseline.named()) {
            write!(
                f,
                ", {} {} (baseline {})",
                measure.0,
                shown(measure),
                shown(baseline)
            )?;
        }
        Ok(())
    }
}

/// Gathers predictions, a row at a time. Its fractional sums are weighted.
pub(super) struct Tally {
    head: Head,
    rows: usize,
    unseen_labels: usize,
    is_weighted: bool,
    weight: f64,
    hits: f64,
    loss: f64,
    classes: Vec<f64>,
    /// The sums of numeric labels and of their squares, from the training mean.
    moments: [f64; 2],
    /// For a binary task, the log odds and the weight of each negative and of each positive row.
    ranked: [Vec<(f32, f32)>; 2],
}

impl Tally {
    pub const BYTES_PER_ROW: usize = size_of::<(f32, f32)>();

    pub fn new(head: Head) -> Self {
        Self {
            head,
            rows: 0,
            unseen_labels: 0,
            is_weighted: false,
            weight: 0.0,
            hits: 0.0,
            loss: 0.0,
            classes: vec![0.0; head.classes],
            moments: [0.0; 2],
            ranked: Default::default(),
        }
    }

    /// Measures what `predict` says of each row of `tables`.
    pub fn over(
        head: Head,
        target: &Target,
        tables: impl IntoIterator<Item = data::Result<impl Borrow<Table>>>,
        mut predict: impl FnMut(&Table, &mut dyn FnMut(usize, Prediction)) -> Result<()>,
    ) -> Result<Evaluation> {
        let mut tally = Self::new(head);
        for table in tables {
            let table = table?;
            let answers = Answers::of(target, table.borrow())?;
            predict(table.borrow(), &mut |row, prediction| {
                tally.add(prediction, &answers, row)
            })?;
        }
        Ok(tally.finish())
    }

    pub fn add(&mut self, prediction: Prediction, answers: &Answers, row: usize) {
        let (label, weight) = (answers.labels[row], answers.weight(row));
        self.is_weighted |= !answers.weights.is_empty();
        self.rows += 1;
        self.weight += weight;
        match prediction {
            _ if label.is_nan() => self.unseen_labels += 1,
            Prediction::Value(guess) => {
                let offset = label - self.head.mean;
                self.loss += weight * (label - guess).powi(2);
                self.moments[0] += weight * offset;
                self.moments[1] += weight * offset * offset;
            }
            Prediction::Class {
                best,
                log_probabilities: logs,
            } => {
                let class = label as usize;
                self.hits += weight * f64::from(best == class);
                self.loss -= weight * f64::from(logs[class]);
                self.classes[class] += weight;
                if self.head.task == Task::Binary {
                    self.ranked[class].push((logs[1] - logs[0], weight as f32));
                }
            }
        }
    }

    pub fn finish(mut self) -> Evaluation {
        let per = |sum: f64, weight: f64| (weight > 0.0).then(|| sum / weight);
        let mut metrics = Metrics {
            rows: self.rows,
            ..Metrics::default()
        };
        let mut baseline = metrics;
        if self.head.task == Task::Regression {
            let [sum, squares] = self.moments;
            let spread = (squares - sum * (sum / self.weight)).max(0.0);
            metrics.rmse = per(self.loss, self.weight).map(f64::sqrt);
            baseline.rmse = per(spread, self.weight).map(f64::sqrt);
        } else {
            let known: f64 = self.classes.iter().sum();
            let present = self.classes.iter().filter(|&&weight| weight > 0.0);
            let entropy = present
                .map(|weight| weight * libm::log(known / weight))
                .sum();
            metrics.auc = auc(&mut self.ranked);
            metrics.accuracy = per(self.hits, self.weight);
            metrics.log_loss = per(self.loss, known);
            baseline.auc = metrics.auc.and(Some(0.5));
            baseline.accuracy = per(
                self.classes.iter().copied().fold(0.0, f64::max),
                self.weight,
            );
            baseline.log_loss = per(entropy, known);
        }
        Evaluation {
            metrics,
            baseline,
            unseen_labels: self.unseen_labels,
            is_weighted: self.is_weighted,
        }
    }
}

/// The share of pairs of a positive and a negative row that are in order. A tie counts half.
fn auc(ranked: &mut [Vec<(f32, f32)>; 2]) -> Option<f64> {
    let total = |rows: &[(f32, f32)]| rows.iter().map(|row| f64::from(row.1)).sum::<f64>();
    let [negatives, positives] = ranked.each_mut().map(|rows| {
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        &rows[..]
    });
    let (mut rest, mut below, mut ordered) = (negatives, 0.0, 0.0);
    for tied in positives.chunk_by(|a, b| a.0 == b.0) {
        let lower;
        (lower, rest) = rest.split_at(rest.iter().take_while(|row| row.0 < tied[0].0).count());
        below += total(lower);
        let equal = rest.iter().take_while(|row| row.0 == tied[0].0).count();
        ordered += total(tied) * (below + total(&rest[..equal]) / 2.0);
    }
    let pairs = total(negatives) * total(positives);
    (pairs > 0.0).then(|| ordered / pairs)
}
