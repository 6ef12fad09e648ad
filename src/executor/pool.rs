//! Worker threads that outlive a step.
//!
//! A job is *open* while its owner works on it. A worker can join only an open job, and the owner
//! waits for those that joined, so a worker that wakes late delays nobody.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::sync::{
    Arc, AtomicBool, AtomicU64, AtomicUsize, Mutex, UnsafeCell, spin_briefly, spin_until, thread,
};
use crate::{Error, Result};

// The state holds the job's number, whether it is open, and how many workers are in it.
const OPEN: u64 = 1 << 16;
const INSIDE: u64 = OPEN - 1;
const NEXT_JOB: u64 = OPEN << 1;

/// Takes the worker's number, and must not panic.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

struct Shared {
    state: AtomicU64,
    job: UnsafeCell<Job<'static>>,
    /// The workers from this number on go to sleep, and leave their cores to other threads.
    wanted: AtomicUsize,
    stop: AtomicBool,
}

// SAFETY: `job` is written only by the holder of `Pool::turn` while no job is open and nobody is
// inside, and read only by workers that are inside.
unsafe impl Sync for Shared {}

pub(crate) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<thread::JoinHandle<()>>,
    turn: Mutex<()>,
}

impl Pool {
    /// `threads` counts the caller's, which is worker 0.
    pub(crate) fn new(threads: usize) -> Result<Self> {
        let shared = Shared {
            state: AtomicU64::new(0),
            job: UnsafeCell::new(&|_| {}),
            wanted: AtomicUsize::new(threads),
            stop: AtomicBool::new(false),
        };
        let mut pool = Self {
            shared: Arc::new(shared),
            workers: Vec::new(),
            turn: Mutex::new(()),
        };
        for worker in 1..threads {
            let (shared, started) = (pool.shared.clone(), Arc::new(AtomicBool::new(false)));
            let signal = started.clone();
            let thread = thread::Builder::new()
                .name(format!("scull-{worker}"))
                .spawn(move || {
                    signal.store(true, Release);
                    shared.serve(worker);
                });
            let failed = |cause| Error::Invalid(format!("cannot start {threads} threads: {cause}"));
            pool.workers.push(thread.map_err(failed)?);
            // Starting allocates, and must not do so during a step.
            spin_until(|| started.load(Acquire));
        }
        Ok(pool)
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Runs `job` here, and on each of the first `threads` workers that comes in time. If another
    /// thread has the workers, none comes.
    pub(super) fn run(&self, threads: usize, job: Job) {
        let Ok(_turn) = self.turn.try_lock() else {
            return job(0);
        };
        let state = &self.shared.state;
        // SAFETY: we hold the turn and no job is open. `Close` outlasts every use of the reference.
        self.shared
            .job
            .with_mut(|slot| unsafe { *slot = std::mem::transmute::<Job, Job<'static>>(job) });
        self.shared.wanted.store(threads, Relaxed);
        let _close = Close(state);
        state.fetch_add(NEXT_JOB | OPEN, Release);
        self.workers
            .iter()
            .take(threads - 1)
            .for_each(|worker| worker.thread().unpark());
        job(0);
    }
}

struct Close<'a>(&'a AtomicU64);

impl Drop for Close<'_> {
    fn drop(&mut self) {
        self.0.fetch_and(!OPEN, AcqRel);
        spin_until(|| self.0.load(Acquire) & INSIDE == 0);
    }
}

impl Shared {
    fn serve(&self, worker: usize) {
        let mut last = 0;
        while !self.stop.load(Relaxed) {
            let is_new = || {
                self.state.load(Acquire) / NEXT_JOB != last && worker < self.wanted.load(Relaxed)
            };
            spin_briefly(|| is_new() || self.stop.load(Relaxed));
            if !is_new() {
                thread::park();
                continue;
            }
            let join = |state| (state & OPEN != 0).then_some(state + 1);
            let joined = self.state.fetch_update(Acquire, Relaxed, join);
            let (Ok(state) | Err(state)) = joined;
            last = state / NEXT_JOB;
            if joined.is_ok() {
                // SAFETY: we are inside, so the job is alive and nobody writes it.
                let job = self.job.with(|slot| unsafe { *slot });
                job(worker);
                self.state.fetch_sub(1, Release);
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.stop.store(true, Relaxed);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}
