//! The size that no plan can go below.

use super::Block;

/// The most bytes that are alive at once, or `usize::MAX` if that is less. It costs one sort.
pub fn lower_bound(blocks: &[Block]) -> usize {
    let needed = blocks.iter().filter(|block| !block.is_empty());
    let changes = needed.flat_map(|Block { bytes, alive }| {
        [
            (alive.start, *bytes as i128),
            (alive.end, -(*bytes as i128)),
        ]
    });
    // At one order, deaths sort before births.
    let mut changes: Vec<_> = changes.collect();
    changes.sort_unstable();
    let loads = changes.into_iter().scan(0, |load, (_, change)| {
        *load += change;
        Some(*load)
    });
    loads.max().unwrap_or(0).try_into().unwrap_or(usize::MAX)
}
