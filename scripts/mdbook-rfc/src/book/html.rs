//! The pieces of HTML that the pages share. All text passes through [`escape`].

use crate::project::Project;
use crate::rfc::Number;

/// Makes text stay text, both in HTML and in the Markdown around it.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if letter.is_ascii_punctuation() || letter.is_ascii_control() {
            escaped += &format!("&#{};", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// Text from a header, in which only backticks have a meaning.
pub fn phrase(text: &str) -> String {
    let piece = |(index, piece)| {
        if index % 2 == 1 {
            format!("<code>{}</code>", escape(piece))
        } else {
            escape(piece)
        }
    };
    if text.matches('`').count() % 2 == 1 {
        escape(text)
    } else {
        text.split('`').enumerate().map(piece).collect()
    }
}

/// `word` is a status, or the state of a guarantee.
pub fn badge(word: impl std::fmt::Display) -> String {
    format!("<span class=\"rfc-badge rfc-{word}\">{word}</span>")
}

/// Links from a page of the design part to RFCs, by number or else with their titles too.
pub fn links(project: &Project, numbers: &[Number], with_titles: bool) -> String {
    let link = |&number: &Number| {
        let Ok(rfc) = project.rfc(number) else {
            return number.digits();
        };
        let address = super::links::encode(
            &rfc.document
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        if with_titles {
            format!(
                "<a href=\"{address}\">{} {}</a>",
                number.digits(),
                phrase(&rfc.title)
            )
        } else {
            format!(
                "<a href=\"{address}\" title=\"{}\">{}</a>",
                escape(&rfc.title),
                number.digits()
            )
        }
    };
    numbers.iter().map(link).collect::<Vec<_>>().join(", ")
}
