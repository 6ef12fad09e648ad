use proptest::prelude::*;
use scull::memory::{
    Block, Combined, Fit, LargestFirst, LowestFirst, NoReuse, Packing, Planner, Search, lower_bound,
};

use crate::common::cases;
use crate::instances::{Dice, block, in_a_row, knot, mirrored, scattered, tiling, training};
use crate::networks;

const AMPLE: usize = 2_000_000;

fn planners() -> [Box<dyn Planner>; 6] {
    [
        Box::new(NoReuse),
        Box::new(LargestFirst),
        Box::new(LowestFirst { rounds: 4 }),
        Box::new(Search { nodes: 2000 }),
        Box::new(Combined { nodes: 0 }),
        Box::new(Combined::default()),
    ]
}

fn size(blocks: &[Block], planner: impl Planner) -> usize {
    Packing::new(blocks, &planner).unwrap().size()
}

fn collide((a, at): (&Block, usize), (b, other_at): (&Block, usize)) -> bool {
    a.alive.start.max(b.alive.start) < a.alive.end.min(b.alive.end)
        && at.max(other_at) < (at + a.bytes).min(other_at + b.bytes)
}

pub fn is_free(block: &Block, at: usize, others: &[Block], offsets: &[usize]) -> bool {
    let mut placed = others.iter().zip(offsets.iter().copied());
    !placed.any(|other| collide((block, at), other))
}

/// Tries every offset for every block.
fn can_fit(blocks: &[Block], capacity: usize, offsets: &mut Vec<usize>) -> bool {
    let Some(next) = blocks.get(offsets.len()) else {
        return true;
    };
    (0..(capacity + 1).saturating_sub(next.bytes)).any(|at| {
        is_free(next, at, blocks, offsets) && {
            offsets.push(at);
            let fits = can_fit(blocks, capacity, offsets);
            offsets.pop();
            fits
        }
    })
}

/// Small blocks that total `load` at every moment, yet may not fit in it.
fn crowded(load: usize, moments: usize, seed: u64) -> Vec<Block> {
    let (mut dice, mut blocks) = (Dice(seed), Vec::<Block>::new());
    for now in 0..moments {
        let mut free = load;
        for survivor in blocks.iter_mut().filter(|b| b.alive.end == now) {
            if dice.below(2) == 0 {
                survivor.alive.end += 1;
                free -= survivor.bytes;
            }
        }
        while free > 0 {
            let bytes = 1 + dice.below(free.min(3));
            blocks.push(block(bytes, now..now + 1));
            free -= bytes;
        }
    }
    blocks
}

/// Sizes are multiples of 8. Some blocks have no bytes, and some no lifetime.
fn any_blocks() -> impl Strategy<Value = Vec<Block>> {
    let one = (0..40usize, 0..30usize, 0..12usize);
    let one = one.prop_map(|(words, start, life)| block(8 * words, start..start + life));
    prop::collection::vec(one, 0..60)
}

proptest! {
    #![proptest_config(cases(200))]
    #[test]
    fn plans_are_valid_and_aligned(blocks in any_blocks()) {
        let load = |now| blocks.iter().filter(|b| b.alive.contains(&now)).map(|b| b.bytes).sum();
        for planner in planners() {
            let packing = Packing::new(&blocks, &*planner).unwrap();
            prop_assert_eq!(Some(packing.lower_bound()), (0..42).map(load).max());
            for (index, (block, &at)) in blocks.iter().zip(packing.offsets()).enumerate() {
                prop_assert!(is_free(block, at, &blocks[..index], packing.offsets()));
                prop_assert!(block.alive.is_empty() || at + block.bytes <= packing.size());
                prop_assert_eq!(at % 8, 0);
            }
        }
    }

    #[test]
    fn the_default_is_no_worse_than_either_heuristic(blocks in any_blocks()) {
        let best = size(&blocks, LargestFirst).min(size(&blocks, LowestFirst { rounds: 1 }));
        prop_assert!(size(&blocks, Combined::default()) <= best);
    }

    #[test]
    fn largest_first_takes_the_lowest_gap(blocks in any_blocks()) {
        let packing = Packing::new(&blocks, &LargestFirst).unwrap();
        let placed = || blocks.iter().zip(packing.offsets().iter().copied());
        for (index, (block, at)) in placed().enumerate() {
            for lower in (0..at).step_by(8) {
                let in_the_way = |(other, placed): (usize, (&Block, usize))| {
                    other != index && placed.0.bytes >= block.bytes && collide((block, lower), placed)
                };
                prop_assert!(placed().enumerate().any(in_the_way));
            }
        }
    }
}

#[test]
fn plans_repeat_in_any_order_of_blocks() {
    let blocks = scattered(300, 1, |dice| dice.below(60));
    let mut shuffled = blocks.clone();
    Dice(2).shuffle(&mut shuffled);
    for planner in &planners()[1..] {
        let [plan, shuffled_plan] = [&blocks, &shuffled].map(|blocks| {
            let placed = blocks.iter().zip(planner.place(blocks));
            let mut rows: Vec<_> = placed.map(|(b, at)| (b.alive.start, b.bytes, at)).collect();
            rows.sort_unstable();
            rows
        });
        assert_eq!(plan, shuffled_plan, "{planner:?}");
    }
}

