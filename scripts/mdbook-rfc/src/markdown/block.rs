//! The code blocks of a document, and the examples that they make.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex_lite::Regex;

use super::Document;
use super::fence::{Fence, Tags};
use super::link::COMMENT;
use crate::report::{Location, Report};

static FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t>]*(```+|~~~+|``rust\b)[^`\n]*$").unwrap());

pub struct Block {
    /// The line of the opening fence.
    pub location: Location,
    pub range: Range<usize>,
    /// What follows the opening fence.
    pub info: String,
    /// What starts each line, when the block is in a list or a quotation.
    pub indent: String,
    pub lines: Vec<(Location, String)>,
    is_closed: bool,
}

pub struct Example {
    pub block: Block,
    pub tags: Tags,
    /// The block that says what it prints.
    pub output: Option<Block>,
}

pub fn blocks(document: &Document) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut events = document.events();
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else {
            continue;
        };
        let mut lines: Vec<(Location, String)> = Vec::new();
        for (event, piece) in events
            .by_ref()
            .take_while(|(event, _)| *event != Event::End(TagEnd::CodeBlock))
        {
            let Event::Text(text) = event else { continue };
            let mut offset = piece.start;
            for part in text.split_inclusive('\n') {
                match lines.last_mut() {
                    Some((_, line)) if !line.ends_with('\n') => line.push_str(part),
                    _ => lines.push((document.locate(offset), part.to_owned())),
                }
                offset += part.len();
            }
        }
        let before = document.text[..range.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let (info, is_closed) = match kind {
            CodeBlockKind::Fenced(info) => (
                info.into_string(),
                document.text[range.clone()].lines().count() > lines.len() + 1,
            ),
            CodeBlockKind::Indented => (String::new(), true),
        };
        let indent = before.replace(|mark| mark != '>' && mark != '\t', " ");
        blocks.push(Block {
            location: document.locate(range.start),
            range,
            info,
            indent,
            lines,
            is_closed,
        });
    }
    blocks
}

/// The first line that looks like a fence but that Markdown reads as text or HTML. Later ones may only be its echo.
pub fn false_fence(document: &Document) -> Option<Location> {
    let comments = COMMENT.find_iter(&document.text).map(|found| found.range());
    let blocks = blocks(document).into_iter().map(|block| block.range);
    let excused: Vec<_> = comments.chain(blocks).collect();
    FENCE
        .captures_iter(&document.text)
        .filter_map(|line| Some(line.get(1)?.start()))
        .find(|offset| !excused.iter().any(|range| range.contains(offset)))
        .map(|offset| document.locate(offset))
}

/// The Rust blocks, each with its output. Faulty fences go to the report.
pub fn examples(document: &Document, languages: &[String], report: &mut Report) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut takes_output = false;
    for block in blocks(document) {
        if !block.is_closed {
            report.error(
                &block.location,
                "this block is never closed, so it hides all that follows",
                "add the closing fence",
            );
        }
        let previous = examples
            .last_mut()
            .filter(|_| std::mem::take(&mut takes_output));
        match (Fence::parse(&block.info, languages), previous) {
            (Ok(Fence::Rust(tags)), _) => {
                takes_output = tags.runs();
                examples.push(Example {
                    block,
                    tags,
                    output: None,
                });
            }
            (Ok(Fence::Output), Some(example)) => example.output = Some(block),
            (Ok(Fence::Output), None) => {
                report.error(
                    &block.location,
                    "this output follows no example that runs",
                    "move it after its example, or tag it `text`",
                );
            }
            (Ok(Fence::Other), _) => {}
            (Err((message, remedy)), _) => drop(report.error(&block.location, message, remedy)),
        }
    }
    examples
}

impl Block {
    pub fn text(&self) -> String {
        self.lines.iter().map(|(_, line)| line.as_str()).collect()
    }
}

impl Example {
    /// The lines of code, hidden ones too.
    pub fn lines(&self) -> impl Iterator<Item = (&Location, String)> {
        self.block
            .lines
            .iter()
            .map(|(place, line)| (place, reveal(line)))
    }

    pub fn code(&self) -> String {
        self.lines().map(|(_, line)| line).collect()
    }
}

/// Undoes rustdoc's hiding of a line behind `# `, keeping its columns.
fn reveal(line: &str) -> String {
    let code = line.trim();
    if code == "#" || code.starts_with("# ") || code.starts_with("##") {
        line.replacen('#', " ", 1)
    } else {
        line.to_owned()
    }
}
