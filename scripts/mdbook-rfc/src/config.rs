//! What the toolkit reads from `book.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::report::Location;
use crate::tree::{Tree, normalize};

const DEFAULT_TIMEOUT_SECONDS: u64 = 300;

/// Paths start at the root of the workspace.
pub struct Config {
    pub file: PathBuf,
    pub source: PathBuf,
    pub output: PathBuf,
    pub edition: Option<String>,
    pub repository: Option<String>,
    pub smart_punctuation: bool,
    /// Whether mdBook is told to run the toolkit.
    pub is_preprocessor: bool,
    pub settings: Settings,
}

/// The table `[preprocessor.rfc]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub features: Vec<String>,
    pub languages: Vec<String>,
    timeout: Option<u64>,
    // The rest are mdBook's.
    command: IgnoredAny,
    before: IgnoredAny,
    after: IgnoredAny,
    renderers: IgnoredAny,
    optional: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BookToml {
    book: Table,
    build: Table,
    rust: Table,
    output: Outputs,
    preprocessor: Preprocessors,
}

/// The keys that matter in mdBook's own tables, no two of which share one.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Table {
    src: Option<PathBuf>,
    build_dir: Option<PathBuf>,
    edition: Option<String>,
    git_repository_url: Option<String>,
    smart_punctuation: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outputs {
    html: Table,
}

#[derive(Default, Deserialize)]
struct Preprocessors {
    rfc: Option<Settings>,
}

impl Config {
    pub fn read(tree: &Tree, book: &Path) -> Result<Self> {
        let file = book.join("book.toml");
        ensure!(
            tree.has(&file),
            "there is no {}; run `mdbook-rfc init`, or name the book with --book",
            file.display()
        );
        let text = tree.read(&file)?;
        let toml: BookToml = toml::from_str(&text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            anyhow!(
                "{}: {}\n  help: mend this setting",
                Location::new(&file, before.split('\n').count()),
                error.message()
            )
        })?;
        let directory = |given: Option<PathBuf>, default: &str| {
            normalize(&book.join(given.unwrap_or(default.into())))
        };
        Ok(Self {
            file,
            source: directory(toml.book.src, "src"),
            output: directory(toml.build.build_dir, "book"),
            edition: toml.rust.edition,
            repository: toml.output.html.git_repository_url,
            smart_punctuation: toml.output.html.smart_punctuation.unwrap_or(true),
            is_preprocessor: toml.preprocessor.rfc.is_some(),
            settings: toml.preprocessor.rfc.unwrap_or_default(),
        })
    }
}

impl Settings {
    /// How many seconds one example may run.
    pub fn timeout(&self) -> u64 {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)
    }
}
