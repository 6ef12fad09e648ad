//! Runs the executor's own synchronisation under loom, through every interleaving with few preemptions.

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use scull::{Error, Result};

#[allow(dead_code)]
#[path = "../src/executor/pool.rs"]
mod pool;
#[allow(dead_code)]
#[path = "../src/executor/progress.rs"]
mod progress;

/// Stands in for `src/executor/sync.rs`.
mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
    pub use loom::sync::{Arc, Mutex};
    pub use loom::thread;

    pub fn spin_until(mut done: impl FnMut() -> bool) {
        while !done() {
            thread::yield_now();
        }
    }

    pub fn spin_briefly(_: impl FnMut() -> bool) {}
}

/// Memory that only the code under test protects. loom fails a test on a race for it.
#[derive(Default)]
struct Plain(UnsafeCell<usize>);

#[allow(unsafe_code)]
// SAFETY: loom stops the test before a racing access.
unsafe impl Sync for Plain {}

#[allow(unsafe_code)]
impl Plain {
    fn get(&self) -> usize {
        // SAFETY: as for `Sync`.
        self.0.with(|value| unsafe { *value })
    }

    fn add(&self, term: usize) {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|value| unsafe { *value += term });
    }
}

fn explore(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(test);
}

#[test]
fn a_job_is_handed_over_safely() {
    static HELPED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    explore(|| {
        let (pool, input) = (pool::Pool::new(2).unwrap(), Plain::default());
        for job in 1..=2 {
            input.add(1);
            let outputs = [Plain::default(), Plain::default()];
            pool.run(2, &|worker| outputs[worker].add(input.get()));
            assert!(outputs[0].get() == job && [0, job].contains(&outputs[1].get()));
            HELPED.fetch_or(outputs[1].get() > 0, Relaxed);
        }
    });
    assert!(HELPED.load(Relaxed));
}

/// Two workers walk a task of three tiles, and then one that reads them all. Returns what that saw.
fn walk(failing_tile: Option<usize>) -> usize {
    let shared = loom::sync::Arc::new((
        progress::Progress::new(2, 2),
        AtomicBool::new(false),
        <[Plain; 4]>::default(),
    ));
    let work = |shared: &(progress::Progress, AtomicBool, [Plain; 4]), worker, failing_tile| {
        let (progress, failed, [tiles @ .., total]) = shared;
        let write = |tile: usize| {
            (Some(tile) != failing_tile)
                .then(|| tiles[tile].add(1))
                .ok_or(())
        };
        if progress.work(0, 3, worker, write).is_err() {
            failed.store(true, Relaxed);
        } else if progress.wait(0, 3, failed) {
            let sum = |_| Ok::<_, ()>(tiles.iter().map(Plain::get).sum()).map(|sum| total.add(sum));
            progress.work(1, 1, worker, sum).unwrap();
        }
    };
    let other = shared.clone();
    let thread = loom::thread::spawn(move || work(&other, 1, failing_tile));
    work(&shared, 0, failing_tile);
    thread.join().unwrap();
    shared.2[3].get()
}

#[test]
fn each_tile_runs_once_and_is_seen() {
    explore(|| assert_eq!(walk(None), 3));
}

#[test]
fn a_failure_frees_the_waiters() {
    explore(|| assert_eq!(walk(Some(2)), 0));
}
