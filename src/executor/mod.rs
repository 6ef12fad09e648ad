//! Replays a compiled program on worker threads.

mod feeds;
mod outputs;
mod pool;
mod progress;
mod step;
mod sync;

pub use feeds::{Feed, FeedData, feed};
pub use outputs::Outputs;
pub(crate) use pool::Pool;
pub(crate) use step::{Arena, Executor, Failure};
