//! Cells that hold several items, such as `Comedy|Drama`, `['a', 'b']` or `12 55 78`.

use std::collections::HashSet;

use super::cell::is_missing;
use super::column::Column;

const SAMPLED_LISTS: usize = 2000;

/// Saved models hold hashes of items, so any change here needs a new format version.
pub(super) fn items(cell: &str) -> impl Iterator<Item = &str> {
    let parts = cell.split(['|', ';', ',']).flat_map(|part| {
        let part = part.trim_matches([' ', '[', ']', '{', '}', '\'', '"']);
        // A space belongs to an item such as "Science Fiction", but lies between ids.
        let is_ids = part
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b' ');
        part.split(move |c| is_ids && c == ' ')
    });
    parts.filter(|item| !item.is_empty())
}

/// Whether a fifth of the cells have several items, and the items are single words or are short
/// and repeat. Prose has commas too, but what lies between them is long and seldom the same.
pub(super) fn has_lists(column: Column) -> bool {
    let rows = column.table.rows();
    let cells = (0..rows)
        .step_by(rows.div_ceil(SAMPLED_LISTS))
        .map(|row| column.cell(row))
        .filter(|cell| !is_missing(cell));
    let cells: HashSet<_> = cells.collect();
    let several = cells
        .iter()
        .filter(|cell| items(cell).nth(1).is_some())
        .count();
    let all: Vec<_> = cells.iter().flat_map(|cell| items(cell)).collect();
    let words: usize = all.iter().map(|item| item.split(' ').count()).sum();
    let repeats = || 2 * HashSet::<_>::from_iter(&all).len() <= all.len();
    // Scripts without spaces make any clause one word, but not a short one.
    let are_words = words == all.len() && all.iter().all(|item| item.is_ascii());
    5 * several >= cells.len() && (are_words || (words < 3 * all.len() && repeats()))
}
