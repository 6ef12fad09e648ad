//! The Markdown that mdBook is given for one chapter.

use super::html::{self, badge, escape, phrase};
use super::{Edit, links};
use crate::markdown::fence::{self, Expectation, Fence};
use crate::markdown::{Document, block};
use crate::project::Project;
use crate::rfc::{Field, Rfc};
use crate::tree::plain;

/// `content` is the chapter as mdBook has it so far.
pub fn guide(project: &Project, document: &Document, content: &str) -> String {
    let shown = Document::verbatim(&document.path, &plain(content));
    finish(project, document, &shown, Vec::new())
}

pub fn rfc(project: &Project, rfc: &Rfc) -> String {
    let title = format!(
        "# {}: {}\n\n{}\n\n",
        rfc.number,
        phrase(&rfc.title),
        header(project, rfc)
    );
    let mut edits = vec![(0..rfc.header.end, title)];
    for guarantee in &rfc.guarantees {
        let tests: String = guarantee
            .tests
            .iter()
            .map(|name| test(project, name))
            .collect();
        edits.push((
            guarantee.range.start..guarantee.statement.start,
            badge(guarantee.state(rfc.status())) + " ",
        ));
        edits.push((guarantee.statement.end..guarantee.range.end, tests));
    }
    finish(project, &rfc.document, &rfc.document, edits) + SHOW_SOURCES
}

fn header(project: &Project, rfc: &Rfc) -> String {
    let mut rows = Vec::new();
    for (&field, entry) in &rfc.header.entries {
        let value = match field {
            Field::Status => badge(rfc.status()),
            _ if field.holds_numbers() => html::links(project, &rfc.header.numbers(field), true),
            _ => phrase(&entry.value),
        };
        rows.push((field.to_string(), value));
    }
    rows.push((
        "Needed by".to_owned(),
        html::links(project, &project.needed_by(rfc), true),
    ));
    rows.retain(|(_, value)| !value.is_empty());
    let rows: String = rows
        .iter()
        .map(|(name, value)| format!("<dt>{name}</dt> <dd>{value}</dd> "))
        .collect();
    format!("<dl class=\"rfc-header\">{rows}</dl>")
}

/// Runs before mdBook's own script, which highlights the code.
const SHOW_SOURCES: &str = "<script>for (const code of document.querySelectorAll('code[data-source]')) \
    code.textContent = code.dataset.source;</script>\n";

/// A test's name, which opens to show its source. That travels in an attribute, where search does not look.
fn test(project: &Project, name: &str) -> String {
    let label = format!("<code>{}</code>", escape(name));
    let Some(test) = project.scan.test(name) else {
        return format!("<span class=\"rfc-test\">{label}</span>");
    };
    let source = escape(&format!("// {}\n{}", test.location, test.source));
    format!(
        "<details class=\"rfc-test\"><summary>{label}</summary><pre><code class=\"language-rust noplayground\" data-source=\"{source}\"></code></pre></details>"
    )
}

/// Adds the edits that every chapter gets, and makes them all.
fn finish(project: &Project, written: &Document, shown: &Document, mut edits: Vec<Edit>) -> String {
    edits.extend(links::edits(project, written, shown));
    edits.extend(
        block::blocks(shown)
            .iter()
            .filter_map(|block| note(shown, block)),
    );
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut text, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        // What is replaced whole, such as the header, needs no edit inside it.
        if range.start >= done {
            text += &shown.text[done..range.start];
            text += &replacement;
            done = range.end;
        }
    }
    super::with_style(&(text + &shown.text[done..]))
}

/// Moves a fence's note into its code, as a comment. mdBook would hide it, and make a CSS class of each word.
fn note(document: &Document, block: &block::Block) -> Option<Edit> {
    let Ok(Fence::Rust(tags)) = Fence::parse(&block.info, &[]) else {
        return None;
    };
    let label = match tags.expectation {
        Expectation::Succeeds if tags.note.is_empty() => return None,
        Expectation::Succeeds => "Note",
        Expectation::Panics => "Panics",
        Expectation::Compiles => "Not run",
        Expectation::FailsToCompile => "Does not compile",
        Expectation::Ignored => "Not compiled",
    };
    let why = [tags.error_codes.join(", "), tags.note].join(" ");
    let comment = format!("{label}: {}", why.trim());
    let opening = document.text[block.range.clone()].lines().next()?;
    let replacement = format!(
        "{}\n{}// {}",
        fence::split(opening).0,
        block.indent,
        comment.trim_end_matches([':', ' '])
    );
    Some((
        block.range.start..block.range.start + opening.len(),
        replacement,
    ))
}
