//! Bringing training its rows, a window at a time.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use super::Result;
use super::dataset::Dataset;
use super::model::Design;
use crate::data::Windows;

pub(super) struct Supply {
    pub windows: Windows,
    /// The rows, if there is only one window.
    pub whole: Option<Dataset>,
    /// How many threads read ahead, each one window.
    pub loaders: usize,
}

impl Supply {
    /// Calls `each` with the windows of `order` in turn, and with a count of the loaders that are still
    /// at work. Returns how long it waited for the windows.
    pub fn each(
        &self,
        design: &Design,
        order: &[usize],
        mut each: impl FnMut(usize, &Dataset, &dyn Fn() -> usize) -> Result<()>,
    ) -> Result<Duration> {
        if let Some(whole) = &self.whole {
            order
                .iter()
                .try_for_each(|&window| each(window, whole, &|| 0))?;
            return Ok(Duration::ZERO);
        }
        let load = |window| {
            Dataset::encode(
                design,
                self.windows.tables(window),
                self.windows.lines(window),
            )
        };
        thread::scope(|scope| {
            let mut starts = order
                .iter()
                .map(|&window| scope.spawn(move || load(window)));
            let mut loading: VecDeque<_> = starts.by_ref().take(self.loaders).collect();
            let mut waited = Duration::ZERO;
            for &window in order {
                let since = Instant::now();
                let dataset = match loading.pop_front() {
                    Some(loader) => {
                        let dataset = loader.join().unwrap_or_else(|panic| resume_unwind(panic))?;
                        loading.extend(starts.next());
                        dataset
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
                each(window, &dataset, &busy)?;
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
