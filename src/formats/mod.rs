//! Tensors in files.

mod archive;
mod atomic;
mod checksum;
mod input;
pub mod paddle;

pub use archive::Archive;
pub(crate) use archive::{ArchiveReader, Stored, write_archive};
pub use atomic::remove_partial_files;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "files hold the bytes of memory"
);
