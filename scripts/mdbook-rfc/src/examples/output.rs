//! An output block that is not what its example prints.

use anyhow::Result;
use similar::TextDiff;

use crate::markdown::block::Block;
use crate::report::{Location, Report};
use crate::tree::Tree;

pub struct Stale {
    /// The line of the opening fence.
    pub location: Location,
    indent: String,
    line_count: usize,
    /// Whether the lines stand between the fences on disk, and are not included.
    is_literal: bool,
    written: String,
    printed: String,
}

impl Stale {
    pub fn find(block: &Block, printed: &str) -> Option<Self> {
        let (written, printed) = (trimmed(&block.text()), trimmed(printed));
        (written != printed).then(|| Self {
            location: block.location.clone(),
            indent: block.indent.clone(),
            line_count: block.lines.len(),
            is_literal: block
                .lines
                .iter()
                .all(|(place, _)| place.file == block.location.file),
            written,
            printed,
        })
    }

    pub fn report(&self, report: &mut Report) {
        let diff = TextDiff::from_lines(&self.written, &self.printed);
        let lines: String = diff
            .iter_all_changes()
            .map(|change| format!("{} {change}", change.tag()))
            .collect();
        let remedy = if self.is_literal {
            "mend the code, or run `mdbook-rfc bless`"
        } else {
            "mend the code, or the included file"
        };
        report
            .error(
                &self.location,
                "this is not what the example prints",
                remedy,
            )
            .detail(&lines);
    }

    /// Stages the block's new text. Returns false if the text lives in another file, which may hold other things too.
    pub fn bless(&self, tree: &mut Tree) -> Result<bool> {
        if !self.is_literal {
            return Ok(false);
        }
        let opening = tree.line(&self.location)?;
        let start = opening.find(['`', '~']).unwrap_or_default();
        let mark = if opening[start..].starts_with('~') {
            '~'
        } else {
            '`'
        };
        let run = |line: &str| {
            line.trim_start()
                .chars()
                .take_while(|&letter| letter == mark)
                .count()
        };
        // The fence must be longer than any that the output holds.
        let length = self
            .printed
            .lines()
            .map(|line| run(line) + 1)
            .fold(run(&opening[start..]), usize::max);
        let fence = mark.to_string().repeat(length);
        let mut lines = vec![format!("{}{fence}output", &opening[..start])];
        // An escape keeps what looks like an include from being expanded.
        let escaped = self.printed.lines().map(|line| {
            if line.contains("}}") {
                line.replacen("{{#", "\\{{#", 1)
            } else {
                line.to_owned()
            }
        });
        lines.extend(
            escaped
                .chain([fence])
                .map(|line| format!("{}{line}", self.indent).trim_end().to_owned()),
        );
        tree.splice(&self.location, self.line_count + 2, &lines)?;
        Ok(true)
    }
}

/// Without the trailing space that editors strip and readers cannot see.
fn trimmed(text: &str) -> String {
    text.trim_end()
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}
