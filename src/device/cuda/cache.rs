//! Keeps compiled modules on disk. A file is its key, a checksum, and then the image.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Result;

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// What `make` gave for `key`, now or before. A cache that is damaged or read-only only costs time.
pub(super) fn cached(key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let named = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|root| root.is_absolute());
    let Some(root) = named.or_else(|| Some(env::home_dir()?.join(".cache"))) else {
        return make();
    };
    let (folder, key) = (root.join("scull/cuda"), key.as_bytes());
    let path = folder.join(format!("{:016x}", hash(key)));
    if let Some(image) = read(&path, key) {
        return Ok(image);
    }
    let image = make()?;
    drop(write(
        &folder,
        &path,
        &[key, &hash(&image).to_le_bytes(), &image].concat(),
    ));
    Ok(image)
}

fn read(path: &Path, key: &[u8]) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (checksum, image) = bytes.strip_prefix(key)?.split_first_chunk()?;
    (u64::from_le_bytes(*checksum) == hash(image)).then(|| image.to_vec())
}

/// By renaming, since other processes may be reading or writing the same file.
fn write(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
