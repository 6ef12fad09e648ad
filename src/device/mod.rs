//! Where data lives, and the memory that holds it.

mod buffer;
pub(crate) mod cuda;
mod limit;
#[cfg(feature = "mpi")]
mod mpi;
mod place;
mod ranks;
mod span;
mod spread;
mod stream;

pub(crate) use buffer::{ALIGNMENT, Buffer, Pages};
pub use cuda::{CudaLibrary, Gpu, Precision, gpus};
pub(crate) use limit::check_machine_has;
pub use limit::machine_memory;
pub use place::Place;
pub use ranks::{Ranks, Transport};
pub(crate) use ranks::{Share, together};
pub(crate) use span::{Span, prefetch};
pub(crate) use spread::Spread;
pub use stream::{Event, Pending, Stream};
