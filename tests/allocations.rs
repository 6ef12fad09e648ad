//! Counts allocations, and so has a process of its own.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use scull::optim::{Adagrad, Adam};
use scull::{Graph, Trainer};

#[allow(dead_code)]
mod common;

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

#[test]
fn a_step_allocates_nothing() {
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
