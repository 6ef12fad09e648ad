//! Sharing a table's columns among threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use super::{Result, Table};

/// Fewer cells than this do not repay starting a thread.
const CELLS_FOR_A_THREAD: usize = 1 << 15;

impl Table {
    /// What `examine` makes of each of `columns`, or else the first one's error.
    pub(super) fn examine_each<C: Sync, R: Send + Sync>(
        &self,
        columns: &[C],
        examine: impl Fn(&C) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let results = Vec::from_iter(columns.iter().map(|_| OnceLock::new()));
        let next = AtomicUsize::new(0);
        let work = || {
            while let at = next.fetch_add(1, Relaxed)
                && at < columns.len()
            {
                if results[at].get_or_init(|| examine(&columns[at])).is_err() {
                    // All earlier columns are taken, so the first error is still found.
                    next.store(columns.len(), Relaxed);
                }
            }
        };
        let useful = (self.rows() * columns.len() / CELLS_FOR_A_THREAD).min(columns.len());
        thread::scope(|scope| {
            for _ in 1..self.threads.min(useful) {
                scope.spawn(work);
            }
            work();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}
