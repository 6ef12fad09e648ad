//! Everything that is asked of Cargo.
//!
//! Every build selects the whole workspace, so that tests and examples share one feature set and one build.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package, Target};
use serde::{Deserialize, Serialize};

/// When set, this program is standing in for rustdoc, and appends what it was given to the file so named.
const RECORD_VARIABLE: &str = "MDBOOK_RFC_RECORD";

pub struct Workspace {
    pub root: PathBuf,
    /// Where the toolkit keeps its own files, inside Cargo's target directory.
    pub scratch: PathBuf,
    pub packages: Vec<Package>,
    /// Found at the start, since a build of this workspace may replace the running program.
    toolkit: PathBuf,
}

/// What Cargo gives to the doctests of one library.
#[derive(Serialize, Deserialize)]
pub struct DoctestSetup {
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

impl Workspace {
    pub fn find() -> Result<Self> {
        let metadata = MetadataCommand::new()
            .no_deps()
            .exec()
            .context("cannot find a Cargo workspace here")?;
        Ok(Self {
            root: metadata.workspace_root.into(),
            scratch: metadata.target_directory.join("mdbook-rfc").into(),
            packages: metadata.packages,
            toolkit: env::current_exe()?,
        })
    }

    pub fn cargo_test(&self) -> Command {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        command
            .args(["test", "--workspace"])
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    /// Builds the libraries and learns how to link to them.
    ///
    /// The target directory may hold many builds of one crate, and only Cargo knows which belong together. So Cargo is
    /// asked to run the doctests with this program as its rustdoc.
    pub fn doctest_setups(&self) -> Result<Vec<DoctestSetup>> {
        if !self
            .packages
            .iter()
            .flat_map(|package| &package.targets)
            .any(is_library)
        {
            return Ok(Vec::new());
        }
        let record = tempfile::NamedTempFile::new()?;
        let mut command = self.cargo_test();
        command
            .args(["--doc", "--quiet"])
            .env("RUSTDOC", &self.toolkit)
            .env(RECORD_VARIABLE, record.path());
        ensure!(
            command.stdout(Stdio::null()).status()?.success(),
            "the crate does not compile"
        );
        fs::read_to_string(record.path())?
            .lines()
            .map(|line| Ok(serde_json::from_str(line)?))
            .collect()
    }
}

fn is_library(target: &Target) -> bool {
    target.is_lib() || target.is_rlib() || target.is_proc_macro()
}

/// The other half of [`Workspace::doctest_setups`]. Returns `None` when this is an ordinary run.
pub fn stand_in_for_rustdoc() -> Option<Result<()>> {
    let record = env::var_os(RECORD_VARIABLE)?;
    let is_from_cargo = |name: &str| {
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || name.ends_with("LIBRARY_PATH")
            || name == "PATH"
    };
    let setup = DoctestSetup {
        arguments: env::args().skip(1).collect(),
        environment: env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| is_from_cargo(name))
            .collect(),
    };
    let append = || {
        Ok(writeln!(
            fs::File::options().append(true).open(record)?,
            "{}",
            serde_json::to_string(&setup)?
        )?)
    };
    Some(append())
}
