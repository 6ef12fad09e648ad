//! The memory that a compiled step needs.

use std::fmt;

/// Bytes by kind, at the largest sizes that the graph allows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// Parameters and state.
    pub weights: usize,
    /// What the optimizers keep for each parameter.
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
    /// What the arena holds.
    pub tensors: Vec<super::budget::PlannedTensor>,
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
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mebibytes = |bytes: usize| bytes as f64 / f64::from(1 << 20);
        for (kind, bytes) in self.kinds() {
            writeln!(f, "{kind:<16}{:>10.1} MiB", mebibytes(bytes))?;
        }
        write!(f, "{:<16}{:>10.1} MiB", "total", mebibytes(self.total()))
    }
}
