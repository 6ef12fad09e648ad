//! Running a model on rows.

use std::borrow::Borrow;

use super::batch::Batch;
use super::dataset::Dataset;
use super::head::Head;
use super::metrics::Tally;
use super::model::Design;
use super::{Evaluation, Prediction, Result};
use crate::data::{self, Examples, Gap, Table, Target, Writer};
use crate::{Graph, Predictor, Variable};

/// A compiled model, with buffers for one thread's use.
pub struct Scorer {
    target: Target,
    writer: Writer,
    compiled: Compiled,
}

struct Compiled {
    predictor: Predictor,
    batch: Batch,
    head: Head,
    /// For each keyed column, the keys so far that had no row.
    unseen_keys: Vec<usize>,
}

impl Scorer {
    pub(super) fn new(
        design: &Design,
        batch: Batch,
        compile: impl FnOnce(Vec<Variable>) -> crate::Result<Predictor>,
    ) -> Result<Self> {
        let g = Graph::new();
        let network = design.network(&g, &batch);
        let outputs = [design.head.output(network.scores)]
            .into_iter()
            .chain(network.slots);
        Ok(Self {
            target: design.target.clone(),
            writer: Writer::new(&design.encoder, 1),
            compiled: Compiled {
                predictor: compile(outputs.collect())?,
                batch,
                head: design.head,
                unseen_keys: vec![0; design.encoder.layout().keys],
            },
        })
    }

    /// Predicts for one row, whose cells are in the order of the encoder's
    /// [`columns`](data::Encoder::columns). An empty cell is a missing value.
    pub fn score(&mut self, cells: &[&str]) -> Result<Prediction<'_>> {
        self.writer.clear();
        self.writer.push_row(cells)?;
        let head = self.compiled.head;
        let (_, output) = self.compiled.step(self.writer.examples(), &mut &[0][..])?;
        Ok(head.read(output))
    }

    /// Calls `each` with the prediction for every row of `table`, in order.
    pub fn predict(
        &mut self,
        table: &Table,
        mut each: impl FnMut(usize, Prediction),
    ) -> Result<()> {
        self.writer.clear();
        self.writer.push_table(table)?;
        let rows = Vec::from_iter(0..table.rows());
        self.compiled.run(self.writer.examples(), &rows, &mut each)
    }

    /// Compares the predictions with the labels, over the rows of all `tables` at once.
    pub fn evaluate(
        &mut self,
        tables: impl IntoIterator<Item = data::Result<impl Borrow<Table>>>,
    ) -> Result<Evaluation> {
        let (head, target) = (self.compiled.head, &self.target.clone());
        Tally::over(head, target, tables, |table, each| {
            self.predict(table, each)
        })
    }

    /// The columns that have had missing or unseen values, in all that this scorer has been given.
    pub fn gaps(&self) -> Vec<Gap> {
        self.writer.gaps(&self.compiled.unseen_keys)
    }

    pub(super) fn tally(
        &mut self,
        dataset: &Dataset,
        rows: &[usize],
        tally: &mut Tally,
    ) -> Result<()> {
        self.compiled
            .run(&dataset.examples, rows, &mut |row, prediction| {
                tally.add(prediction, &dataset.answers, row);
            })
    }
}

impl Compiled {
    fn run(
        &mut self,
        examples: &Examples,
        mut rows: &[usize],
        each: &mut dyn FnMut(usize, Prediction),
    ) -> Result<()> {
        let head = self.head;
        while !rows.is_empty() {
            let (taken, output) = self.step(examples, &mut rows)?;
            for (&row, output) in taken.iter().zip(output.chunks(output.len() / taken.len())) {
                each(row, head.read(output));
            }
        }
        Ok(())
    }

    /// Runs one batch from the front of `rows`. Returns those rows, and the network's output.
    fn step<'r>(
        &mut self,
        examples: &Examples,
        rows: &mut &'r [usize],
    ) -> Result<(&'r [usize], &[f32])> {
        let taken = self.batch.fill(examples, rows);
        let outputs = self.predictor.run(&self.batch.feeds(examples))?;
        if let columns @ 1.. = self.unseen_keys.len() {
            for slots in outputs.values::<i64>(1)?.chunks(columns) {
                for (unseen, &slot) in self.unseen_keys.iter_mut().zip(slots) {
                    *unseen += usize::from(slot < 0);
                }
            }
        }
        Ok((taken, outputs.values(0)?))
    }
}
