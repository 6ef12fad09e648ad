//! Turns examples into programs.
//!
//! Linking dominates the cost of a small program, so examples are compiled together, one module each. An example that
//! spoils the batch is compiled alone, and only that verdict counts against it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use tempfile::TempDir;

use crate::block::{Example, Expectation};
use crate::project::Project;

/// Tells a batch which of its examples to run.
const SELECT_VARIABLE: &str = "MDBOOK_RFC_EXAMPLE";

pub struct Compiler {
    root: PathBuf,
    directory: TempDir,
    flags: Vec<String>,
    environment: BTreeMap<String, String>,
}

pub struct Program {
    executable: PathBuf,
    index: usize,
}

/// A program, or the compiler's errors.
pub type Built = Result<Program, String>;

impl Compiler {
    pub fn new(project: &Project) -> Result<Self> {
        let workspace = &project.workspace;
        let mut flags = Vec::new();
        let mut environment = BTreeMap::new();
        let mut externs = BTreeMap::new();
        let mut edition = "2024".to_owned();
        for setup in workspace.doctest_setups()? {
            for pair in setup.arguments.windows(2) {
                if let Some(given) = pair[0].strip_prefix("--edition=") {
                    edition = given.to_owned();
                }
                match (pair[0].as_str(), pair[1].split_once('=')) {
                    ("--extern", Some((name, _))) => {
                        drop(externs.insert(name.to_owned(), pair[1].clone()))
                    }
                    ("-L", _) => flags.extend_from_slice(pair),
                    _ => {}
                }
            }
            environment.extend(setup.environment);
        }
        flags.push(format!("--edition={edition}"));
        flags.extend(
            externs
                .values()
                .map(|library| format!("--extern={library}")),
        );
        fs::create_dir_all(&workspace.scratch)?;
        Ok(Self {
            root: workspace.root.clone(),
            directory: TempDir::new_in(&workspace.scratch)?,
            flags,
            environment,
        })
    }

    /// Returns one result for each example, in order.
    pub fn build(&self, examples: &[Example]) -> Result<Vec<Built>> {
        for (index, example) in examples.iter().enumerate() {
            fs::write(self.source(index), source(example))?;
        }
        let mut batch: Vec<usize> = (0..examples.len())
            .filter(|&index| examples[index].expectation != Expectation::FailsToCompile)
            .collect();
        let executable = self
            .directory
            .path()
            .join("batch")
            .with_extension(env::consts::EXE_EXTENSION);
        while !batch.is_empty() {
            let main = self.directory.path().join("batch.rs");
            fs::write(&main, batch_source(&batch))?;
            let Err(errors) = self.rustc(&main, &executable, &batch, examples)? else {
                break;
            };
            let size = batch.len();
            batch.retain(|&index| {
                !errors
                    .iter()
                    .any(|error| points_at(error, &examples[index]))
            });
            if batch.len() == size {
                batch.clear();
            }
        }
        let built = |index| {
            if batch.contains(&index) {
                Ok(Ok(Program {
                    executable: executable.clone(),
                    index,
                }))
            } else {
                self.build_alone(index, examples)
            }
        };
        (0..examples.len()).map(built).collect()
    }

    fn build_alone(&self, index: usize, examples: &[Example]) -> Result<Built> {
        let executable = self
            .source(index)
            .with_extension(env::consts::EXE_EXTENSION);
        Ok(
            match self.rustc(&self.source(index), &executable, &[index], examples)? {
                Ok(()) => Ok(Program { executable, index }),
                Err(errors) => Err(errors
                    .into_iter()
                    .filter_map(|error| error.rendered)
                    .collect()),
            },
        )
    }

    fn rustc(
        &self,
        main: &Path,
        executable: &Path,
        members: &[usize],
        examples: &[Example],
    ) -> Result<Result<(), Vec<Diagnostic>>> {
        let mut command = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        command
            .arg(main)
            .arg("-o")
            .arg(executable)
            .args(&self.flags)
            .args(["--error-format=json", "-Awarnings"]);
        for &index in members {
            let (from, to) = (self.source(index), &examples[index].location.file);
            command.arg(format!(
                "--remap-path-prefix={}={}",
                from.display(),
                to.display()
            ));
        }
        let output = command
            .current_dir(&self.root)
            .envs(&self.environment)
            .output()
            .context("cannot run rustc")?;
        if output.status.success() {
            return Ok(Ok(()));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<Diagnostic> = stderr
            .lines()
            .filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok())
            .filter(|error| {
                error.level == DiagnosticLevel::Error
                    && !error.message.starts_with("aborting due to")
            })
            .collect();
        anyhow::ensure!(
            !errors.is_empty(),
            "rustc stopped ({}):\n{stderr}",
            output.status
        );
        Ok(Err(errors))
    }

    fn source(&self, index: usize) -> PathBuf {
        self.directory.path().join(format!("example_{index}.rs"))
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

/// A file that works as a program and as a module, with each line of code where the Markdown file has it.
fn source(example: &Example) -> String {
    let code = &example.code;
    let (open, close) = if code
        .lines()
        .any(|line| line.trim_start().starts_with("fn main("))
    {
        ("", "")
    } else if code.trim_end().ends_with("(())")
        && code
            .lines()
            .last()
            .is_some_and(|line| line.trim_start().starts_with("Ok::<"))
    {
        (
            "fn main() -> ::std::result::Result<(), impl ::std::fmt::Debug> {",
            "}",
        )
    } else if code.contains('?') {
        (
            "fn main() -> ::std::result::Result<(), Box<dyn ::std::error::Error>> {",
            "; Ok(()) }",
        )
    } else {
        ("fn main() {", "}")
    };
    let padding = "\n".repeat(example.location.line - 1);
    format!(
        "{padding}{open}\n{code}{close} \
         pub fn run_example() -> ::std::process::ExitCode {{ ::std::process::Termination::report(main()) }}\n"
    )
}

fn batch_source(members: &[usize]) -> String {
    let (mut modules, mut arms) = (String::new(), String::new());
    for index in members {
        let _ = writeln!(modules, "mod example_{index};");
        let _ = writeln!(arms, "{index} => example_{index}::run_example(),");
    }
    format!(
        "{modules}fn main() -> std::process::ExitCode {{
            match std::env::var({SELECT_VARIABLE:?}).unwrap().parse::<usize>().unwrap() {{ {arms} _ => unreachable!() }}
        }}"
    )
}

fn points_at(error: &Diagnostic, example: &Example) -> bool {
    let first = example.location.line;
    let lines = first..=first + example.code.lines().count() + 1;
    // An error inside a macro belongs to the place that called it.
    let mut spans = error.spans.iter().flat_map(|span| {
        std::iter::successors(Some(span), |span| Some(&span.expansion.as_ref()?.span))
    });
    spans.any(|span| {
        Path::new(&span.file_name) == example.location.file && lines.contains(&span.line_start)
    })
}
