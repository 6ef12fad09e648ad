//! Work that runs in order, beside the caller.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crate::{Error, Result};

type Job = Box<dyn FnOnce() + Send>;

/// A thread that runs jobs in the order given. Dropping it waits for them all.
pub struct Stream {
    /// `None` only while it is dropped.
    worker: Option<(Sender<Job>, JoinHandle<()>)>,
}

/// The result of a job on a [`Stream`]. The job runs whether or not anything waits for it.
#[must_use = "only `wait` gives the result"]
pub struct Pending<T> {
    result: Receiver<thread::Result<T>>,
    done: Event,
}

/// A point in a [`Stream`], which is done once all jobs before it have ended.
#[derive(Clone, Debug)]
pub struct Event(Arc<OnceLock<()>>);

impl Stream {
    /// Starts the thread.
    pub fn new() -> Result<Self> {
        let (queue, jobs) = channel::<Job>();
        // Nobody is left to hear of a panic in dropping a result that is not waited for.
        let run = |job| drop(catch_unwind(AssertUnwindSafe(job)));
        let thread = thread::Builder::new()
            .name("scull stream".into())
            .spawn(move || jobs.into_iter().for_each(run))
            .map_err(|cause| Error::Invalid(format!("cannot start a stream: {cause}")))?;
        Ok(Self {
            worker: Some((queue, thread)),
        })
    }

    /// Queues `job`, and returns at once.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        let ((sender, result), done) = (channel(), Arc::new(OnceLock::new()));
        let event = Event(done.clone());
        let job = move || {
            let unclaimed = sender.send(catch_unwind(AssertUnwindSafe(job)));
            done.get_or_init(|| ());
            drop(unclaimed);
        };
        let (queue, _) = self.worker.as_ref().expect("it is not being dropped");
        queue
            .send(Box::new(job))
            .expect("the thread outlives its queue");
        Pending {
            result,
            done: event,
        }
    }

    /// The point after all jobs so far.
    pub fn record(&self) -> Event {
        self.run(|| ()).done
    }

    /// Holds this stream's later jobs until `event` is done. The caller is not held.
    pub fn wait_for(&self, event: &Event) {
        let event = event.clone();
        drop(self.run(move || event.wait()));
    }

    /// The same items, each made on this stream while the caller has the one before.
    pub fn prefetch<I>(self, items: I) -> impl Iterator<Item = I::Item>
    where
        I: Iterator<Item: Send> + Send + 'static,
    {
        let advance = move |mut items: I| self.run(move || (items.next(), items));
        let mut ahead = Some(advance(items));
        std::iter::from_fn(move || {
            let (item, items) = ahead.take()?.wait();
            ahead = item.is_some().then(|| advance(items));
            item
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some((queue, worker)) = self.worker.take() {
            drop(queue);
            // One of its own jobs can be a shared stream's last owner.
            if worker.thread().id() != thread::current().id() {
                drop(worker.join());
            }
        }
    }
}

impl<T> Pending<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.done.is_done()
    }

    /// Blocks until the job has ended. If the job panicked, so does this.
    pub fn wait(self) -> T {
        let outcome = self.result.recv().expect("a stream runs every job");
        outcome.unwrap_or_else(|payload| resume_unwind(payload))
    }
}

impl Event {
    /// Whether the stream has passed this point.
    pub fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    /// Blocks until it has.
    pub fn wait(&self) {
        self.0.wait();
    }
}
