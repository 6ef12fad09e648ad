//! All that depends on the task: how scores become a loss, and how they become predictions.

use crate::data::{Labels, Target, Task};
use crate::{DType, Feed, Variable, feed, nn};

/// What a model says of one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prediction<'a> {
    /// A class, as a position in [`Target::classes`].
    Class {
        /// The likeliest class.
        best: usize,
        /// The natural logarithm of each class's probability.
        log_probabilities: &'a [f32],
    },
    /// A number.
    Value(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub task: Task,
    classes: usize,
    /// A numeric label is learned as `(label - mean) / deviation`.
    pub mean: f64,
    pub deviation: f64,
}

/// One batch's labels, as the loss takes them.
#[derive(Default)]
pub(super) struct BatchLabels {
    classes: Vec<i64>,
    values: Vec<f32>,
}

impl Head {
    pub fn new(target: &Target, [mean, deviation]: [f64; 2]) -> Self {
        Self {
            task: target.task(),
            classes: target.classes().len(),
            mean,
            deviation,
        }
    }

    pub fn fit(target: &Target, labels: &Labels) -> Self {
        let Labels::Values(values) = labels else {
            return Self::new(target, [0.0, 1.0]);
        };
        let (mean, deviation) = mean_and_deviation(values);
        Self::new(
            target,
            [mean, if deviation > 0.0 { deviation } else { 1.0 }],
        )
    }

    /// How many scores the network gives for a row.
    pub fn scores(&self) -> usize {
        match self.task {
            Task::Multiclass => self.classes,
            Task::Binary | Task::Regression => 1,
        }
    }

    /// The scores of the best constant guess.
    pub fn prior(&self, labels: &Labels) -> Vec<f32> {
        let Labels::Classes(classes) = labels else {
            return vec![0.0];
        };
        let counts = class_counts(classes).into_iter();
        let logs: Vec<_> = counts.map(|count| libm::logf(count as f32)).collect();
        match self.task {
            Task::Binary => vec![logs[1] - logs[0]],
            _ => logs,
        }
    }

    /// The summed loss of `scores`, which are shaped `[rows, scores]`.
    pub fn loss<'g>(&self, scores: Variable<'g>) -> Variable<'g> {
        let (g, rows) = (scores.graph(), scores.shape()[0]);
        let losses = match self.task {
            Task::Binary => nn::logistic_loss(scores, g.input("label", DType::F32, (rows, 1))),
            Task::Multiclass => nn::softmax_loss(scores, g.input("label", DType::I64, [rows])),
            // Half the square is the log loss of a normal guess, so one recipe serves every task.
            Task::Regression => {
                nn::squared_loss(scores, g.input("label", DType::F32, (rows, 1))) * 0.5
            }
        };
        losses.sum()
    }

    /// Feeds the labels of `rows`, all of which training has seen, to [`Head::loss`].
    pub fn feed<'a>(&self, labels: &Labels, rows: &[usize], into: &'a mut BatchLabels) -> Feed<'a> {
        into.classes.clear();
        into.values.clear();
        for &row in rows {
            match labels {
                Labels::Classes(classes) if self.task == Task::Binary => {
                    into.values.push(f32::from(classes[row] == Some(1)));
                }
                Labels::Classes(classes) => into.classes.push(classes[row].map_or(-1, i64::from)),
                Labels::Values(values) => {
                    into.values
                        .push(((values[row] - self.mean) / self.deviation) as f32);
                }
            }
        }
        match self.task {
            Task::Multiclass => feed("label", &into.classes),
            Task::Binary | Task::Regression => feed("label", &into.values),
        }
    }

    /// What [`Head::read`] takes: log probabilities, or a standardised number.
    pub fn output<'g>(&self, scores: Variable<'g>) -> Variable<'g> {
        match self.task {
            Task::Binary => -Variable::concat(&[scores, -scores], 1).softplus(),
            Task::Multiclass => nn::log_softmax(scores),
            Task::Regression => scores,
        }
    }

    pub fn read<'a>(&self, output: &'a [f32]) -> impl Iterator<Item = Prediction<'a>> {
        output
            .chunks(self.classes.max(1))
            .map(|row| match self.task {
                Task::Regression => {
                    Prediction::Value(self.mean + self.deviation * f64::from(row[0]))
                }
                Task::Binary | Task::Multiclass => Prediction::Class {
                    best: (0..row.len())
                        .fold(0, |best, i| if row[i] > row[best] { i } else { best }),
                    log_probabilities: row,
                },
            })
    }
}

pub(super) fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / count).sqrt())
}

/// How many rows have each class, up to the last class that occurs.
pub(super) fn class_counts(classes: &[Option<u32>]) -> Vec<usize> {
    let known = || classes.iter().flatten().map(|&class| class as usize);
    let mut counts = vec![0; known().max().map_or(0, |last| last + 1)];
    known().for_each(|class| counts[class] += 1);
    counts
}
