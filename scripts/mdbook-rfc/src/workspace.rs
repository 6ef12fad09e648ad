//! A Cargo workspace: its packages, and which of its files are source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{MetadataCommand, Package, Target};

use crate::tree::{Tree, has_extension, parent};

#[derive(Clone)]
pub struct Workspace {
    pub tree: Tree,
    pub target_directory: PathBuf,
    pub packages: Vec<Package>,
}

impl Workspace {
    pub fn find(directory: &Path) -> Result<Self> {
        let metadata = MetadataCommand::new()
            .current_dir(directory)
            .no_deps()
            .exec()
            .context("cannot find a Cargo workspace here")?;
        Ok(Self {
            tree: Tree::new(metadata.workspace_root.as_ref()),
            target_directory: metadata.target_directory.into(),
            packages: metadata.packages,
        })
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.packages.iter().flat_map(|package| &package.targets)
    }

    pub fn directory_of(&self, package: &Package) -> PathBuf {
        self.tree.relative(parent(package.manifest_path.as_ref()))
    }

    pub fn package_at(&self, directory: &Path) -> Option<&Package> {
        self.packages
            .iter()
            .find(|package| self.directory_of(package) == directory)
    }

    /// Every file but those that Cargo builds, or mdBook into `book_output`.
    pub fn files(&self, book_output: &Path) -> Vec<PathBuf> {
        self.tree.files(&[
            "target".into(),
            self.tree.relative(&self.target_directory),
            book_output.into(),
        ])
    }

    /// Those of `files` that belong to a library, a binary or a build script.
    pub fn sources<'a>(&self, files: &'a [PathBuf]) -> Vec<&'a Path> {
        let mut is_source = vec![false; files.len()];
        for package in &self.packages {
            let home = self.directory_of(package);
            let unshipped = ["tests", "benches", "examples"].map(|name| home.join(name));
            for target in package
                .targets
                .iter()
                .filter(|t| !(t.is_test() || t.is_bench() || t.is_example()))
            {
                let root = self.tree.relative(&target.src_path);
                for (file, is_source) in files.iter().zip(&mut is_source) {
                    *is_source |= if parent(&root) != home {
                        file.starts_with(parent(&root))
                    } else if target.is_custom_build() {
                        *file == root
                    } else {
                        // A crate root beside its manifest shares the directory with much that is not source.
                        file.starts_with(&home)
                            && has_extension(file, "rs")
                            && !unshipped
                                .iter()
                                .any(|directory| file.starts_with(directory))
                    };
                }
            }
        }
        files
            .iter()
            .zip(is_source)
            .filter_map(|(file, is_source)| is_source.then_some(file.as_path()))
            .collect()
    }
}
