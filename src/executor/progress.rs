//! Which tiles of each task have been claimed, and how many are done.
//!
//! A task's tiles are cut into one share for each worker. A worker takes its own share first, which
//! keeps rows in the cache of the core that made them, and then helps with the others'.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, AtomicUsize, spin_until};

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicUsize);

pub(super) struct Progress {
    shares: usize,
    /// For each task: the tiles done, then the tiles claimed from each share.
    counters: Vec<Counter>,
}

impl Progress {
    pub(super) fn new(tasks: usize, shares: usize) -> Self {
        let counters = std::iter::repeat_with(Counter::default).take(tasks * (shares + 1));
        Self {
            shares,
            counters: counters.collect(),
        }
    }

    pub(super) fn reset(&mut self) {
        self.counters.fill_with(Counter::default);
    }

    fn of(&self, task: usize) -> &[Counter] {
        &self.counters[task * (self.shares + 1)..][..self.shares + 1]
    }

    /// Waits for a task of so many tiles, whose writes can then be read. Returns false if the step has
    /// `failed` instead: a task that failed never counts as done.
    pub(super) fn wait(&self, task: usize, tiles: usize, failed: &AtomicBool) -> bool {
        let mut is_done = false;
        spin_until(|| {
            is_done = self.of(task)[0].0.load(Acquire) == tiles;
            is_done || failed.load(Relaxed)
        });
        is_done
    }

    /// Calls `run` with each tile that this worker wins, until none is left or `run` fails.
    pub(super) fn work<E>(
        &self,
        task: usize,
        tiles: usize,
        worker: usize,
        mut run: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let (done, claimed) = self.of(task).split_first().expect("a task has counters");
        for share in (worker..self.shares).chain(0..worker) {
            let [start, end] =
                [share, share + 1].map(|share| (share * tiles).div_ceil(self.shares));
            let (claimed, mut finished) = (&claimed[share].0, 0);
            while start < end && start + claimed.load(Relaxed) < end {
                let tile = start + claimed.fetch_add(1, Relaxed);
                if tile < end {
                    run(tile)?;
                    finished += 1;
                }
            }
            if finished > 0 {
                done.0.fetch_add(finished, Release);
            }
        }
        Ok(())
    }
}
