//! Builds the workspace and its tests, and learns from Cargo how to link to them.
//!
//! Every build selects the whole workspace, so that tests and examples share one feature set and one build.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::camino::Utf8Path;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use cargo_metadata::{Artifact, Message, Target};
use serde::{Deserialize, Serialize};

use crate::project::Project;
use crate::report::{Location, Report};

/// When set, this program is standing in for rustdoc, and appends what it was given to the file so named.
const RECORD_VARIABLE: &str = "MDBOOK_RFC_RECORD";

pub struct Compiled<'a> {
    pub project: &'a Project,
    /// Every file that Cargo built or found up to date, those of dependencies too.
    pub artifacts: Vec<PathBuf>,
    /// The workspace's binaries, by name.
    pub binaries: BTreeMap<String, String>,
    pub test_programs: Vec<TestProgram>,
    /// Found before the build, which may replace the running program.
    toolkit: PathBuf,
}

/// One target, compiled as a test.
pub struct TestProgram {
    pub root: Location,
    /// Holds a hash, and so is unique.
    pub file_name: String,
    /// The flag with which Cargo selects it.
    pub selector: String,
    /// False where the manifest says `harness = false`.
    pub uses_libtest: bool,
}

/// What Cargo gives to the doctests of one library.
#[derive(Serialize, Deserialize)]
pub struct DoctestSetup {
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
}

impl<'a> Compiled<'a> {
    /// Returns `None`, and says why in the report, when the code does not compile.
    pub fn build(project: &'a Project, report: &mut Report) -> Result<Option<Self>> {
        let mut compiled = Self {
            project,
            artifacts: Vec::new(),
            binaries: BTreeMap::new(),
            test_programs: Vec::new(),
            toolkit: env::current_exe()?,
        };
        let mut command = compiled.cargo("build");
        // Unlike `cargo test`, this builds the plain binaries even where there is no integration test.
        command.args([
            "--profile=test",
            "--tests",
            "--bins",
            "--quiet",
            "--message-format=json",
        ]);
        let output = command.output().context("cannot run cargo")?;
        let mut errors = Vec::new();
        for message in Message::parse_stream(output.stdout.as_slice()) {
            match message? {
                Message::CompilerArtifact(artifact) => {
                    match &artifact.executable {
                        Some(path) if artifact.profile.test => compiled
                            .test_programs
                            .push(TestProgram::new(project, &artifact, path)?),
                        Some(path) => {
                            let name = artifact.target.name;
                            compiled.binaries.insert(name, path.to_string());
                        }
                        None => {}
                    }
                    compiled
                        .artifacts
                        .extend(artifact.filenames.into_iter().map(PathBuf::from));
                }
                // A library and its unit tests give the same errors.
                Message::CompilerMessage(message)
                    if is_error(&message.message) && !errors.contains(&message.message) =>
                {
                    errors.push(message.message);
                }
                _ => {}
            }
        }
        compiled.artifacts.sort();
        if output.status.success() {
            return Ok(Some(compiled));
        }
        let span = errors
            .iter()
            .flat_map(|error| &error.spans)
            .find(|span| span.is_primary);
        let place = span.map_or(Location::new("Cargo.toml", 1), |span| {
            Location::new(&span.file_name, span.line_start)
        });
        report
            .error(
                &place,
                "the code does not compile, which is not the same as failing",
                "mend it, or add the signatures that the tests need",
            )
            .detail(&(rendered(&errors) + &String::from_utf8_lossy(&output.stderr)));
        Ok(None)
    }

    pub fn cargo(&self, verb: &str) -> Command {
        let Project {
            workspace, config, ..
        } = self.project;
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        command
            .args([verb, "--workspace", "--target-dir"])
            .arg(&workspace.target_directory);
        command.args(
            config
                .settings
                .features
                .iter()
                .map(|feature| format!("--features={feature}")),
        );
        // `cargo run` sets these, and a build script that watches one would run again at each change.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&workspace.tree.root)
            .stdin(Stdio::null());
        command
    }

    /// The target directory may hold many builds of one crate, and only Cargo knows which belong together. So Cargo is
    /// asked to run the doctests with this program as its rustdoc.
    pub fn doctest_setups(&self) -> Result<Vec<DoctestSetup>> {
        let is_library =
            |target: &Target| target.is_lib() || target.is_rlib() || target.is_proc_macro();
        if !self.project.workspace.targets().any(is_library) {
            return Ok(Vec::new());
        }
        let record = tempfile::NamedTempFile::new()?;
        let mut command = self.cargo("test");
        command
            .args(["--doc", "--quiet"])
            .env("RUSTDOC", &self.toolkit)
            .env(RECORD_VARIABLE, record.path());
        let output = command.output()?;
        ensure!(
            output.status.success(),
            "cannot build the libraries:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        fs::read_to_string(record.path())?
            .lines()
            .map(|line| Ok(serde_json::from_str(line)?))
            .collect()
    }
}

impl TestProgram {
    fn new(project: &Project, artifact: &Artifact, executable: &Utf8Path) -> Result<Self> {
        let (tree, target) = (project.tree(), &artifact.target);
        let kinds = [
            (target.is_test(), "test"),
            (target.is_bin(), "bin"),
            (target.is_bench(), "bench"),
            (target.is_example(), "example"),
        ];
        let kind = kinds.into_iter().find_map(|(is, kind)| is.then_some(kind));
        // Cargo's metadata leaves `harness` out.
        let manifest: serde_json::Value =
            toml::from_str(&tree.read(artifact.manifest_path.as_ref())?)?;
        let table = match kind {
            Some(kind) => manifest[kind]
                .as_array()
                .and_then(|tables| tables.iter().find(|table| table["name"] == target.name)),
            None => manifest.get("lib"),
        };
        Ok(Self {
            root: Location::new(tree.relative(&target.src_path), 1),
            file_name: executable.file_name().unwrap_or_default().to_owned(),
            selector: kind.map_or("--lib".to_owned(), |kind| {
                format!("--{kind}={}", target.name)
            }),
            uses_libtest: table.is_none_or(|table| table["harness"] != false),
        })
    }
}

pub fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.level == DiagnosticLevel::Error && !diagnostic.message.starts_with("aborting due to")
}

pub fn rendered(errors: &[Diagnostic]) -> String {
    errors
        .iter()
        .filter_map(|error| error.rendered.as_deref())
        .collect()
}

/// The other half of [`Compiled::doctest_setups`]. Returns `None` when this is an ordinary run.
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
