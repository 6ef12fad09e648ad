//! The inputs of a network, and the rows that are fed to them.

use std::ops::Range;

use crate::data::{Examples, Layout, gather};
use crate::{Bags, DType, Dim, Feed, Graph, Variable, feed};

/// Buffers for one batch at a time. Their bounds are the graph's.
#[derive(Clone)]
pub(super) struct Batch {
    pub max_rows: usize,
    fields: Columns<i64>,
    keys: Columns<i64>,
    numbers: Columns<f32>,
    texts: Vec<Text>,
    /// The rows, if they are neighbours. Their keys and numbers are then fed from where they lie.
    run: Option<Range<usize>>,
}

#[derive(Clone)]
struct Columns<T> {
    width: usize,
    values: Vec<T>,
}

#[derive(Clone)]
struct Text {
    /// The names of the three inputs below.
    names: [String; 3],
    ids: Vec<i64>,
    offsets: Vec<i64>,
    weights: Vec<f32>,
    max_ids: usize,
}

/// A batch as a graph sees it. A table may lack any of the four kinds.
pub(super) struct Inputs<'g> {
    pub rows: Dim,
    /// `[rows, fields]`
    pub ids: Option<Variable<'g>>,
    /// `[rows, keys]`
    pub keys: Option<Variable<'g>>,
    /// `[rows, numbers]`
    pub numbers: Option<Variable<'g>>,
    pub texts: Vec<Bags<'g>>,
}

impl Batch {
    /// Has room for any `max_rows` rows of `known`, and for any one row of any other table.
    pub fn new(layout: &Layout, max_rows: usize, known: Option<&Examples>) -> Self {
        let text = |(index, &distinct): (usize, &usize)| {
            let longest = known.map_or(0, |known| {
                let length = |row| known.texts[index].get(row).0.len();
                let mut lengths: Vec<_> = (0..known.rows).map(length).collect();
                lengths.sort_unstable();
                lengths.iter().rev().take(max_rows).sum()
            });
            Text {
                names: ["ids", "offsets", "weights"].map(|part| format!("text.{index}.{part}")),
                ids: Vec::new(),
                offsets: Vec::new(),
                weights: Vec::new(),
                // A bag has each id at most once.
                max_ids: longest.max(distinct).max(1),
            }
        };
        Self {
            max_rows,
            fields: Columns::new(layout.fields.len()),
            keys: Columns::new(layout.keys),
            numbers: Columns::new(layout.numbers),
            texts: layout.texts.iter().enumerate().map(text).collect(),
            run: None,
        }
    }

    pub fn inputs<'g>(&self, g: &'g Graph) -> Inputs<'g> {
        let rows = g.symbol("rows", self.max_rows);
        let columns = |name, dtype, width| (width > 0).then(|| g.input(name, dtype, (rows, width)));
        let bags = |(index, text): (usize, &Text)| {
            let [ids, offsets, weights] = &text.names;
            let count = g.symbol(&format!("ngrams{index}"), text.max_ids);
            let ids = g.input(ids, DType::I64, [count]);
            Bags::ragged(ids, g.input(offsets, DType::I64, [rows])).weighted(g.input(
                weights,
                DType::F32,
                [count],
            ))
        };
        Inputs {
            rows,
            ids: columns("ids", DType::I64, self.fields.width),
            keys: columns("keys", DType::I64, self.keys.width),
            numbers: columns("numbers", DType::F32, self.numbers.width),
            texts: self.texts.iter().enumerate().map(bags).collect(),
        }
    }

    /// Takes as many rows from the front of `rows` as there is room for, and returns them.
    pub fn fill<'r>(&mut self, examples: &Examples, rows: &mut &'r [usize]) -> &'r [usize] {
        let mut count = rows.len().min(self.max_rows);
        for (text, bags) in self.texts.iter().zip(&examples.texts) {
            let mut ids = 0;
            let fits = |&&row: &&usize| {
                ids += bags.get(row).0.len();
                ids <= text.max_ids
            };
            count = rows[..count].iter().take_while(fits).count();
        }
        let taken;
        (taken, *rows) = rows.split_at(count);

        self.fields.gather(&examples.ids, taken);
        let run = taken.first().map(|&first| first..first + count);
        self.run = run.filter(|run| run.clone().eq(taken.iter().copied()));
        if self.run.is_none() {
            self.keys.gather(&examples.keys, taken);
            self.numbers.gather(&examples.numbers, taken);
        }
        for (text, bags) in self.texts.iter_mut().zip(&examples.texts) {
            text.ids.clear();
            text.offsets.clear();
            text.weights.clear();
            for (ids, weights) in taken.iter().map(|&row| bags.get(row)) {
                text.offsets.push(text.ids.len() as i64);
                text.ids.extend(ids.iter().map(|&id| i64::from(id)));
                text.weights.extend_from_slice(weights);
            }
        }
        taken
    }

    /// `examples` are those that it was filled from.
    pub fn feeds<'a>(&'a self, examples: &'a Examples) -> Vec<Feed<'a>> {
        let (keys, numbers) = (
            self.keys.read(&examples.keys, &self.run),
            self.numbers.read(&examples.numbers, &self.run),
        );
        let mut feeds = Vec::with_capacity(8);
        feeds.extend((self.fields.width > 0).then(|| feed("ids", &self.fields.values)));
        feeds.extend((self.keys.width > 0).then(|| feed("keys", keys)));
        feeds.extend((self.numbers.width > 0).then(|| feed("numbers", numbers)));
        for text in &self.texts {
            let [ids, offsets, weights] = &text.names;
            feeds.extend([
                feed(ids, &text.ids),
                feed(offsets, &text.offsets),
                feed(weights, &text.weights),
            ]);
        }
        feeds
    }
}

impl<T> Columns<T> {
    fn new(width: usize) -> Self {
        Self {
            width,
            values: Vec::new(),
        }
    }

    fn gather<S: Copy + Into<T>>(&mut self, source: &[S], rows: &[usize]) {
        gather(source, self.width, rows, &mut self.values);
    }

    fn read<'a>(&'a self, source: &'a [T], run: &Option<Range<usize>>) -> &'a [T] {
        match run {
            Some(run) => &source[run.start * self.width..run.end * self.width],
            None => &self.values,
        }
    }
}
