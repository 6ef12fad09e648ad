//! A throwaway crate named `toy`, with a book and one implemented RFC.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

const TOOLKIT: &str = env!("CARGO_BIN_EXE_mdbook-rfc");

pub const RFC: &str = "rfcs/0001-doubling.md";
pub const GUIDE: &str = "book/src/guide.md";
pub const CONFIG: &str = "book/book.toml";
pub const LIB: &str = "src/lib.rs";
pub const TESTS: &str = "tests/rfcs/doubling.rs";

pub const RFC_TEXT: &str = "\
# RFC 0001: Doubling

- Status: implemented
- Governs: `src/lib.rs`

## Problem

Numbers are too small.

## Design

```rust
assert_eq!(toy::double(2), 4);
```

## Guarantees

- Doubling adds a number
  to itself. Tests: `doubling::doubles`

## Alternatives

Shifting is obscure.
";

const BOOK_TOML: &str = r#"
[book]
title = "toy"
[build]
build-dir = "../target/book"
[preprocessor.rfc]
"#;

pub struct Fixture {
    directory: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let toy = Self {
            directory: TempDir::with_prefix("toy crate ").unwrap(),
        };
        toy.write(
            "Cargo.toml",
            "[package]\nname = \"toy\"\nversion = \"0.1.0\"\nedition = \"2024\"\n[workspace]\n",
        );
        toy.write(LIB, "pub fn double(x: u32) -> u32 { x + x }\n");
        toy.write("tests/rfcs/main.rs", "mod doubling;\n");
        toy.write(
            TESTS,
            "#[test]\nfn doubles() { assert_eq!(toy::double(3), 6); }\n",
        );
        toy.write(CONFIG, BOOK_TOML);
        toy.write("book/src/SUMMARY.md", "# Summary\n\n- [Guide](guide.md)\n");
        toy.write(GUIDE, "# Guide\n");
        toy.write(RFC, RFC_TEXT);
        toy
    }

    /// The same crate before its feature was written.
    pub fn accepted() -> Self {
        let toy = Self::new();
        toy.replace(RFC, "implemented", "accepted");
        toy.replace(LIB, "x + x", "todo!(\"{x}\")");
        toy.replace(TESTS, "#[test]", "#[test]\n#[ignore = \"RFC 0001\"]");
        toy
    }

    /// The same crate before it had a book or an RFC.
    pub fn bare() -> Self {
        let toy = Self::new();
        for directory in ["book", "rfcs", "tests"] {
            fs::remove_dir_all(toy.path(directory)).unwrap();
        }
        toy
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn append(&self, file: &str, text: &str) {
        self.write(file, &(self.read(file) + text));
    }

    pub fn replace(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks {old:?}");
        self.write(file, &text.replace(old, new));
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    /// Adds a copy of RFC 0001 under another number, with `header` in place of its status line.
    pub fn add_rfc(&self, number: u32, header: &str) -> String {
        let file = format!("rfcs/{number:04}-more.md");
        let text = RFC_TEXT.replace("0001: Doubling", &format!("{number:04}: More"));
        self.write(&file, &text.replace("- Status: implemented", header));
        file
    }

    /// Adds a pending guarantee to RFC 0001, with its failing test.
    pub fn add_pending_guarantee(&self) {
        let guarantee = "- (pending) It halves. Tests: `doubling::halves`\n\n## Alt";
        self.replace(RFC, "\n## Alt", guarantee);
        let test = "#[test]\n#[ignore = \"RFC 0001\"]\nfn halves() { panic!() }\n";
        self.append(TESTS, test);
    }

    /// Gives the files a byte order mark and CRLF line endings.
    pub fn save_as_windows(&self) {
        for file in [RFC, GUIDE, CONFIG, LIB, TESTS, "book/src/SUMMARY.md"] {
            let text = self.read(file).replace('\n', "\r\n");
            self.write(file, &format!("\u{feff}{text}"));
        }
    }

    /// Plants a fault, sees `check` catch it, and takes it out again.
    #[track_caller]
    pub fn catches(&self, file: &str, old: &str, new: &str, phrases: &[&str]) {
        let sound = self.read(file);
        self.replace(file, old, new);
        self.check().fails(&[phrases, &["help: "]].concat());
        self.write(file, &sound);
    }

    /// Makes the guide a heading and one block, whose fence is on line 3.
    pub fn example(&self, tags: &str, code: &str) {
        self.write(GUIDE, &format!("# Guide\n\n```{tags}\n{code}\n```\n"));
    }

    /// A command in the crate's root, with the toolkit on its `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let toolkit = Path::new(TOOLKIT).parent().unwrap().to_owned();
        let inherited = env::var_os("PATH").unwrap();
        let path =
            env::join_paths([toolkit].into_iter().chain(env::split_paths(&inherited))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).env("PATH", path);
        command
            .env_remove("CARGO_TARGET_DIR")
            .env("RUST_BACKTRACE", "0")
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        // Under a git hook, these would point the tests at the real repository.
        for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
            command.env_remove(name);
        }
        command
    }

    pub fn rfc(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(TOOLKIT).args(arguments))
    }

    pub fn check(&self) -> Run {
        self.rfc(&["check"])
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        Run::of(self.command("git").args(identity).args(arguments)).passes(&[])
    }

    /// Commits everything, and returns the short hash.
    pub fn commit(&self, subject: &str) -> String {
        self.write(".gitignore", "target\nCargo.lock\n");
        self.git(&["init", "--quiet"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", subject]);
        self.git(&["rev-parse", "--short", "HEAD"]).trim().into()
    }

    pub fn mdbook(&self, verb: &str) -> Run {
        Run::of(self.command("mdbook").args([verb, "book"]))
    }
}

/// A finished command. `text` is its stdout, then its stderr.
#[must_use]
pub struct Run {
    success: bool,
    text: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Self {
            success: output.status.success(),
            text,
        }
    }

    #[track_caller]
    pub fn passes(self, phrases: &[&str]) -> String {
        assert!(self.success, "expected success:\n{}", self.text);
        self.says(phrases)
    }

    #[track_caller]
    pub fn fails(self, phrases: &[&str]) -> String {
        assert!(!self.success, "expected failure:\n{}", self.text);
        self.says(phrases)
    }

    #[track_caller]
    fn says(self, phrases: &[&str]) -> String {
        for phrase in phrases {
            assert!(
                self.text.contains(phrase),
                "expected {phrase:?} in:\n{}",
                self.text
            );
        }
        self.text
    }
}
