//! Writing users' text into CSV.

use std::borrow::Cow;

use scull::data::printable;

/// `text` as a CSV cell that neither a terminal nor a spreadsheet will run.
pub fn cell(text: &str) -> Cow<'_, str> {
    if text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
    {
        return text.into();
    }
    let is_formula = text.len() > 1
        && text.starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    let guarded = format!("{}{}", if is_formula { "'" } else { "" }, printable(text));
    // A spreadsheet may be set to split at semicolons, and would start a new cell there.
    match guarded.contains([',', ';', '"']) {
        true => format!("\"{}\"", guarded.replace('"', "\"\"")).into(),
        false => guarded.into(),
    }
}
