//! Problems, each with its place in the author's file and its remedy.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};

/// A line of a file. The path starts at the root of the workspace, and lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
}

impl Location {
    pub fn new(file: impl Into<PathBuf>, line: usize) -> Self {
        Self {
            file: file.into(),
            line,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

pub struct Problem {
    location: Location,
    message: String,
    remedy: String,
    detail: String,
}

impl Problem {
    /// Attaches what a compiler or a test printed.
    pub fn detail(&mut self, text: &str) {
        self.detail = text.trim_start_matches('\n').trim_end().to_owned();
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}: error: {}", self.location, self.message)?;
        for line in self.detail.lines() {
            writeln!(formatter, "    {line}")?;
        }
        writeln!(formatter, "  help: {}", self.remedy)
    }
}

#[derive(Default)]
pub struct Report {
    problems: Vec<Problem>,
    summaries: Vec<String>,
}

impl Report {
    pub fn error(
        &mut self,
        location: &Location,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> &mut Problem {
        self.problems.push_mut(Problem {
            location: location.clone(),
            message: visible(&message.into()),
            remedy: remedy.into(),
            detail: String::new(),
        })
    }

    /// Adds a line that says how much was checked, so that a run that checked nothing shows.
    pub fn summary(&mut self, line: String) {
        self.summaries.push(line);
    }

    pub fn merge(&mut self, other: Self) {
        self.problems.extend(other.problems);
        self.summaries.extend(other.summaries);
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Prints the report, and fails if it holds a problem. Stdout is left alone, since mdBook reads it.
    pub fn finish(mut self) -> Result<()> {
        self.problems.sort_by(|a, b| a.location.cmp(&b.location));
        for problem in &self.problems {
            eprintln!("{problem}");
        }
        for line in &self.summaries {
            eprintln!("{line}");
        }
        match self.problems.len() {
            0 => Ok(()),
            1 => bail!("found 1 problem"),
            count => bail!("found {count} problems"),
        }
    }
}

/// Spells out what cannot be seen, such as a no-break space, since that may be the very fault.
fn visible(text: &str) -> String {
    let spell = |letter: char| match letter {
        '\'' | '"' | '\\' | '\n' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}
