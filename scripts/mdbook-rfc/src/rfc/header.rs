//! The list of fields under an RFC's title.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::{Item, Number};
use crate::markdown::Document;
use crate::report::{Location, Report};

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Proposed,
    Accepted,
    Implemented,
    Rejected,
    Superseded,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Status,
    Reason,
    SupersededBy,
    Supersedes,
    DependsOn,
    Governs,
    Authors,
    Discussion,
}

const STATUSES: [(Status, &str); 5] = [
    (Status::Proposed, "proposed"),
    (Status::Accepted, "accepted"),
    (Status::Implemented, "implemented"),
    (Status::Rejected, "rejected"),
    (Status::Superseded, "superseded"),
];

const FIELDS: [(Field, &str); 8] = [
    (Field::Status, "Status"),
    (Field::Reason, "Reason"),
    (Field::SupersededBy, "Superseded by"),
    (Field::Supersedes, "Supersedes"),
    (Field::DependsOn, "Depends on"),
    (Field::Governs, "Governs"),
    (Field::Authors, "Authors"),
    (Field::Discussion, "Discussion"),
];

pub struct Header {
    pub status: Status,
    pub entries: BTreeMap<Field, Entry>,
    /// Where the title and the fields end.
    pub end: usize,
}

pub struct Entry {
    pub location: Location,
    pub line_count: usize,
    pub value: String,
}

impl Header {
    pub(super) fn parse(document: &Document, items: &[Item], report: &mut Report) -> Option<Self> {
        let list = list_under_title(document).unwrap_or_default();
        let mut entries = BTreeMap::new();
        for item in items.iter().filter(|item| list.contains(&item.range.start)) {
            let (name, value) = item.text.split_once(':').unwrap_or((&item.text, ""));
            let Some(field) = find(&FIELDS, name, "field", &item.location, report) else {
                continue;
            };
            let line_count = document.text[item.range.clone()].lines().count();
            let entry = Entry {
                location: item.location.clone(),
                line_count,
                value: value.trim().to_owned(),
            };
            for word in entry
                .list()
                .filter(|word| field.holds_numbers() && word.parse::<Number>().is_err())
            {
                report.error(
                    &item.location,
                    format!("`{word}` is not an RFC's number"),
                    format!("write `- {field}: 0001, 0002`"),
                );
            }
            if entries.insert(field, entry).is_some() {
                report.error(
                    &item.location,
                    format!("`{field}` is given twice"),
                    "keep one",
                );
            }
        }
        let Some(entry) = entries.get(&Field::Status) else {
            report.error(
                &document.top(),
                "this RFC has no status",
                "put `- Status: proposed` under the title",
            );
            return None;
        };
        let status = find(&STATUSES, &entry.value, "status", &entry.location, report)?;
        Some(Self {
            status,
            entries,
            end: list.end,
        })
    }

    /// The line of a field, or failing that of the status.
    pub fn locate(&self, field: Field) -> &Location {
        &self
            .entries
            .get(&field)
            .unwrap_or(&self.entries[&Field::Status])
            .location
    }

    fn list(&self, field: Field) -> impl Iterator<Item = &str> {
        self.entries.get(&field).into_iter().flat_map(Entry::list)
    }

    pub fn numbers(&self, field: Field) -> Vec<Number> {
        self.list(field)
            .filter_map(|word| word.parse().ok())
            .collect()
    }

    pub fn governs(&self) -> impl Iterator<Item = &Path> {
        self.list(Field::Governs).map(Path::new)
    }
}

impl Entry {
    fn list(&self) -> impl Iterator<Item = &str> {
        self.value
            .split(',')
            .map(|word| word.trim().trim_matches('`'))
            .filter(|word| !word.is_empty())
    }
}

fn list_under_title(document: &Document) -> Option<Range<usize>> {
    let mut events = document
        .events()
        .skip_while(|(event, _)| !matches!(event, Event::End(TagEnd::Heading(_))));
    let (event, range) = events.nth(1)?;
    matches!(event, Event::Start(Tag::List(_))).then_some(range)
}

fn find<T: Copy>(
    table: &[(T, &str)],
    name: &str,
    kind: &str,
    place: &Location,
    report: &mut Report,
) -> Option<T> {
    let found = table
        .iter()
        .find(|(_, known)| known.eq_ignore_ascii_case(name.trim()));
    if found.is_none() {
        let names: Vec<&str> = table.iter().map(|(_, known)| *known).collect();
        report.error(
            place,
            format!("`{name}` is not a {kind}"),
            format!("use one of: {}", names.join(", ")),
        );
    }
    found.map(|(value, _)| *value)
}

impl Status {
    /// Whether the RFC binds the code.
    pub fn is_in_force(self) -> bool {
        matches!(self, Self::Accepted | Self::Implemented)
    }
}

impl Field {
    pub fn holds_numbers(self) -> bool {
        matches!(
            self,
            Self::DependsOn | Self::Supersedes | Self::SupersededBy
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(STATUSES[*self as usize].1)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(FIELDS[*self as usize].1)
    }
}
