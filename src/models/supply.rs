//! Bringing training its rows, a window at a time.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use super::Result;
use super::dataset::Dataset;
use super::model::Design;
use crate::Weights;
use crate::data::Windows;
use crate::device::Pages;

/// More than the new keys of two windows, once the commonest have been seen.
const KEYS_AHEAD: usize = 1 << 18;

pub(super) struct Supply {
    pub windows: Windows,
    /// The rows, if there is only one window.
    pub whole: Option<Dataset>,
    /// How many threads read ahead, each one window.
    pub loaders: usize,
}

impl Supply {
    /// Calls `each` for the windows of `order` in turn, and returns how long it waited for them.
    ///
    /// `pick` is given a window and its number of rows, and chooses rows. `each` is given a dataset,
    /// where the chosen rows lie in it, and a count of the loaders that are still at work. Loaders
    /// also fetch the memory that the keyed tables of `growing` will soon need.
    pub fn each(
        &self,
        design: &Design,
        order: &[usize],
        growing: Option<&Weights>,
        pick: impl Fn(usize, usize) -> Vec<usize> + Sync,
        mut each: impl FnMut(&Dataset, &[usize], &dyn Fn() -> usize) -> Result<()>,
    ) -> Result<Duration> {
        if let Some(whole) = &self.whole {
            for &window in order {
                each(whole, &pick(window, whole.examples.rows), &|| 0)?;
            }
            return Ok(Duration::ZERO);
        }
        let load = |window| -> Result<_> {
            let (tables, lines) = (self.windows.tables(window), self.windows.lines(window));
            let dataset = Dataset::encode(design, tables, lines)?;
            let rows = pick(window, dataset.examples.rows);
            // A loader has the time to put the rows in order, and so spares the trainer their cache misses.
            Ok(match self.loaders {
                0 => (dataset, rows),
                _ => (dataset.select(&rows), Vec::from_iter(0..rows.len())),
            })
        };
        thread::scope(|scope| {
            let mut starts = order.iter().map(|&window| {
                let free = growing.map(|weights| weights.free_pages(KEYS_AHEAD));
                scope.spawn(move || {
                    free.iter().flatten().for_each(Pages::fetch);
                    load(window)
                })
            });
            let mut loading: VecDeque<_> = starts.by_ref().take(self.loaders).collect();
            let mut waited = Duration::ZERO;
            for &window in order {
                let since = Instant::now();
                let (dataset, rows) = match loading.pop_front() {
                    Some(loader) => {
                        let loaded = loader.join().unwrap_or_else(|panic| resume_unwind(panic))?;
                        loading.extend(starts.next());
                        loaded
                    }
                    None => load(window)?,
                };
                waited += since.elapsed();
                let busy = || {
                    loading
                        .iter()
                        .filter(|loader| !loader.is_finished())
                        .count()
                };
                each(&dataset, &rows, &busy)?;
            }
            Ok(waited)
        })
    }

    /// The most rows that the input can have, and the most that one window can.
    pub fn lines(&self) -> (usize, usize) {
        let lines = (0..self.windows.count()).map(|window| self.windows.lines(window));
        lines.fold((0, 0), |(all, most), lines| (all + lines, most.max(lines)))
    }
}
