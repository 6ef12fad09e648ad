//! Replays a compiled program on worker threads.

mod feeds;
mod gpu;
mod outputs;
mod pool;
mod profile;
mod progress;
mod step;
mod sync;
mod walks;
mod worker;

pub use feeds::{Feed, FeedData, feed};
pub use outputs::Outputs;
pub(crate) use pool::Pool;
pub use profile::Profile;
pub(crate) use step::{Arena, ParallelExecutor};
pub(crate) use worker::Failure;

/// Every bit set is NaN in each float type, and -1 as an id.
const POISON: u8 = 0xff;
