//! Finds the earlier tasks that each task must wait for.
//!
//! Every worker passes every task in order, and waits there. So a task that was once waited for is
//! finished at all later tasks, and is never listed again. A GPU's streams each see only some tasks, so
//! there every conflict is listed.

use std::ops::Range;

use crate::Place;

/// What a task does to memory, as ranges of one address space.
#[derive(Default)]
pub(super) struct Footprint {
    pub reads: Vec<Range<usize>>,
    pub writes: Vec<Range<usize>>,
    pub can_refuse: bool,
    pub changes_state: bool,
    /// Ranks exchange in one order, and only what has passed its checks.
    pub exchanges: bool,
}

fn overlap(some: &[Range<usize>], others: &[Range<usize>]) -> bool {
    some.iter()
        .any(|a| others.iter().any(|b| a.start < b.end && b.start < a.end))
}

impl Footprint {
    /// Why this task must follow an earlier one, if it must.
    fn hazard(&self, earlier: &Self) -> Option<&'static str> {
        if overlap(&self.reads, &earlier.writes) {
            Some("read after write")
        } else if overlap(&self.writes, &earlier.reads) {
            Some("write after read")
        } else if overlap(&self.writes, &earlier.writes) {
            Some("write after write")
        } else {
            ((self.changes_state || self.exchanges) && earlier.can_refuse).then_some("checks first")
        }
    }
}

/// For each task, the earlier ones to wait for, each with the reason.
pub(super) fn dependencies(tasks: &[Footprint], place: Place) -> Vec<Vec<(usize, &'static str)>> {
    let mut unfinished: Vec<usize> = Vec::new();
    let waits = tasks.iter().enumerate().map(|(index, task)| {
        let mut waits = Vec::new();
        unfinished.retain(|earlier| {
            let hazard = task.hazard(&tasks[*earlier]);
            waits.extend(hazard.map(|hazard| (*earlier, hazard)));
            hazard.is_none() || place != Place::Cpu
        });
        unfinished.push(index);
        waits
    });
    waits.collect()
}
