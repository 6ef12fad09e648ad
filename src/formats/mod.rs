//! Tensors in files.

mod archive;
mod atomic;
mod input;
pub mod paddle;

pub use archive::Archive;
pub(crate) use archive::{ArchiveReader, Stored, write_archive};

const _: () = assert!(
    cfg!(target_endian = "little"),
    "files hold the bytes of memory"
);
