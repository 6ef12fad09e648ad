//! Tensors in files.

mod archive;
mod atomic;
mod checksum;
mod input;
pub mod paddle;

pub use archive::Archive;
pub(crate) use archive::{ArchiveReader, Stored, write_archive, write_for_pytorch};
pub use atomic::remove_partial_files;
pub(crate) use atomic::write_atomically;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "files hold the bytes of memory"
);
