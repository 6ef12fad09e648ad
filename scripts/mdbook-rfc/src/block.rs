//! The Rust blocks of a document, and what their fences ask for.

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::document::Document;
use crate::report::Location;

#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    Succeeds,
    Panics,
    Compiles,
    FailsToCompile,
    Ignored,
}

pub struct Example {
    /// The line of the opening fence.
    pub location: Location,
    /// With hidden lines revealed.
    pub code: String,
    pub expectation: Expectation,
    pub pending: bool,
}

pub fn examples(document: &Document) -> Vec<Example> {
    let mut examples = Vec::new();
    let mut events = document.events();
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else {
            continue;
        };
        let mut text = String::new();
        for (event, _) in events
            .by_ref()
            .take_while(|(event, _)| *event != Event::End(TagEnd::CodeBlock))
        {
            if let Event::Text(piece) = event {
                text.push_str(&piece);
            }
        }
        let info = match &kind {
            CodeBlockKind::Fenced(info) => info.as_ref(),
            CodeBlockKind::Indented => "",
        };
        let tags: Vec<&str> = info
            .split([',', ' '])
            .filter(|tag| !tag.is_empty())
            .collect();
        if tags.first().is_some_and(|language| *language != "rust") {
            continue;
        }
        let expectation = tags.iter().find_map(|tag| match *tag {
            "should_panic" => Some(Expectation::Panics),
            "no_run" => Some(Expectation::Compiles),
            "compile_fail" => Some(Expectation::FailsToCompile),
            "ignore" => Some(Expectation::Ignored),
            _ => None,
        });
        examples.push(Example {
            location: document.locate(range.start),
            code: text.lines().map(|line| reveal(line) + "\n").collect(),
            expectation: expectation.unwrap_or(Expectation::Succeeds),
            pending: tags.contains(&"pending"),
        });
    }
    examples
}

/// Undoes rustdoc's hiding of a line behind `# `, keeping its columns.
fn reveal(line: &str) -> String {
    let code = line.trim_start();
    if code == "#" || code.starts_with("# ") || code.starts_with("##") {
        line.replacen('#', " ", 1)
    } else {
        line.to_owned()
    }
}
