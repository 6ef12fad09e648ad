//! The links of a document, and the anchors that mdBook gives to it.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex_lite::Regex;

use super::document::{Document, MARKDOWN};

static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\s(href|src|id|name)\s*=\s*(?:"([^"]*)"|'([^']*)')"#).unwrap());
pub(super) static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->").unwrap());

pub struct Link {
    pub destination: String,
    pub is_image: bool,
    /// The whole of a Markdown link, or the value of an HTML attribute.
    pub range: Range<usize>,
    pub syntax: Syntax,
}

pub enum Syntax {
    /// With the range of what stands between the brackets.
    Markdown {
        text: Range<usize>,
        title: String,
    },
    Html,
}

pub fn links(document: &Document) -> Vec<Link> {
    let mut links = Vec::new();
    // An image may stand inside a link.
    let mut open: Vec<Option<Link>> = Vec::new();
    for (event, range) in document.events() {
        if let Event::End(TagEnd::Link | TagEnd::Image) = event {
            links.extend(open.pop().flatten());
        }
        if let Some(Some(Link {
            syntax: Syntax::Markdown { text, .. },
            ..
        })) = open.last_mut()
        {
            text.end = range.end;
        }
        let is_image = matches!(event, Event::Start(Tag::Image { .. }));
        match event {
            Event::Start(
                Tag::Link {
                    link_type,
                    dest_url,
                    title,
                    ..
                }
                | Tag::Image {
                    link_type,
                    dest_url,
                    title,
                    ..
                },
            ) => {
                let start = range.start + if is_image { "![".len() } else { "[".len() };
                let syntax = Syntax::Markdown {
                    text: start..start,
                    title: title.into_string(),
                };
                let link = Link {
                    destination: dest_url.into_string(),
                    is_image,
                    range,
                    syntax,
                };
                open.push(
                    (!matches!(link_type, LinkType::Email | LinkType::Autolink)).then_some(link),
                );
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                for (name, range) in
                    attributes(document, range).filter(|(name, _)| ["href", "src"].contains(name))
                {
                    let destination = document.text[range.clone()].to_owned();
                    links.push(Link {
                        destination,
                        is_image: name == "src",
                        range,
                        syntax: Syntax::Html,
                    });
                }
            }
            _ => {}
        }
    }
    links
}

/// The names and value ranges of the attributes that make or mark links, in a stretch of HTML.
fn attributes(
    document: &Document,
    html: Range<usize>,
) -> impl Iterator<Item = (&str, Range<usize>)> {
    let text = &document.text[html.clone()];
    ATTRIBUTE.captures_iter(text).filter_map(move |found| {
        let value = found.get(2).or(found.get(3))?;
        let is_comment = COMMENT
            .find_iter(text)
            .any(|comment| comment.range().contains(&value.start()));
        (!is_comment).then_some((
            found.get(1)?.as_str(),
            html.start + value.start()..html.start + value.end(),
        ))
    })
}

/// The offset and label of each `[text][label]` that has no definition. A bare `[text]` is only text.
pub fn undefined_references(document: &Document) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    let note = |link: BrokenLink| {
        if link.link_type != LinkType::Shortcut {
            found.push((link.span.start, link.reference.into_string()));
        }
        None
    };
    Parser::new_with_broken_link_callback(&document.text, MARKDOWN, Some(note)).for_each(drop);
    found.dedup();
    found
}

pub fn anchors(document: &Document, smart_punctuation: bool) -> Vec<String> {
    let mut options = MARKDOWN;
    options.set(Options::ENABLE_SMART_PUNCTUATION, smart_punctuation);
    let (mut derived, mut given) = (Vec::new(), Vec::new());
    let mut heading = None;
    for (event, range) in Parser::new_ext(&document.text, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { id: Some(id), .. }) => given.push(id.into_string()),
            Event::Start(Tag::Heading { .. } | Tag::DefinitionListTitle) => {
                heading = Some(String::new())
            }
            Event::Text(text) | Event::Code(text) => {
                heading = heading.map(|heading| heading + &text)
            }
            Event::End(TagEnd::Heading(_) | TagEnd::DefinitionListTitle) => {
                let Some(id) = heading.take().as_deref().map(slug) else {
                    continue;
                };
                let mut candidates = [id.clone()]
                    .into_iter()
                    .chain((1..).map(|count| format!("{id}-{count}")));
                derived.extend(candidates.find(|id| !derived.contains(id)));
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let marks =
                    attributes(document, range).filter(|(name, _)| ["id", "name"].contains(name));
                given.extend(marks.map(|(_, value)| document.text[value].to_owned()));
            }
            _ => {}
        }
    }
    [derived, given].concat()
}

fn slug(heading: &str) -> String {
    let dashed = heading
        .trim()
        .to_lowercase()
        .replace(char::is_whitespace, "-");
    dashed.replace(
        |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter),
        "",
    )
}

/// Whether the Markdown shows nothing, once its comments are gone.
pub fn is_blank(markdown: &str) -> bool {
    COMMENT.replace_all(markdown, "").trim().is_empty()
}
