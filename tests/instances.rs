//! Seeded packing problems, for the planners' tests and their benchmark.

use scull::memory::Block;

/// Knuth's MMIX generator, fixed here so that no upgrade of a library changes the instances.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005);
        self.0 = self.0.wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// From 64 bytes to 4 MiB, with every doubling equally likely.
    fn size(&mut self) -> usize {
        let least = 1 << self.below(16);
        64 * (least + self.below(least))
    }

    pub fn shuffle(&mut self, blocks: &mut [Block]) {
        for index in 1..blocks.len() {
            blocks.swap(index, self.below(index + 1));
        }
    }
}

pub fn block(bytes: usize, alive: std::ops::Range<usize>) -> Block {
    Block { bytes, alive }
}

/// Never more than four bytes are alive, but no plan is smaller than five.
pub fn knot() -> Vec<Block> {
    let ones = [0..3, 1..4, 2..3, 2..5].map(|alive| block(1, alive));
    let larger = [(3, 0), (2, 1), (2, 3), (3, 4)].map(|(bytes, at)| block(bytes, at..at + 1));
    [ones, larger].concat()
}

fn end(blocks: &[Block]) -> usize {
    blocks.iter().map(|b| b.alive.end).max().unwrap_or(0)
}

/// The same blocks, with time running backwards.
pub fn mirrored(blocks: &[Block]) -> Vec<Block> {
    let end = end(blocks);
    let mirror = |b: &Block| block(b.bytes, end - b.alive.end..end - b.alive.start);
    blocks.iter().map(mirror).collect()
}

/// Blocks of up to 256 KiB that start anywhere. `life` draws how long each outlives its start.
pub fn scattered(count: usize, seed: u64, life: impl Fn(&mut Dice) -> usize) -> Vec<Block> {
    let mut dice = Dice(seed);
    let draw = |_| {
        let (start, bytes) = (dice.below(count), 64 * (1 + dice.below(4096)));
        block(bytes, start..start + 1 + life(&mut dice))
    };
    (0..count).map(draw).collect()
}

/// A training step: each layer saves an activation for its backward pass, both passes use
/// temporaries, and some weight gradients wait for the end.
pub fn training(count: usize, seed: u64) -> Vec<Block> {
    let mut dice = Dice(seed);
    let layers = count / 6;
    let mut blocks = Vec::new();
    for layer in 0..layers {
        let (forward, backward) = (2 * layer, 4 * layers - 2 * layer - 2);
        let (saved, waits) = (dice.size(), dice.below(3) == 0);
        let applied = if waits { 4 * layers + 8 } else { backward + 4 };
        blocks.extend([
            block(saved, forward..backward + 1 + dice.below(6)),
            block(dice.size(), forward..forward + 2 + dice.below(3)),
            block(dice.size(), forward + 1..forward + 3 + dice.below(8)),
            block(saved, backward..backward + 3 + dice.below(4)),
            block(dice.size(), backward + 1..backward + 2 + dice.below(3)),
            block(dice.size(), backward + 1..applied),
        ]);
    }
    blocks
}

/// About `count` blocks that fill `capacity` bytes at every moment, so that the best plan is known
/// and has no gap. At each moment a few neighbours die, and their bytes are cut up anew.
pub fn tiling(count: usize, capacity: usize, seed: u64) -> Vec<Block> {
    let mut dice = Dice(seed);
    let (mut blocks, mut live) = (Vec::new(), vec![block(capacity, 0..1)]);
    while blocks.len() + live.len() < count {
        let (now, first) = (live[0].alive.end, dice.below(live.len()));
        let dead = first..live.len().min(first + 1 + dice.below(3));
        let freed: usize = live[dead.clone()].iter().map(|b| b.bytes).sum();
        let pieces = if live.len() < 10 {
            3
        } else {
            1 + dice.below(3)
        };
        let mut cuts: Vec<usize> = (1..pieces).map(|_| dice.below(freed)).collect();
        cuts.extend([0, freed]);
        cuts.sort_unstable();
        cuts.dedup();
        let born = cuts.windows(2).map(|cut| block(cut[1] - cut[0], now..now));
        blocks.extend(live.splice(dead, born));
        live.iter_mut().for_each(|b| b.alive.end = now + 1);
    }
    blocks.extend(live);
    dice.shuffle(&mut blocks);
    blocks
}

/// The instances one after another in time.
pub fn in_a_row(instances: impl IntoIterator<Item = Vec<Block>>) -> Vec<Block> {
    let (mut row, mut start) = (Vec::new(), 0);
    for blocks in instances {
        let shift = |b: &Block| block(b.bytes, start + b.alive.start..start + b.alive.end);
        row.extend(blocks.iter().map(shift));
        start += end(&blocks);
    }
    row
}
