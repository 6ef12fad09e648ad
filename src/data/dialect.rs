//! How a file was saved, judged from its first lines.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::Read;

use super::decimal::Decimal;
use super::header::loose_name;
use super::source::whole_lines;

const SAMPLE_ROWS: usize = 1000;
const MAX_TITLE_ROWS: usize = 50;
const SNIFFED_BYTES: usize = 1 << 16;

pub(super) struct Dialect {
    pub separator: u8,
    /// How many rows that are not blank lie above the header.
    pub title_rows: usize,
    pub decimal: Decimal,
    pub notes: Vec<String>,
}

impl Dialect {
    /// The dialect under which `sample` has a header with the most of the `expected` names.
    pub fn infer(sample: &[u8], expected: &[&str]) -> Self {
        let expected = expected.iter().map(|name| loose_name(name)).collect();
        let mut best = Attempt::new(sample, b',', &expected);
        if best.matches < expected.len().max(1)
            && let Some(separator) = sniff_separator(sample)
        {
            let sniffed = Attempt::new(sample, separator, &expected);
            if (sniffed.matches, sniffed.width()) > (best.matches, best.width()) {
                best = sniffed;
            }
        }

        let Attempt {
            separator,
            rows,
            header,
            ..
        } = best;
        let cells = rows.iter().skip(header + 1).flatten().map(str::trim);
        let (decimal, decimal_note) = Decimal::infer(cells, separator);
        let title_note = (header > 0).then(|| format!("skipped {header} row(s) above the header"));
        let notes = title_note.into_iter().chain(decimal_note).collect();
        Self {
            separator,
            title_rows: header,
            decimal,
            notes,
        }
    }
}

/// A parser that leaves the header and the widths of rows to its caller.
pub(super) fn parser<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(text)
}

fn sniff_separator(sample: &[u8]) -> Option<u8> {
    let start = whole_lines(&sample[..sample.len().min(SNIFFED_BYTES)]);
    let separator = csv_nose::Sniffer::new()
        .sniff_bytes(start)
        .ok()?
        .dialect
        .delimiter;
    b";\t|".contains(&separator).then_some(separator)
}

/// The sample, parsed with one separator.
struct Attempt {
    separator: u8,
    rows: Vec<csv::StringRecord>,
    header: usize,
    /// How many expected names the header has.
    matches: usize,
}

impl Attempt {
    fn new(sample: &[u8], separator: u8, expected: &HashSet<String>) -> Self {
        let records = parser(sample, separator)
            .into_byte_records()
            .map_while(Result::ok);
        let rows: Vec<_> = records
            .take(SAMPLE_ROWS)
            .map(csv::StringRecord::from_byte_record_lossy)
            .collect();
        let filled = |row: &csv::StringRecord| row.iter().filter(|c| !c.trim().is_empty()).count();
        let mut widths: Vec<usize> = rows.iter().map(filled).filter(|&width| width > 0).collect();
        widths.sort_unstable();
        let usual_width = widths.get(widths.len() / 2).copied().unwrap_or(0);

        // A title may hold an expected name too, but it leaves most of its row empty.
        let tops = rows.iter().take(MAX_TITLE_ROWS).enumerate();
        let scores = tops
            .filter(|(_, row)| 2 * filled(row) >= usual_width)
            .map(|(index, row)| {
                let names: HashSet<String> = row.iter().map(loose_name).collect();
                (names.intersection(expected).count(), Reverse(index))
            });
        let (matches, Reverse(header)) = scores.max().unwrap_or_default();
        Self {
            separator,
            rows,
            header,
            matches,
        }
    }

    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, csv::StringRecord::len)
    }
}
