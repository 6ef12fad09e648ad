//! The header and guarantees of one RFC.

use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};

use crate::document::Document;
use crate::report::{Location, Report};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Accepted,
    Implemented,
}

pub struct Guarantee {
    pub location: Location,
    pub marked_pending: bool,
    pub tests: Vec<String>,
}

pub struct Rfc {
    pub document: Document,
    pub number: u32,
    pub title: String,
    pub status: Status,
    pub guarantees: Vec<Guarantee>,
}

impl Rfc {
    /// Returns `None`, and says why in the report, when the RFC has no number or status.
    pub fn parse(document: Document, report: &mut Report) -> Option<Self> {
        let top = document.locate(0);
        let heading = document
            .text
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# RFC ")?.split_once(": "));
        let Some((Ok(number), title)) =
            heading.map(|(number, title)| (number.parse(), title.to_owned()))
        else {
            report.error(
                &top,
                "this RFC has no title",
                "start the file with `# RFC NNNN: Title`",
            );
            return None;
        };
        let mut status = None;
        let mut guarantees = Vec::new();
        for (section, location, item) in items(&document) {
            match (section.as_str(), item.as_str()) {
                ("", "Status: accepted") => status = Some(Status::Accepted),
                ("", "Status: implemented") => status = Some(Status::Implemented),
                ("Guarantees", _) => guarantees.push(Guarantee::parse(location, &item, report)),
                _ => {}
            }
        }
        let Some(status) = status else {
            report.error(
                &top,
                "this RFC has no known status",
                "add `- Status: accepted` or `implemented`",
            );
            return None;
        };
        Some(Self {
            document,
            number,
            title,
            status,
            guarantees,
        })
    }

    /// How tests, pages and messages refer to this RFC.
    pub fn label(&self) -> String {
        format!("RFC {:04}", self.number)
    }

    pub fn is_pending(&self, guarantee: &Guarantee) -> bool {
        self.status == Status::Accepted || guarantee.marked_pending
    }
}

impl Guarantee {
    fn parse(location: Location, item: &str, report: &mut Report) -> Self {
        let names = item.rsplit_once("Tests:").map_or("", |(_, names)| names);
        let tests: Vec<String> = names
            .split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect();
        if tests.is_empty() {
            report.error(
                &location,
                "this guarantee names no test",
                "end it with: Tests: `module::test_name`",
            );
        }
        Self {
            location,
            marked_pending: item.starts_with("(pending)"),
            tests,
        }
    }
}

/// Each outermost list item, with the title of its section.
fn items(document: &Document) -> Vec<(String, Location, String)> {
    let mut items = Vec::new();
    let mut section = String::new();
    let mut depth = 0;
    for (event, range) in document.events() {
        let source = &document.text[range.clone()];
        match event {
            Event::Start(Tag::Heading {
                level: HeadingLevel::H2,
                ..
            }) => {
                section = source.trim_start_matches('#').trim().to_owned();
            }
            Event::Start(Tag::Item) => {
                if depth == 0 {
                    let words: Vec<&str> = source.split_whitespace().skip(1).collect();
                    items.push((
                        section.clone(),
                        document.locate(range.start),
                        words.join(" "),
                    ));
                }
                depth += 1;
            }
            Event::End(TagEnd::Item) => depth -= 1,
            _ => {}
        }
    }
    items
}
