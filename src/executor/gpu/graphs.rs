//! Keeps a CUDA graph for each set of sizes that cuBLAS is given.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::launch_of;
use crate::Result;
use crate::compile::Program;
use crate::device::cuda::{Queue, Recording};
use crate::kernels::Frame;
use crate::kernels::cuda::Launch;

const KEPT: usize = 16;

pub(super) struct Graphs {
    symbols: BTreeSet<usize>,
    /// Those symbols' sizes, with the latest last. Sizes that were seen just once have no graph.
    seen: Vec<(Vec<usize>, Option<Recording>)>,
}

impl Graphs {
    pub(super) fn new(program: &Program, tasks: Range<usize>) -> Self {
        let mut symbols = BTreeSet::new();
        for task in tasks {
            if let Launch::Product(product) = launch_of(program, task) {
                symbols.extend(product.symbols());
            }
        }
        Self {
            symbols,
            seen: Vec::new(),
        }
    }

    /// Queues what `enqueue` does. New sizes are not captured: they may never come again, and cuBLAS
    /// loads its kernels for them first.
    ///
    /// # Safety
    ///
    /// `enqueue` always uses the same memory, which keeps the rule of [`Queue`].
    pub(super) unsafe fn run(
        &mut self,
        frame: &Frame,
        main: &Queue,
        enqueue: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let sizes = || {
            self.symbols
                .iter()
                .map(|symbol| frame.sizes[*symbol].load(Relaxed))
        };
        let Some(position) = self
            .seen
            .iter()
            .position(|(known, _)| sizes().eq(known.iter().copied()))
        else {
            self.seen.drain(..self.seen.len().saturating_sub(KEPT - 1));
            self.seen.push((sizes().collect(), None));
            return enqueue();
        };
        self.seen[position..].rotate_left(1);
        let recording = match &mut self.seen.last_mut().expect("it was found").1 {
            Some(recording) => recording,
            none => none.insert(main.record(enqueue)?),
        };
        // SAFETY: the caller's promise.
        unsafe { main.replay(recording) }
    }
}
