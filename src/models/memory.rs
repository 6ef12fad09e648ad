//! The memory that a run will use.

use std::fmt;

use super::learner::builder;
use super::metrics::Tally;
use super::{Error, Result, Training};
use crate::{Graph, MemoryPlan, Settings, machine_memory};

/// A table's text, its cells' positions and a block, while a loader encodes them.
const LOADER_BYTES: usize = 2 << 20;

/// The most bytes that training takes, by what they are for. It prints as one line.
#[derive(Debug)]
pub struct Memory {
    /// The sample as text, and the threads that examine it, while the encoder is fitted.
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
    pub fn parts(&self) -> [(&'static str, usize); 7] {
        [
            ("program", Settings::ALLOWANCE),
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
    /// The memory that [`Training::run`] will use. This allocates none of it, and it is an error if
    /// that is more than the recipe allows or the machine has.
    pub fn memory(&self) -> Result<Memory> {
        let mut memory = self.memory_without_budget()?;
        if self.recipe.memory.is_some() {
            memory.step = match builder(self, &Graph::new())
                .settings(self.budgeted_settings()?)
                .plan()
            {
                Err(crate::Error::OverBudget { least, .. }) => {
                    return Err(Error::OverBudget {
                        memory: memory.into(),
                        least,
                    });
                }
                plan => plan?,
            };
        }
        match machine_memory() {
            Some(available) if memory.total() as u64 > available => Err(Error::OverMachine {
                memory: memory.into(),
                available,
            }),
            _ => Ok(memory),
        }
    }

    /// The runtime's settings, with what it must leave of the budget.
    pub(super) fn budgeted_settings(&self) -> Result<Settings> {
        let mut settings = self.settings();
        if self.recipe.memory.is_some() {
            let memory = self.memory_without_budget()?;
            settings.memory = self.recipe.memory;
            settings.reserved = memory.total() - memory.step.total() - Settings::ALLOWANCE;
        }
        Ok(settings)
    }

    fn memory_without_budget(&self) -> Result<Memory> {
        let step = builder(self, &Graph::new())
            .settings(self.settings())
            .plan()?;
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
            // A loader copies its window to shuffle it.
            rows: window + supply.loaders * (2 * window + LOADER_BYTES) + supply.windows.bytes(),
            encoder: 2 * self.design.encoder.bytes(),
            measuring: step.activations
                + step.inputs
                + measured * Tally::BYTES_PER_ROW
                + step.weights.saturating_mul(copies),
            step,
        })
    }
}
