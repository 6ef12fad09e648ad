//! All that the workers synchronise with. A test puts loom's versions in its place.

pub(super) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(super) use std::sync::{Arc, Mutex};
pub(super) use std::thread;
use std::time::{Duration, Instant};

/// Longer than a loop usually takes to prepare its next batch. Waking a thread costs tens of
/// microseconds, which is much of a small step.
const STAY_AWAKE: Duration = Duration::from_millis(1);
/// A few microseconds. With more threads than cores, the one that is waited for needs this core.
const SPINS_BEFORE_YIELDING: usize = 200;

#[inline]
pub(super) fn spin_until(mut done: impl FnMut() -> bool) {
    let mut spins = 0;
    while !done() {
        spins += 1;
        if spins < SPINS_BEFORE_YIELDING {
            std::hint::spin_loop();
        } else {
            thread::yield_now();
        }
    }
}

/// Gives up after a while.
pub(super) fn spin_briefly(mut done: impl FnMut() -> bool) {
    let since = Instant::now();
    spin_until(|| done() || since.elapsed() > STAY_AWAKE);
}

/// The standard cell, with the methods of loom's.
pub(super) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(super) fn new(value: T) -> Self {
        Self(value.into())
    }

    pub(super) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    pub(super) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
