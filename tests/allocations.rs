//! Counts allocations, and so has a process of its own.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use scull::optim::{Adagrad, Adam};
use scull::{Graph, Trainer};

#[allow(dead_code)]
mod common;
#[allow(dead_code)]
mod layered;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The count is the process's, so a second test would be counted in the first.
#[test]
fn a_step_allocates_nothing() {
    with_sizes_and_threads();
    with_sparse_features();
    with_layers();
}

fn with_sparse_features() {
    use scull::optim::{Decay, Momentum, Optimizer};
    use scull::{DType, Init, Keyed, feed};

    let g = Graph::new();
    let keys = g.input("keys", DType::I64, [g.symbol("batch", 300)]);
    let keyed = g.keyed_table(
        "keyed",
        Keyed::new(400, 70, Init::Normal(1.0)).admit_after(1),
    );
    let half = g.parameter_as(DType::F16, "half", [900, 70], Init::Normal(1.0));
    let loss = (keyed.lookup(keys) * half.lookup(keys)).mean();
    let builder = Trainer::builder(loss, Adagrad::new(0.5).with_decay(Decay::Decoupled(1.0)));
    let builder = builder.optimizer_for([keyed.parameter()], Momentum::new(0.1, 0.9));
    let mut trainer = builder
        .parallel(scull::Parallel::new(keys.dim(0), 3))
        .clip_norm(1.0)
        .accumulate(2)
        .threads(2)
        .build()
        .unwrap();
    let batches = [0, 1].map(|phase| common::ids(300, 900, phase));
    let before = ALLOCATIONS.load(Relaxed);
    for _ in 0..20 {
        for keys in &batches {
            trainer.accumulate(&[feed("keys", keys)], 1.0).unwrap();
        }
        trainer.update().unwrap();
    }
    assert_eq!(ALLOCATIONS.load(Relaxed), before);
}

fn with_sizes_and_threads() {
    let batches = [700, 3, 0, 450].map(|rows| common::MixedBatch::new(rows, rows));
    for threads in [1, 3] {
        let g = Graph::new();
        let (logits, loss) = common::mixed_model(&g);
        let builder = Trainer::builder(loss, Adam::new(0.01)).threads(threads);
        let mut trainer = builder
            .optimizer_for(g.find("table"), Adagrad::new(0.1))
            .build()
            .unwrap();
        let mut predictor = trainer.predictor([logits]).unwrap();
        let before = ALLOCATIONS.load(Relaxed);
        assert!(before > 0);
        for batch in &batches {
            trainer.step(&batch.feeds()).unwrap();
            predictor
                .run(&batch.feeds())
                .unwrap()
                .values::<f32>(0)
                .unwrap();
        }
        assert_eq!(ALLOCATIONS.load(Relaxed), before, "{threads} threads");
    }
}

fn with_layers() {
    for problem in [layered::transformer, layered::convolutional] {
        let g = Graph::new();
        let (loss, batch) = problem(&g);
        let builder = Trainer::builder(loss, Adam::new(0.01)).threads(2);
        let (mut trainer, feeds) = (builder.build().unwrap(), layered::feeds(&batch));
        let before = ALLOCATIONS.load(Relaxed);
        trainer.step(&feeds).unwrap();
        assert_eq!(ALLOCATIONS.load(Relaxed), before);
    }
}
