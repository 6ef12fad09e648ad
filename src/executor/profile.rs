//! Where the time of some steps went.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

/// One tile, as one worker ran it.
pub(super) struct Timing {
    pub task: usize,
    pub start: Instant,
    pub length: Duration,
}

/// Every tile that ran, from [`Trainer::profile`](crate::Trainer::profile). It prints as a table of
/// the time in each operator, added over the threads.
#[derive(Default)]
pub struct Profile {
    /// Each task's operator.
    pub(super) names: Vec<String>,
    /// By worker.
    pub(super) timings: Vec<Vec<Timing>>,
}

impl Profile {
    /// JSON in the Trace Event format, which Perfetto and `chrome://tracing` open.
    pub fn to_trace(&self) -> String {
        let origin = self
            .timings
            .iter()
            .flatten()
            .map(|timing| timing.start)
            .min();
        let microseconds = |length: Duration| length.as_nanos() as f64 / 1e3;
        let timings = self
            .timings
            .iter()
            .enumerate()
            .flat_map(|(worker, timings)| timings.iter().map(move |timing| (worker, timing)));
        let events = timings.map(|(worker, Timing { task, start, length })| {
            serde_json::json!({
                "name": self.names[*task], "ph": "X", "pid": 1, "tid": worker + 1, "args": { "task": task },
                "ts": microseconds(*start - origin.unwrap_or(*start)), "dur": microseconds(*length),
            })
        });
        serde_json::json!({ "traceEvents": Vec::from_iter(events) }).to_string()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut operators = BTreeMap::<_, (Duration, usize)>::new();
        for timing in self.timings.iter().flatten() {
            let (length, tiles) = operators.entry(&self.names[timing.task]).or_default();
            (*length, *tiles) = (*length + timing.length, *tiles + 1);
        }
        let mut operators = Vec::from_iter(operators);
        operators.sort_by_key(|(_, (length, _))| std::cmp::Reverse(*length));
        let total: Duration = operators.iter().map(|(_, (length, _))| *length).sum();
        write!(
            f,
            "{:<16}{:>10}{:>7}{:>9}",
            "operator", "ms", "share", "tiles"
        )?;
        for (name, (length, tiles)) in operators {
            let (milliseconds, share) = (
                length.as_secs_f64() * 1e3,
                100.0 * length.div_duration_f64(total),
            );
            write!(f, "\n{name:<16}{milliseconds:>10.3}{share:>6.0}%{tiles:>9}")?;
        }
        Ok(())
    }
}
