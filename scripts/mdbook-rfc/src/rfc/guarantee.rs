//! An item under an RFC's Guarantees heading.

use std::ops::Range;

use super::{Item, Status, one_line};
use crate::markdown::Document;
use crate::report::Location;

pub const PENDING_MARK: &str = "(pending)";
const TESTS_MARK: &str = "Tests:";

pub struct Guarantee {
    pub location: Location,
    /// The whole item but its bullet.
    pub range: Range<usize>,
    /// The part of `range` that states the guarantee, between its mark and its tests.
    pub statement: Range<usize>,
    pub text: String,
    pub is_marked: bool,
    /// By its mark, or by the status of its RFC.
    pub is_pending: bool,
    pub tests: Vec<String>,
    /// Words among the tests that are not in backticks, and may be a test that nothing checks.
    pub stray: String,
}

impl Guarantee {
    pub(super) fn parse(document: &Document, item: &Item, status: Status) -> Self {
        let source = &document.text[item.range.clone()];
        let (statement, names) = source.rsplit_once(TESTS_MARK).unwrap_or((source, ""));
        let unmarked = statement.trim_start_matches(PENDING_MARK);
        let is_marked = unmarked.len() < statement.len();
        let between = names
            .split('`')
            .step_by(2)
            .flat_map(|text| text.split(|mark: char| ",.;".contains(mark) || mark.is_whitespace()));
        let end = item.range.start + statement.len();
        Self {
            location: item.location.clone(),
            range: item.range.clone(),
            statement: end - unmarked.len()..end,
            text: one_line(unmarked),
            is_marked,
            is_pending: is_marked || status == Status::Accepted,
            tests: names
                .split('`')
                .skip(1)
                .step_by(2)
                .map(str::to_owned)
                .collect(),
            stray: one_line(
                &between
                    .filter(|word| *word != "and")
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
        }
    }

    /// A word for its state, in an RFC of this status.
    pub fn state(&self, status: Status) -> &'static str {
        match (status.is_in_force(), self.is_pending) {
            (true, true) => "pending",
            (true, false) => "held",
            (false, _) => "unchecked",
        }
    }
}
