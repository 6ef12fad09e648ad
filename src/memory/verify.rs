//! Checks a plan by replaying it. It shares no code with the planners.

use std::collections::BTreeMap;

use super::Block;
use crate::Result;
use crate::error::ensure;

pub(super) fn verify(blocks: &[Block], offsets: &[usize]) -> Result<()> {
    ensure!(offsets.len() == blocks.len(), "the planner left blocks out");
    let mut events = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if block.is_empty() {
            continue;
        }
        events.extend([
            (block.alive.start, true, index),
            (block.alive.end, false, index),
        ]);
    }
    events.sort_unstable();
    let mut ends_by_start = BTreeMap::new();
    for (order, is_birth, index) in events {
        let (start, bytes) = (offsets[index], blocks[index].bytes);
        if !is_birth {
            ends_by_start.remove(&start);
            continue;
        }
        ensure!(
            start.checked_add(bytes).is_some(),
            "the planner chose the bad offset {start}"
        );
        let below = ends_by_start.range(..start + bytes).next_back();
        ensure!(
            below.is_none_or(|(_, end)| *end <= start),
            "the planner overlapped two blocks at offset {start} and order {order}"
        );
        ends_by_start.insert(start, start + bytes);
    }
    Ok(())
}
