//! The files of a workspace. Edits are staged in memory, where the checks see them, until they are written.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

use crate::report::Location;

/// Every path that it takes or gives starts at `root`.
#[derive(Clone)]
pub struct Tree {
    pub root: PathBuf,
    staged: BTreeMap<PathBuf, String>,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            staged: BTreeMap::new(),
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.root.join(path).exists()
    }

    pub fn relative(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        normalize(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn read(&self, path: &Path) -> Result<String> {
        Ok(plain(&self.read_exactly(path)?))
    }

    fn read_exactly(&self, path: &Path) -> Result<String> {
        if let Some(text) = self.staged.get(path) {
            return Ok(text.clone());
        }
        let bytes = fs::read(self.root.join(path))
            .with_context(|| format!("cannot read {}", path.display()))?;
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let place = Location::new(path, valid.split(|&byte| byte == b'\n').count());
            anyhow::anyhow!("{place}: this is not UTF-8; save the file in that encoding")
        })
    }

    /// All files in order, except hidden ones, build output, and those under `skipped`.
    pub fn files(&self, skipped: &[PathBuf]) -> Vec<PathBuf> {
        let is_wanted = |entry: &DirEntry| {
            let path = entry.path();
            entry.depth() == 0
                || !(entry.file_name().to_string_lossy().starts_with('.')
                    || skipped.contains(&self.relative(path))
                    || entry.file_type().is_dir() && path.join("CACHEDIR.TAG").exists())
        };
        let entries = WalkDir::new(&self.root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        // What cannot be read, such as a dangling link, cannot be compiled either.
        let entries = entries.filter_entry(is_wanted).flatten();
        entries
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| self.relative(entry.path()))
            .collect()
    }

    /// Stages a change to a file's lines. All else stays, and new lines end as the first line does.
    ///
    /// To keep line numbers valid, edit from the bottom up.
    pub fn splice(&mut self, start: &Location, removed: usize, added: &[String]) -> Result<()> {
        let text = self.read_exactly(&start.file)?;
        let body = text.trim_start_matches('\u{feff}');
        let mut lines: Vec<String> = body.split_inclusive('\n').map(str::to_owned).collect();
        let ending = if lines.first().is_some_and(|line| line.ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        };
        let first = start.line - 1;
        if first == lines.len()
            && let Some(last) = lines.last_mut().filter(|last| !last.ends_with('\n'))
        {
            last.push_str(ending);
        }
        anyhow::ensure!(
            first + removed <= lines.len(),
            "{start} changed while it was being checked"
        );
        lines.splice(
            first..first + removed,
            added.iter().map(|line| format!("{line}{ending}")),
        );
        self.staged.insert(
            start.file.clone(),
            text[..text.len() - body.len()].to_owned() + &lines.concat(),
        );
        Ok(())
    }

    pub fn line(&self, place: &Location) -> Result<String> {
        Ok(self
            .read(&place.file)?
            .lines()
            .nth(place.line - 1)
            .unwrap_or_default()
            .to_owned())
    }

    /// Writes the staged edits. Each file is replaced whole, so an interrupt never leaves half of one.
    pub fn write(&self) -> Result<()> {
        for (path, text) in &self.staged {
            let replace = || -> Result<()> {
                let target = self.root.join(path).canonicalize()?;
                let mut file = NamedTempFile::new_in(parent(&target))?;
                file.write_all(text.as_bytes())?;
                file.as_file()
                    .set_permissions(target.metadata()?.permissions())?;
                file.persist(target)?;
                Ok(())
            };
            replace().with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!("edited {}", path.display());
        }
        Ok(())
    }
}

/// The text with no byte order mark, and with LF line endings.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The relative address of `file` from `directory`.
pub fn path_between(directory: &Path, file: &Path) -> String {
    let shared = directory
        .iter()
        .zip(file)
        .take_while(|(a, b)| a == b)
        .count();
    let up = directory.iter().skip(shared).map(|_| "..".as_ref());
    portable(&up.chain(file.iter().skip(shared)).collect::<PathBuf>())
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Resolves `.` and `..` by text alone, as a browser does.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// With forward slashes on every system.
pub fn portable(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
