//! Makes an example into a Rust file, with each line where the author's file has it.

use std::path::PathBuf;

use crate::markdown::block::Example;
use crate::markdown::fence::Expectation;
use crate::rust::{self, is, mentions};

/// Code with one of these words could tell that it is a module, or reach the modules beside it.
const CRATE_WIDE: [&str; 11] = [
    "crate",
    "super",
    "extern",
    "macro_export",
    "no_mangle",
    "export_name",
    "global_allocator",
    "module_path",
    "type_name",
    "type_name_of_val",
    "no_std",
];

/// The code of one example, with a `main`.
pub struct Source {
    /// Each piece, with the line of `home` on which it belongs, or 0 if it has none.
    pieces: Vec<(usize, String)>,
    /// The file whose lines it keeps.
    pub home: PathBuf,
    /// Whether it behaves the same as one module among many.
    pub can_share: bool,
}

/// A Rust file in the making.
#[derive(Default)]
pub struct Sheet {
    pub text: String,
    finished_lines: usize,
}

impl Source {
    pub fn of(example: &Example) -> Self {
        let lines: Vec<_> = example.lines().collect();
        // Of code that is partly included, the middle most likely belongs to the larger part.
        let home = lines
            .get(lines.len() / 2)
            .map_or(&example.block.location, |(place, _)| place)
            .file
            .clone();
        let code = example.code();
        let tokens = rust::tokens(&code);
        let (open, close) = wrapper(&code, tokens.as_deref().unwrap_or_default());

        // `main` opens after the lines that must stand at the root of a crate.
        let head = lines
            .iter()
            .take_while(|(_, line)| is_prelude(line) || is_comment(line))
            .count();
        let prelude = lines[..head]
            .iter()
            .rposition(|(_, line)| is_prelude(line))
            .map_or(0, |last| last + 1);
        let mut pieces: Vec<_> = lines
            .into_iter()
            .map(|(place, line)| (if place.file == home { place.line } else { 0 }, line))
            .collect();
        pieces.insert(prelude, (0, open.to_owned()));
        pieces.push((0, close.to_owned()));

        let can_share = prelude == 0
            && example.tags.edition.is_none()
            && example.tags.expectation != Expectation::FailsToCompile
            && tokens.is_some_and(|tokens| !mentions(tokens, &CRATE_WIDE));
        Self {
            pieces,
            home,
            can_share,
        }
    }

    /// The lines of `home` that it holds.
    pub fn lines(&self) -> impl Iterator<Item = usize> {
        self.pieces
            .iter()
            .map(|(line, _)| *line)
            .filter(|line| *line > 0)
    }
}

impl Sheet {
    /// Whether the lines on which `source` belongs are still free.
    pub fn has_room_for(&self, source: &Source) -> bool {
        source.lines().all(|line| line > self.finished_lines)
    }

    pub fn add(&mut self, source: &Source) {
        for (line, piece) in &source.pieces {
            let padding = line.saturating_sub(self.finished_lines + 1);
            self.text += &"\n".repeat(padding);
            self.text += piece;
            self.finished_lines += padding + usize::from(piece.ends_with('\n'));
        }
    }

    /// Adds `source` as a module, whose function `run_example` stands for its `main`.
    pub fn add_module(&mut self, name: &str, source: &Source) {
        self.text += &format!(" pub mod {name} {{ ");
        self.add(source);
        self.text += " pub fn run_example() -> ::std::process::ExitCode { ::std::process::Termination::report(main()) } }";
    }
}

fn is_prelude(line: &str) -> bool {
    ["#![", "#[macro_use]", "extern crate "]
        .iter()
        .any(|start| line.trim_start().starts_with(start))
}

fn is_comment(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with("//")
}

/// What goes before and after the code to give it a `main`.
fn wrapper(code: &str, tokens: &[proc_macro2::TokenTree]) -> (&'static str, &'static str) {
    const FALLIBLE: &str =
        "fn main() -> ::std::result::Result<(), ::std::boxed::Box<dyn ::std::error::Error>> {";
    let last_line = code
        .trim_end()
        .lines()
        .last()
        .unwrap_or_default()
        .trim_start();
    if tokens
        .windows(2)
        .any(|pair| is(&pair[0], "fn") && is(&pair[1], "main"))
    {
        ("", "")
    } else if last_line.starts_with("Ok::<") && last_line.ends_with("(())") {
        (
            "fn main() -> ::std::result::Result<(), impl ::std::fmt::Debug> {",
            "}",
        )
    } else if last_line == "Ok(())" {
        (FALLIBLE, "}")
    } else if mentions(tokens.iter().cloned(), &["?"]) {
        (FALLIBLE, "; Ok(()) }")
    } else {
        ("fn main() {", "}")
    }
}
