//! Work that runs in order, beside the caller.

use std::marker::PhantomData;

use crate::Result;

/// A thread that runs jobs in the order given.
pub struct Stream;

/// The result of a job on a stream.
pub struct Pending<T>(PhantomData<T>);

/// A point in a stream.
pub struct Event;

impl Stream {
    /// Starts the thread.
    pub fn new() -> Result<Self> {
        todo!()
    }

    /// Queues `job`.
    pub fn run<T: Send + 'static>(&self, _job: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        todo!()
    }

    /// The point after all jobs so far.
    pub fn record(&self) -> Event {
        todo!()
    }

    /// Holds later jobs until `event` is done.
    pub fn wait_for(&self, _event: &Event) {
        todo!()
    }

    /// The same items, each made while the caller has the one before.
    pub fn prefetch<I: Iterator>(self, _items: I) -> std::iter::Empty<I::Item> {
        todo!()
    }
}

impl<T> Pending<T> {
    /// Whether the job has ended.
    pub fn is_done(&self) -> bool {
        todo!()
    }

    /// Blocks until the job has ended.
    pub fn wait(self) -> T {
        todo!()
    }
}

impl Event {
    /// Whether the stream has passed this point.
    pub fn is_done(&self) -> bool {
        todo!()
    }

    /// Blocks until it has.
    pub fn wait(&self) {
        todo!()
    }
}
