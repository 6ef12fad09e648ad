//! Remembers what passed, so that it need not run again until something that it can see has changed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::compiled::Compiled;

pub struct Cache {
    directory: PathBuf,
    /// A digest of all but the chapters.
    world: u64,
    fresh: bool,
}

impl Cache {
    /// With `fresh`, nothing counts as having passed before.
    pub fn open(compiled: &Compiled, fresh: bool) -> Result<Self> {
        let project = compiled.project;
        let root = &project.tree().root;
        // Artifacts stand for the toolchain, its flags and the dependencies; the other files for data that is read.
        // Listed again, since the build may have written a lock file.
        let files = project.workspace.files(&project.config.output);
        let others = files.iter().filter(|file| project.chapter(file).is_none());
        let stamp = |file: &PathBuf| {
            let metadata = root.join(file).metadata().ok();
            (
                file.clone(),
                metadata.map(|metadata| (metadata.len(), metadata.modified().ok())),
            )
        };
        let stamps: Vec<_> = others.chain(&compiled.artifacts).map(stamp).collect();
        let directory = project.scratch().join("passed");
        fs::create_dir_all(&directory)?;
        Ok(Self {
            directory,
            world: digest((env!("CARGO_PKG_VERSION"), root, stamps)),
            fresh,
        })
    }

    pub fn has_passed(&self, name: &Path, input: impl Hash) -> bool {
        !self.fresh && fs::read_to_string(self.file(name)).is_ok_and(|key| key == self.key(input))
    }

    /// A failure erases the last pass, which may have had the same input.
    pub fn record(&self, name: &Path, input: impl Hash, passed: bool) -> Result<()> {
        Ok(fs::write(
            self.file(name),
            if passed {
                self.key(input)
            } else {
                String::new()
            },
        )?)
    }

    fn file(&self, name: &Path) -> PathBuf {
        self.directory.join(format!("{:016x}", digest(name)))
    }

    fn key(&self, input: impl Hash) -> String {
        digest((self.world, input)).to_string()
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
