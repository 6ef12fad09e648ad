//! Rows as tokens, and batches that lay them end to end.

use crate::data::Table;
use crate::models::Result;
use crate::pretrained::Tokenizer;
use crate::{DType, Dim, Feed, Graph, Variable, feed};

/// The tokens of some rows.
#[derive(Default)]
pub(super) struct Texts {
    tokens: Vec<i64>,
    ends: Vec<usize>,
    /// How many rows lost their ends.
    pub truncated: usize,
}

impl Texts {
    pub fn push(
        &mut self,
        table: &Table,
        columns: &[String],
        tokenizer: &Tokenizer,
        limit: usize,
    ) -> Result<()> {
        let cells = columns.iter().map(|name| table.cells(name));
        let mut cells = cells.collect::<crate::data::Result<Vec<_>>>()?;
        for _ in 0..table.rows() {
            let text = Vec::from_iter(cells.iter_mut().filter_map(Iterator::next)).join("\n");
            let (tokens, is_truncated) = tokenizer.encode_within(&text, limit)?;
            self.tokens.extend(tokens);
            self.ends.push(self.tokens.len());
            self.truncated += usize::from(is_truncated);
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    pub fn row(&self, row: usize) -> &[i64] {
        &self.tokens[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    pub fn tokens(&self) -> usize {
        self.tokens.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.tokens) + size_of_val(&*self.ends)
    }
}

pub(super) fn truncation_note(truncated: usize, limit: usize) -> Option<String> {
    (truncated > 0).then(|| {
        format!(
            "{truncated} text(s) are over {limit} tokens, and the model reads only their starts"
        )
    })
}

pub(super) struct Batch {
    most_rows: usize,
    most_tokens: usize,
    tokens: Vec<i64>,
    /// Each token's position in its own text.
    positions: Vec<i64>,
    starts: Vec<i64>,
}

pub(super) struct Inputs<'g> {
    pub rows: Dim,
    pub tokens: Variable<'g>,
    pub positions: Variable<'g>,
    pub starts: Variable<'g>,
}

impl Batch {
    /// Any one text must fit in `most_tokens`.
    pub fn new(most_rows: usize, most_tokens: usize) -> Self {
        Self {
            most_rows,
            most_tokens,
            tokens: Vec::new(),
            positions: Vec::new(),
            starts: Vec::new(),
        }
    }

    pub fn inputs<'g>(&self, g: &'g Graph) -> Inputs<'g> {
        let (rows, length) = (
            g.symbol("batch", self.most_rows),
            g.symbol("length", self.most_tokens),
        );
        Inputs {
            rows,
            tokens: g.input("tokens", DType::I64, (1, length)),
            positions: g.input("positions", DType::I64, (1, length)),
            starts: g.input("starts", DType::I64, [rows]),
        }
    }

    /// Takes as many as fit from the front of `rows`, and returns them.
    pub fn fill<'r>(&mut self, texts: &Texts, rows: &mut &'r [usize]) -> &'r [usize] {
        for list in [&mut self.tokens, &mut self.positions, &mut self.starts] {
            list.clear();
        }
        for text in rows.iter().take(self.most_rows).map(|row| texts.row(*row)) {
            if !self.starts.is_empty() && self.tokens.len() + text.len() > self.most_tokens {
                break;
            }
            self.starts.push(self.tokens.len() as i64);
            self.tokens.extend(text);
            self.positions.extend(0..text.len() as i64);
        }
        rows.split_off(..self.starts.len())
            .expect("no more were taken")
    }

    pub fn feeds(&self) -> [Feed<'_>; 3] {
        [
            feed("tokens", &self.tokens),
            feed("positions", &self.positions),
            feed("starts", &self.starts),
        ]
    }
}
