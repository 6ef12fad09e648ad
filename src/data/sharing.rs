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
        thread::scope(|scope| {
            for _ in 0..self.helpers(columns.len()) {
                scope.spawn(work);
            }
            work();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }

    /// The memory that threads besides the caller's take to examine the columns.
    #[cfg(feature = "models")]
    pub(crate) fn helper_bytes(&self) -> usize {
        /// A meaning, a count and a number, if every row has a value of its own.
        const BYTES_PER_ROW: usize = 32;
        self.helpers(self.header.names.len()) * self.rows() * BYTES_PER_ROW
    }

    fn helpers(&self, columns: usize) -> usize {
        let useful = (self.rows() * columns / CELLS_FOR_A_THREAD).min(columns);
        self.threads.min(useful).saturating_sub(1)
    }
}
