//! Finds the earlier tasks that each task must wait for.
//!
//! Every worker passes every task in order, and waits there. So a task that was once waited for is
//! finished at all later tasks, and is never listed again. A GPU's streams each see only some tasks, so
//! there each direct conflict is listed.

use std::collections::{BTreeMap, BTreeSet};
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

/// Who has touched a stretch of addresses since it was last written, and who wrote it.
#[derive(Clone, Default)]
struct Touches {
    writer: Option<usize>,
    readers: Vec<usize>,
}

/// Each stretch by its start. It lasts until the next.
#[derive(Default)]
struct History(BTreeMap<usize, Touches>);

impl History {
    fn stretches(&mut self, range: &Range<usize>) -> impl Iterator<Item = (&usize, &mut Touches)> {
        for address in [range.start, range.end] {
            if !self.0.contains_key(&address) {
                let around = self
                    .0
                    .range(..address)
                    .next_back()
                    .map(|(_, touches)| touches.clone());
                self.0.insert(address, around.unwrap_or_default());
            }
        }
        self.0.range_mut(range.clone())
    }

    /// Records a task, and returns those that it directly follows. They follow all others that it must.
    fn add(&mut self, index: usize, task: &Footprint) -> BTreeSet<usize> {
        let mut earlier = BTreeSet::new();
        for range in &task.reads {
            for (_, touches) in self.stretches(range) {
                earlier.extend(touches.writer);
                touches.readers.push(index);
            }
        }
        for range in task.writes.iter().filter(|range| !range.is_empty()) {
            let starts = Vec::from_iter(self.stretches(range).map(|(start, _)| *start));
            for touches in starts.iter().filter_map(|start| self.0.remove(start)) {
                earlier.extend(touches.readers.into_iter().chain(touches.writer));
            }
            self.0.entry(range.start).or_default().writer = Some(index);
        }
        earlier.remove(&index);
        earlier
    }
}

/// For each task, the earlier ones to wait for, each with the reason.
pub(super) fn dependencies(tasks: &[Footprint], place: Place) -> Vec<Vec<(usize, &'static str)>> {
    let (mut history, mut checks) = (History::default(), Vec::new());
    let mut is_finished = vec![false; tasks.len()];
    let waits = tasks.iter().enumerate().map(|(index, task)| {
        let mut earlier = history.add(index, task);
        if task.changes_state || task.exchanges {
            checks.retain(|check: &usize| !is_finished[*check]);
            earlier.extend(&checks);
        }
        checks.extend(task.can_refuse.then_some(index));
        earlier.retain(|other| !std::mem::replace(&mut is_finished[*other], place == Place::Cpu));
        Vec::from_iter(
            earlier
                .into_iter()
                .filter_map(|other| Some((other, task.hazard(&tasks[other])?))),
        )
    });
    waits.collect()
}
