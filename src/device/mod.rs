//! Where data lives, and the memory that holds it.

mod buffer;
mod limit;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;
mod span;
mod spread;
mod stream;

pub(crate) use buffer::{ALIGNMENT, Buffer};
pub(crate) use limit::check_machine_has;
pub use limit::machine_memory;
pub use ranks::{Ranks, Transport};
pub(crate) use ranks::{Share, together};
pub(crate) use span::Span;
pub(crate) use spread::Spread;
pub use stream::{Event, Pending, Stream};

/// Where a tensor's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// Main memory.
    Cpu,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
        })
    }
}
