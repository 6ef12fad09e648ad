//! What the text of one cell means, and how to show it.

use unicode_normalization::UnicodeNormalization;

const MISSING: [&str; 8] = ["", "?", "na", "n/a", "#n/a", "nan", "null", "\\n"];
/// These are real values in a category, but mean "no number" among numbers.
const NO_NUMBER: [&str; 2] = ["none", "-"];

fn is_any_of(words: &[&str], cell: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

#[inline]
pub(super) fn is_missing(cell: &str) -> bool {
    // The first byte rules out nearly every cell.
    matches!(
        cell.bytes().next(),
        None | Some(b'?' | b'n' | b'N' | b'#' | b'\\')
    ) && is_any_of(&MISSING, cell)
}

/// [`str::trim`], quicker where there is nothing to do.
#[inline]
pub(super) fn trim(cell: &str) -> &str {
    let is_solid = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    match is_solid(cell.as_bytes().first()) && is_solid(cell.as_bytes().last()) {
        true => cell,
        false => cell.trim(),
    }
}

/// A cell, read as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Missing,
    /// Never NaN, but perhaps infinite.
    Number(f64),
    Other,
}

impl Meaning {
    pub fn of(cell: &str) -> Self {
        match cell.parse::<f64>() {
            Ok(number) if number.is_nan() => Self::Missing,
            Ok(number) => Self::Number(number),
            Err(_) if is_missing(cell) || is_any_of(&NO_NUMBER, cell) => Self::Missing,
            Err(_) => Self::Other,
        }
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Missing | Self::Other => None,
        }
    }
}

/// Whether `cell` is a number with a currency sign before it or a unit after it.
pub(super) fn has_unit(cell: &str) -> bool {
    let amount = cell
        .trim_start_matches(['-', '$', '€', '£', '¥', '₹', ' '])
        .trim_end_matches(|c: char| !c.is_ascii_digit());
    (1..cell.len()).contains(&amount.len())
        && amount
            .bytes()
            .all(|b| b.is_ascii_digit() || b",.".contains(&b))
}

/// The digits of a whole number without its padding: `+007.0` gives `7`. This works on the text,
/// because a float would merge ids above 2^53.
pub(super) fn whole_digits(cell: &str) -> Option<&str> {
    let unsigned = cell.strip_prefix('+').unwrap_or(cell);
    let end = unsigned.bytes().position(|byte| !byte.is_ascii_digit());
    let (digits, rest) = unsigned.split_at(end.unwrap_or(unsigned.len()));
    let is_whole = rest.is_empty() || rest.trim_end_matches('0') == ".";
    let last = digits.len().checked_sub(1).filter(|_| is_whole)?;
    Some(
        &digits[digits[..last]
            .bytes()
            .take_while(|&byte| byte == b'0')
            .count()..],
    )
}

/// Replaces `out` with `text` in one Unicode spelling (NFKC), and in lower case unless `keep_case`.
pub(super) fn normalize(text: &str, keep_case: bool, out: &mut String) {
    out.clear();
    match (text.is_ascii(), keep_case) {
        (true, true) => out.push_str(text),
        (true, false) => {
            out.push_str(text);
            out.make_ascii_lowercase();
        }
        (false, true) => out.extend(text.nfkc()),
        (false, false) => out.extend(text.nfkc().flat_map(char::to_lowercase)),
    }
}

/// Escapes the characters of `text` that a terminal would obey instead of showing.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A user's text as messages show it: printable, in quotes, and cut short if it is long.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}...\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(text)),
    }
}

pub(super) fn quote_list(texts: &[String]) -> String {
    const SHOWN: usize = 30;
    let mut quoted: Vec<String> = texts.iter().take(SHOWN).map(|text| quote(text)).collect();
    if texts.len() > SHOWN {
        quoted.push(format!("and {} more", texts.len() - SHOWN));
    }
    quoted.join(", ")
}
