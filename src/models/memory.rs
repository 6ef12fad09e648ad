//! The memory that a run will use.

use std::fmt;

use super::learner::builder;
use super::metrics::Tally;
use super::{Result, Training};
use crate::{Graph, MemoryPlan};

/// A table's text, its cells' positions and a block, while a loader encodes them.
const LOADER_BYTES: usize = 2 << 20;

/// The most bytes that training holds, by what they are for. It prints as one line.
pub struct Memory {
    /// The sample as text, while the encoder is fitted.
    pub sample: usize,
    /// The windows in flight, and their order.
    pub rows: usize,
    /// Vocabularies and bins, and their copy for the model's file.
    pub encoder: usize,
    /// Scoring held-out rows, and copies of the weights to start from or to go back to.
    pub measuring: usize,
    /// The runtime's plan for a step.
    pub step: MemoryPlan,
}

impl Memory {
    /// Each part's name and bytes.
    pub fn parts(&self) -> [(&'static str, usize); 6] {
        [
            ("sample", self.sample),
            ("rows", self.rows),
            ("encoder", self.encoder),
            ("weights", self.step.weights),
            ("training", self.step.total() - self.step.weights),
            ("measuring", self.measuring),
        ]
    }

    /// The sum of the parts.
    pub fn total(&self) -> usize {
        self.parts()
            .iter()
            .fold(0, |total, part| total.saturating_add(part.1))
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = |bytes| bytes as f64 / f64::from(1 << 20);
        let parts = self
            .parts()
            .map(|(name, bytes)| format!("{name} {:.1}", mebibytes(bytes)));
        write!(
            f,
            "{:.1} MiB ({})",
            mebibytes(self.total()),
            parts.join(", ")
        )
    }
}

impl Training {
    /// The memory that [`Training::run`] will use. This allocates none of it.
    pub fn memory(&self) -> Result<Memory> {
        let step = builder(self, &Graph::new(), &[])?.plan()?;
        let (supply, (_, lines)) = (&self.supply, self.supply.lines());
        let window = lines * (self.row_bytes + size_of::<usize>());
        let measured = match &self.validation {
            Some(rows) => (0..rows.count()).map(|window| rows.lines(window)).sum(),
            None => lines,
        };
        // The old weights are copied again as they grow.
        let copies = usize::from(self.validation.is_some()) + 2 * usize::from(self.start.is_some());
        Ok(Memory {
            sample: self.sample_bytes,
            rows: window + supply.loaders * (window + LOADER_BYTES) + supply.windows.bytes(),
            encoder: 2 * self.design.encoder.bytes(),
            measuring: step.activations
                + step.inputs
                + measured * Tally::BYTES_PER_ROW
                + step.weights.saturating_mul(copies),
            step,
        })
    }
}
