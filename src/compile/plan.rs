//! The memory that a compiled step needs.

use std::cmp::Reverse;
use std::fmt::{self, Write};
use std::ops::Range;

use serde::Serialize;

use crate::error::MIB;

/// Bytes by kind, at the largest sizes that the graph allows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// Parameters and state.
    pub weights: usize,
    /// What the optimizers keep for each parameter, and any gradients that wait for an update.
    pub optimizer_state: usize,
    /// The arena, which holds every value that a step computes.
    pub activations: usize,
    /// The working memory of all the threads.
    pub scratch: usize,
    /// The largest batch, which the caller holds, and the graph's constants.
    pub inputs: usize,
    /// The most bytes alive in the arena at once. No layout of it is smaller.
    pub lower_bound: usize,
    /// The work that a budget adds, as an estimated fraction of the step without one.
    pub extra_work: f64,
    /// What the arena holds, in the order in which it is computed.
    #[serde(skip)]
    pub tensors: Vec<PlannedTensor>,
}

/// One value in the arena.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PlannedTensor {
    /// Its operator and type.
    pub label: String,
    /// The file and line that built it, or the value that it is the gradient of.
    pub location: String,
    /// Where it starts in the arena.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
    /// The kernels, by number, during which it holds those bytes.
    pub alive: Range<usize>,
    /// Whether it is a second copy, made to meet a budget.
    pub recomputed: bool,
}

pub(super) fn mebibytes(bytes: usize) -> f64 {
    bytes as f64 / MIB as f64
}

impl MemoryPlan {
    fn kinds(&self) -> [(&'static str, usize); 5] {
        [
            ("weights", self.weights),
            ("optimizer state", self.optimizer_state),
            ("activations", self.activations),
            ("scratch", self.scratch),
            ("inputs", self.inputs),
        ]
    }

    /// The sum of all kinds.
    pub fn total(&self) -> usize {
        self.kinds()
            .iter()
            .fold(0, |total, kind| total.saturating_add(kind.1))
    }

    pub(super) fn kernels(&self) -> usize {
        self.tensors
            .iter()
            .map(|tensor| tensor.alive.end)
            .max()
            .unwrap_or(0)
    }

    /// The tensors that are alive when the most bytes are, largest first.
    pub fn alive_at_peak(&self) -> Vec<&PlannedTensor> {
        let mut loads = vec![0; self.kernels()];
        for tensor in &self.tensors {
            let bytes = tensor.bytes.next_multiple_of(crate::device::ALIGNMENT);
            loads[tensor.alive.clone()]
                .iter_mut()
                .for_each(|load| *load += bytes);
        }
        let peak = (0..loads.len())
            .min_by_key(|kernel| Reverse(loads[*kernel]))
            .unwrap_or(0);
        let mut alive: Vec<_> = self
            .tensors
            .iter()
            .filter(|tensor| tensor.alive.contains(&peak))
            .collect();
        alive.sort_by_key(|tensor| Reverse(tensor.bytes));
        alive
    }

    /// The bytes by kind, and the largest tensors at the peak.
    pub fn report(&self) -> String {
        let mut report = format!(
            "{self}\n\nlargest at the peak of {:.1} MiB:",
            mebibytes(self.lower_bound)
        );
        for PlannedTensor {
            bytes,
            label,
            location,
            ..
        } in self.alive_at_peak().into_iter().take(8)
        {
            let _ = write!(
                report,
                "\n{:>10.1} MiB  {label}, from {location}",
                mebibytes(*bytes)
            );
        }
        report
    }
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (kind, bytes) in self.kinds() {
            writeln!(f, "{kind:<16}{:>10.1} MiB", mebibytes(bytes))?;
        }
        write!(f, "{:<16}{:>10.1} MiB", "total", mebibytes(self.total()))?;
        if self.extra_work > 0.0 {
            write!(
                f,
                ", for about {:.0}% more work",
                (100.0 * self.extra_work).max(1.0)
            )?;
        }
        Ok(())
    }
}
