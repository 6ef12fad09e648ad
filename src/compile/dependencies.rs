//! Finds the earlier tasks that each task must wait for.
//!
//! Every worker passes every task in order, and waits there. So a task that was once waited for is
//! finished at all later tasks, and is never listed again.

use std::ops::Range;

/// What a task does to memory, as ranges of one address space.
#[derive(Default)]
pub(super) struct Footprint {
    pub reads: Vec<Range<usize>>,
    pub writes: Vec<Range<usize>>,
    pub can_refuse: bool,
    pub changes_state: bool,
}

fn overlap(some: &[Range<usize>], others: &[Range<usize>]) -> bool {
    some.iter()
        .any(|a| others.iter().any(|b| a.start < b.end && b.start < a.end))
}

impl Footprint {
    fn must_follow(&self, earlier: &Self) -> bool {
        (self.changes_state && earlier.can_refuse)
            || overlap(&self.reads, &earlier.writes)
            || overlap(&self.writes, &earlier.reads)
            || overlap(&self.writes, &earlier.writes)
    }
}

pub(super) fn dependencies(tasks: &[Footprint]) -> Vec<Vec<usize>> {
    let mut unfinished: Vec<usize> = Vec::new();
    let waits = tasks.iter().enumerate().map(|(index, task)| {
        let conflicts = unfinished.extract_if(.., |earlier| task.must_follow(&tasks[*earlier]));
        let waits = conflicts.collect();
        unfinished.push(index);
        waits
    });
    waits.collect()
}
