//! Turns examples into programs.
//!
//! Linking dominates the cost of a small program, so examples are compiled together, one module each. An example that
//! spoils the batch is compiled alone, and only that verdict counts against it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Edition;
use cargo_metadata::diagnostic::Diagnostic;
use tempfile::TempDir;

use super::source::{Sheet, Source};
use crate::compiled::{Compiled, is_error};
use crate::markdown::block::Example;
use crate::parallel;

/// Tells a batch which of its examples to run.
const SELECT_VARIABLE: &str = "MDBOOK_RFC_EXAMPLE";

const BATCH: &str = "batch";

pub struct Compiler {
    root: PathBuf,
    directory: TempDir,
    flags: Vec<String>,
    edition: String,
    environment: BTreeMap<String, String>,
}

pub struct Program {
    executable: PathBuf,
    index: usize,
}

/// A program, or the compiler's errors.
pub type Built = Result<Program, Vec<Diagnostic>>;

impl Compiler {
    pub fn new(compiled: &Compiled) -> Result<Self> {
        let project = compiled.project;
        let (mut flags, mut environment, mut externs) =
            (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for setup in compiled.doctest_setups()? {
            for pair in setup.arguments.windows(2) {
                match (pair[0].as_str(), pair[1].split_once('=')) {
                    ("--extern", Some((name, _))) => {
                        drop(externs.insert(name.to_owned(), pair[1].clone()))
                    }
                    ("-L" | "--cfg", _) | ("-C", Some(("linker" | "link-arg", _))) => {
                        flags.extend_from_slice(pair)
                    }
                    _ => {}
                }
            }
            environment.extend(setup.environment);
        }
        flags.extend(
            externs
                .values()
                .map(|library| format!("--extern={library}")),
        );
        environment.extend(
            compiled
                .binaries
                .iter()
                .map(|(name, path)| (format!("CARGO_BIN_EXE_{name}"), path.clone())),
        );
        // Before 2018, every example would need an `extern crate`.
        let newest = project
            .workspace
            .targets()
            .map(|target| target.edition)
            .fold(Edition::E2018, Ord::max);
        Ok(Self {
            root: project.tree().root.clone(),
            directory: TempDir::new_in(project.scratch())?,
            flags,
            edition: project.config.edition.clone().unwrap_or(newest.to_string()),
            environment,
        })
    }

    /// Returns one result for each example, in order.
    pub fn build(&self, examples: &[&Example]) -> Result<Vec<Built>> {
        let sources: Vec<Source> = examples.iter().map(|example| Source::of(example)).collect();
        let mut batch: Vec<usize> = (0..sources.len())
            .filter(|&index| sources[index].can_share)
            .collect();
        while !batch.is_empty() {
            let errors = self.build_batch(&mut batch, &sources)?;
            if errors.is_empty() {
                break;
            }
            let size = batch.len();
            batch.retain(|&index| !errors.iter().any(|error| blames(error, &sources[index])));
            if batch.len() == size {
                batch.clear();
            }
        }
        let built = |index: usize| {
            let program = |name: &str| Program {
                executable: self.executable(name),
                index,
            };
            if batch.contains(&index) {
                return Ok(Ok(program(BATCH)));
            }
            let (name, mut sheet) = (format!("example_{index}"), Sheet::default());
            sheet.add(&sources[index]);
            let remap = self.write(&name, &sheet, &sources[index].home)?;
            let errors = self.rustc(
                &name,
                examples[index]
                    .tags
                    .edition
                    .as_ref()
                    .unwrap_or(&self.edition),
                &[remap],
            )?;
            Ok(if errors.is_empty() {
                Ok(program(&name))
            } else {
                Err(errors)
            })
        };
        parallel::map(examples.len(), built).into_iter().collect()
    }

    /// Drops from `batch` each example whose lines another has taken, as when a listing is included twice.
    fn build_batch(&self, batch: &mut Vec<usize>, sources: &[Source]) -> Result<Vec<Diagnostic>> {
        // rustc knows a file by its remapped name, and would read only the first of two that share one.
        let mut sheets = BTreeMap::<&Path, Sheet>::new();
        batch.retain(|&index| {
            let sheet = sheets.entry(&sources[index].home).or_default();
            let fits = sheet.has_room_for(&sources[index]);
            if fits {
                sheet.add_module(&format!("example_{index}"), &sources[index]);
            }
            fits
        });
        let (mut main, mut remaps) = (String::new(), Vec::new());
        for (index, (home, sheet)) in sheets.iter().enumerate() {
            remaps.push(self.write(&format!("sheet_{index}"), sheet, home)?);
            main += &format!("mod sheet_{index}; use sheet_{index}::*;\n");
        }
        let arms: String = batch
            .iter()
            .map(|index| format!("\"{index}\" => example_{index}::run_example(),\n"))
            .collect();
        main += &format!(
            "fn main() -> ::std::process::ExitCode {{
                match ::std::env::var({SELECT_VARIABLE:?}).unwrap().as_str() {{ {arms} _ => unreachable!() }}
            }}"
        );
        fs::write(self.file(BATCH, "rs"), main)?;
        self.rustc(BATCH, &self.edition, &remaps)
    }

    /// Writes a Rust file, and returns the flag that makes rustc call it `home`.
    fn write(&self, name: &str, sheet: &Sheet, home: &Path) -> Result<String> {
        let file = self.file(name, "rs");
        fs::write(&file, &sheet.text)?;
        Ok(format!(
            "--remap-path-prefix={}={}",
            file.display(),
            home.display()
        ))
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.directory.path().join(name).with_extension(extension)
    }

    fn executable(&self, name: &str) -> PathBuf {
        self.file(name, env::consts::EXE_EXTENSION)
    }

    /// Returns the errors, of which there are none if it built the program.
    fn rustc(&self, name: &str, edition: &str, remaps: &[String]) -> Result<Vec<Diagnostic>> {
        // In a file, since a large workspace would overflow a command line.
        let list = self.file(name, "arguments");
        fs::write(&list, [&self.flags, remaps].concat().join("\n"))?;

        let mut command = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        command
            .arg(self.file(name, "rs"))
            .arg("-o")
            .arg(self.executable(name))
            .arg(format!("@{}", list.display()));
        command.args(["--edition", edition, "--error-format=json", "-Awarnings"]);
        let output = command
            .current_dir(&self.root)
            .envs(&self.environment)
            .output()
            .context("cannot run rustc")?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<Diagnostic> = stderr
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .filter(is_error)
            .collect();
        ensure!(
            output.status.success() == errors.is_empty(),
            "rustc stopped ({}):\n{stderr}",
            output.status
        );
        Ok(errors)
    }

    pub fn command(&self, program: &Program) -> Command {
        let mut command = Command::new(&program.executable);
        command
            .current_dir(&self.root)
            .envs(&self.environment)
            .stdin(Stdio::null());
        command.env(SELECT_VARIABLE, program.index.to_string());
        command
    }
}

fn blames(error: &Diagnostic, source: &Source) -> bool {
    // An error inside a macro belongs to the place that called it.
    let mut spans = error.spans.iter().flat_map(|span| {
        std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span))
    });
    spans.any(|span| {
        source.home == Path::new(&span.file_name)
            && source.lines().any(|line| line == span.line_start)
    })
}
