//! Replaces a file whole, or not at all.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const PARTIAL: &str = ".partial";
const RANDOM_BYTES: usize = 6;

/// Removes what saves to `path` left beside it when their process was killed. Nothing may be saving
/// to it now.
pub fn remove_partial_files(path: impl AsRef<Path>) -> Result<()> {
    let attempt = || {
        let (_, folder, prefix) = locate(path.as_ref())?;
        for entry in folder.read_dir()? {
            let name = entry?.file_name();
            let random = name
                .to_str()
                .and_then(|name| name.strip_prefix(&prefix)?.strip_suffix(PARTIAL));
            if random.is_some_and(|random| random.len() == RANDOM_BYTES) {
                std::fs::remove_file(folder.join(name))?;
            }
        }
        Ok(())
    };
    attempt().map_err(Error::io(path.as_ref()))
}

/// The file behind any link, its folder, and how the names of its partial files start.
fn locate(path: &Path) -> io::Result<(PathBuf, PathBuf, String)> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .ok_or(io::ErrorKind::IsADirectory)?;
    // The name itself may be as long as names can be.
    let prefix = format!(".scull-{:08x}-", crc32fast::hash(name.as_encoded_bytes()));
    Ok((path.clone(), folder.into(), prefix))
}

/// Writes beside `path`, flushes to the disk, and renames.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&mut File>) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        // A link keeps pointing at the file, and the file keeps its permissions.
        let (path, folder, prefix) = locate(path)?;
        let mut file = tempfile::Builder::new()
            .prefix(&prefix)
            .rand_bytes(RANDOM_BYTES)
            .suffix(PARTIAL)
            .make_in(folder, |path| File::create_new(path))?;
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
