//! One RFC: its header, sections and guarantees.

mod guarantee;
mod header;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};
use serde::Serialize;

pub use self::guarantee::{Guarantee, PENDING_MARK};
pub use self::header::{Field, Header, Status};
use crate::markdown::Document;
use crate::report::{Location, Report};

/// Shown as tests, pages and messages refer to it: `RFC 0042`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Number(pub u32);

pub struct Rfc {
    pub document: Document,
    pub number: Number,
    pub title: String,
    pub header: Header,
    pub sections: Vec<Section>,
    pub guarantees: Vec<Guarantee>,
}

pub struct Section {
    pub title: String,
    pub location: Location,
    pub body: Range<usize>,
}

/// An outermost list item.
struct Item {
    location: Location,
    /// From after the bullet to the last word.
    range: Range<usize>,
    /// On one line.
    text: String,
}

impl Rfc {
    /// Returns `None`, and says why in the report, when the RFC has no number or status.
    pub fn parse(document: Document, report: &mut Report) -> Option<Self> {
        let first_line = document
            .text
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default();
        let heading = first_line
            .strip_prefix("# RFC ")
            .and_then(|rest| rest.split_once(": "));
        let Some((Ok(number), title)) =
            heading.map(|(number, title)| (number.parse(), title.trim().to_owned()))
        else {
            let number = Number::of_file(&document.path).unwrap_or(Number(1));
            report.error(
                &document.top(),
                format!("this RFC has no title, but starts with `{first_line}`"),
                format!("start the file with `# {number}: Title`"),
            );
            return None;
        };
        let sections = sections(&document);
        let items = items(&document);
        let header = Header::parse(&document, &items, report)?;
        let is_guarantee = |item: &&Item| {
            sections.iter().any(|section| {
                section.title == "Guarantees" && section.body.contains(&item.range.start)
            })
        };
        let guarantees = items
            .iter()
            .filter(is_guarantee)
            .map(|item| Guarantee::parse(&document, item, header.status))
            .collect();
        Some(Self {
            document,
            number,
            title,
            header,
            sections,
            guarantees,
        })
    }

    pub fn status(&self) -> Status {
        self.header.status
    }

    /// The guarantees that the gate checks, which are none unless the RFC is in force.
    pub fn binding(&self) -> &[Guarantee] {
        if self.status().is_in_force() {
            &self.guarantees
        } else {
            &[]
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = &Guarantee> {
        self.binding()
            .iter()
            .filter(|guarantee| guarantee.is_pending)
    }

    pub fn pending_tests(&self) -> impl Iterator<Item = &str> {
        self.pending()
            .flat_map(|guarantee| &guarantee.tests)
            .map(String::as_str)
    }

    /// How many guarantees are held, and how many pending.
    pub fn tally(&self) -> (usize, usize) {
        let pending = self.pending().count();
        (self.binding().len() - pending, pending)
    }

    /// Whether code may still be missing under this RFC.
    pub fn is_unfinished(&self) -> bool {
        self.status() == Status::Accepted || self.pending().next().is_some()
    }

    pub fn governs(&self, file: &Path) -> bool {
        self.status().is_in_force() && self.header.governs().any(|path| file.starts_with(path))
    }
}

impl Number {
    /// The number in a file name of the form `NNNN-name.md`.
    pub fn of_file(path: &Path) -> Option<Self> {
        let (digits, _) = path
            .file_name()?
            .to_str()?
            .strip_suffix(".md")?
            .split_once('-')?;
        digits
            .parse()
            .ok()
            .filter(|number: &Self| number.digits() == digits)
    }

    pub fn digits(self) -> String {
        format!("{:04}", self.0)
    }
}

impl std::str::FromStr for Number {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches("RFC ").parse().map(Self)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "RFC {}", self.digits())
    }
}

fn sections(document: &Document) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for (event, range) in document.events() {
        if let Event::Start(Tag::Heading {
            level: HeadingLevel::H2,
            ..
        }) = event
        {
            if let Some(last) = sections.last_mut() {
                last.body.end = range.start;
            }
            let title = document.text[range.clone()]
                .trim_matches(|mark: char| "#-".contains(mark) || mark.is_whitespace());
            sections.push(Section {
                title: title.to_owned(),
                location: document.locate(range.start),
                body: range.end..document.text.len(),
            });
        }
    }
    sections
}

fn items(document: &Document) -> Vec<Item> {
    let mut items = Vec::new();
    let mut depth = 0;
    for (event, range) in document.events() {
        match event {
            Event::Start(Tag::Item) => {
                if depth == 0 {
                    let source = document.text[range.clone()].trim_end();
                    let text = source
                        .trim_start()
                        .split_once(char::is_whitespace)
                        .map_or("", |(_, text)| text.trim_start());
                    let end = range.start + source.len();
                    items.push(Item {
                        location: document.locate(range.start),
                        range: end - text.len()..end,
                        text: one_line(text),
                    });
                }
                depth += 1;
            }
            Event::End(TagEnd::Item) => depth -= 1,
            _ => {}
        }
    }
    items
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