#[test]
fn the_search_agrees_with_brute_force() {
    let (mut above_the_bound, mut missed_by_greed) = (0, 0);
    for seed in 0..12_000 {
        let load = 4 + seed as usize % 2;
        let blocks = crowded(load, 14, seed);
        let best = (load..).find(|&capacity| can_fit(&blocks, capacity, &mut Vec::new()));
        let best = best.unwrap();
        assert_eq!(size(&blocks, Search { nodes: AMPLE }), best, "{blocks:?}");
        let fit = |capacity| Combined { nodes: AMPLE }.fit(&blocks, capacity).unwrap();
        assert!(matches!(fit(best), Fit::Fits(packing) if packing.size() == best));
        assert!(matches!(fit(best - 1), Fit::Impossible { .. }));
        above_the_bound += usize::from(best > load);
        missed_by_greed += usize::from(size(&blocks, LowestFirst { rounds: 1 }) > best);
    }
    assert!(above_the_bound >= 10, "{above_the_bound} {missed_by_greed}");
    assert!(missed_by_greed >= 100, "{missed_by_greed}");
}

#[test]
fn giving_up_is_not_called_impossible() {
    let fit = |nodes, capacity| Combined { nodes }.fit(&knot(), capacity).unwrap();
    assert_eq!(fit(0, 3), Fit::Impossible { lower_bound: 4 });
    assert_eq!(fit(AMPLE, 4), Fit::Impossible { lower_bound: 4 });
    assert!(matches!(fit(0, 4), Fit::GaveUp(best) if best.size() > 4));
    assert!(matches!(fit(AMPLE, 5), Fit::Fits(packing) if packing.size() == 5));
    let blocks = tiling(200, 1024, 0);
    for nodes in (0..3000).step_by(50) {
        let fit = Combined { nodes }.fit(&blocks, 1024).unwrap();
        assert!(!matches!(fit, Fit::Impossible { .. }), "{nodes}");
    }
}

#[test]
fn the_search_finds_plans_with_no_gap() {
    for seed in 0..8 {
        let blocks = tiling(200, 1024, seed);
        assert!(size(&blocks, LargestFirst) > 1024);
        for blocks in [mirrored(&blocks), blocks] {
            assert_eq!(size(&blocks, Search { nodes: AMPLE }), 1024);
        }
    }
}

#[test]
fn independent_stretches_are_solved_apart() {
    let mut blocks = in_a_row((0..100).map(|seed| tiling(100, 1024, seed)));
    blocks.push(block(7, 0..100_000));
    assert_eq!(size(&blocks, Combined { nodes: AMPLE }), 1031);
}

#[test]
fn planning_stops_at_the_lower_bound() {
    let chain: Vec<Block> = (0..50).map(|at| block(64, at..at + 2)).collect();
    assert_eq!(size(&chain, LowestFirst { rounds: usize::MAX }), 128);
    assert_eq!(size(&chain, Search { nodes: usize::MAX }), 128);
    assert_eq!(size(&chain, Combined { nodes: usize::MAX }), 128);
}

#[test]
fn training_steps_come_within_one_percent() {
    for (seed, count) in [60, 300, 1000, 3000, 20_000].into_iter().enumerate() {
        let packing = Packing::new(&training(count, seed as u64), &Combined::default()).unwrap();
        assert!(100 * packing.size() <= 101 * packing.lower_bound());
    }
}

#[test]
fn more_rounds_shrink_a_plan() {
    let blocks = scattered(3000, 0, |dice| dice.below(400));
    let [one, many] = [1, 24].map(|rounds| Packing::new(&blocks, &LowestFirst { rounds }).unwrap());
    assert!(many.size() < one.size());
    assert!(100 * many.size() <= 103 * many.lower_bound());
}

#[test]
fn extreme_blocks_are_planned_or_refused() {
    let unit = usize::MAX / 14;
    let enlarge = |b: Block| block(b.bytes * unit, b.alive.start..b.alive.end);
    let mut blocks: Vec<Block> = knot().into_iter().map(enlarge).collect();
    blocks[7].alive.end = usize::MAX;
    assert_eq!(size(&blocks, Combined::default()), 5 * unit);
    blocks.push(block(unit, 0..1));
    for planner in planners() {
        let error = Packing::new(&blocks, &*planner).unwrap_err();
        assert!(error.to_string().contains("sizes add up to more than"));
    }
    assert!(Combined::default().fit(&blocks, usize::MAX).is_err());
}

#[test]
fn a_few_long_lives_do_not_fragment_the_arena() {
    let life = |dice: &mut Dice| {
        let longest = if dice.below(20) == 0 { 5000 } else { 20 };
        dice.below(longest)
    };
    let blocks = scattered(20_000, 3, life);
    let packing = Packing::new(&blocks, &Combined { nodes: 1_000_000 }).unwrap();
    assert!(100 * packing.size() <= 103 * packing.lower_bound());
}

proptest! {
    #![proptest_config(cases(200))]
    #[test]
    fn the_bound_needs_no_plan(blocks in any_blocks()) {
        let load = |now| blocks.iter().filter(|b| b.alive.contains(&now)).map(|b| b.bytes).sum();
        prop_assert_eq!(Some(lower_bound(&blocks)), (0..42).map(load).max());
        prop_assert_eq!(lower_bound(&vec![block(usize::MAX, 0..1); 2]), usize::MAX);
    }
}

#[test]
fn compiled_steps_come_within_one_percent() {
    for (name, network) in networks::all() {
        let (blocks, arena) = networks::compile(network);
        let bound = lower_bound(&blocks);
        assert!(
            100 * arena <= 101 * bound,
            "{name}: {arena} against {bound}"
        );
    }
}

#[test]
fn a_long_row_of_stretches_may_use_the_whole_budget() {
    let blocks = in_a_row((0..60).map(|seed| tiling(100, 1024, seed)));
    let fits = |&nodes: &usize| matches!(Search { nodes }.fit(&blocks, 1024), Ok(Fit::Fits(_)));
    let mut budgets = std::iter::successors(Some(10_000), |nodes| Some(nodes * 5 / 4));
    let nodes = budgets.find(fits).unwrap() * 5 / 4;
    assert_eq!(size(&blocks, Search { nodes }), 1024);
}
