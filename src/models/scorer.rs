//! Running a model on rows.

use super::batch::Batch;
use super::head::Head;
use super::metrics::Tally;
use super::{Dataset, Metrics, Prediction, Result};
use crate::Predictor;
use crate::data::Examples;

/// A compiled model. It takes examples that its own model has encoded, and no others.
pub struct Scorer {
    predictor: Predictor,
    batch: Batch,
    head: Head,
}

impl Scorer {
    pub(super) fn new(predictor: Predictor, batch: Batch, head: Head) -> Self {
        Self {
            predictor,
            batch,
            head,
        }
    }

    /// Calls `each` with the prediction for every row, in order.
    pub fn predict(&mut self, examples: &Examples, mut each: impl FnMut(Prediction)) -> Result<()> {
        let rows: Vec<_> = (0..examples.rows).collect();
        self.run(examples, &rows, |_, prediction| each(prediction))
    }

    /// Predicts for one row, whose cells are in the order of the encoder's columns.
    pub fn score(&mut self, _cells: &[&str]) -> Result<Prediction<'_>> {
        todo!()
    }

    /// Compares the predictions with the labels, over all rows at once.
    pub fn evaluate(&mut self, dataset: &Dataset) -> Result<Metrics> {
        let mut tally = Tally::new(&dataset.labels, self.head.task);
        self.tally(dataset, &dataset.all_rows(), &mut tally)?;
        Ok(tally.finish())
    }

    pub(super) fn tally(
        &mut self,
        dataset: &Dataset,
        rows: &[usize],
        tally: &mut Tally,
    ) -> Result<()> {
        self.run(&dataset.examples, rows, |row, prediction| {
            tally.add(row, prediction)
        })
    }

    fn run(
        &mut self,
        examples: &Examples,
        mut rows: &[usize],
        mut each: impl FnMut(usize, Prediction),
    ) -> Result<()> {
        while !rows.is_empty() {
            let taken = self.batch.fill(examples, &mut rows);
            let outputs = self.predictor.run(&self.batch.feeds())?;
            for (&row, prediction) in taken.iter().zip(self.head.read(outputs.values(0)?)) {
                each(row, prediction);
            }
        }
        Ok(())
    }
}
