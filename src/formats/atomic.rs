//! Replaces a file whole, or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Error, Result};

/// Writes beside `path`, flushes to the disk, and renames.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        // A link keeps pointing at the file, and the file keeps its permissions.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        match path.metadata() {
            Ok(old) if old.is_file() => file.as_file().set_permissions(old.permissions())?,
            Ok(_) => return Err(io::Error::other("it exists, and is not a plain file")),
            Err(_) => {}
        }
        let mut buffered = BufWriter::new(file.as_file_mut());
        write(&mut buffered)?;
        buffered.into_inner()?.sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    attempt().map_err(Error::io(path))
}
