//! A text or a list as a bag of n-grams or items, with TF-IDF weights.

use super::cell::is_missing;
use super::column::Column;
use super::ngrams::{BUCKETS, Ngrams};
use super::{Bags, Kind};

const NO_ID: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(super) struct TextWeights {
    kind: Kind,
    /// The buckets that training saw, in rising order, each with its inverse document frequency.
    pub seen: Vec<(u32, f32)>,
    /// Each bucket's place in `seen`.
    ids: Vec<u32>,
}

#[derive(Default)]
pub(super) struct TextBuffers {
    ngrams: Ngrams,
    bag: Vec<(u32, f32)>,
}

impl TextWeights {
    pub fn new(kind: Kind, seen: Vec<(u32, f32)>) -> Self {
        let mut ids = vec![NO_ID; BUCKETS];
        for (id, &(bucket, _)) in (0..).zip(&seen) {
            ids[bucket as usize % BUCKETS] = id;
        }
        Self { kind, seen, ids }
    }

    pub fn fit(column: Column, kind: Kind) -> Self {
        // For each bucket, the rows that have it and the last of them.
        let mut seen = vec![(0u32, 0u32); BUCKETS];
        let (mut ngrams, mut rows) = (Ngrams::default(), 0);
        for text in column.cells().filter(|text| !is_missing(text)) {
            rows += 1;
            ngrams.cut(text, kind);
            for &bucket in ngrams.words.iter().chain(&ngrams.characters) {
                let (frequency, last) = &mut seen[bucket as usize];
                *frequency += u32::from(std::mem::replace(last, rows) != rows);
            }
        }
        let idf =
            |frequency| 1.0 + libm::log(f64::from(1 + rows) / f64::from(1 + frequency)) as f32;
        let kept = (0..).zip(seen).filter(|&(_, (frequency, _))| frequency > 0);
        Self::new(
            kind,
            kept.map(|(bucket, (frequency, _))| (bucket, idf(frequency)))
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.seen.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.seen) + size_of_val(&*self.ids)
    }

    /// Appends the bag of `text`, sorted by id. Returns whether it holds any.
    pub fn encode(
        &self,
        text: &str,
        TextBuffers { ngrams, bag }: &mut TextBuffers,
        bags: &mut Bags,
    ) -> bool {
        ngrams.cut(if is_missing(text) { "" } else { text }, self.kind);
        bag.clear();
        self.weigh(&mut ngrams.words, bag);
        self.weigh(&mut ngrams.characters, bag);
        // This merges the two sorted groups. A word and some characters may share a bucket.
        bag.sort_by_key(|&(id, _)| id);
        let runs = bag.chunk_by(|a, b| a.0 == b.0);
        bags.push(runs.map(|run| (run[0].0, run.iter().map(|&(_, weight)| weight).sum())));
        !bag.is_empty()
    }

    /// Appends one group of n-grams to `bag`, scaled to unit length.
    fn weigh(&self, buckets: &mut [u32], bag: &mut Vec<(u32, f32)>) {
        let start = bag.len();
        buckets.sort_unstable();
        bag.extend(buckets.chunk_by(|a, b| a == b).filter_map(|run| {
            let id = self.ids[run[0] as usize];
            let (_, idf) = self.seen.get(id as usize)?;
            let frequency = match run.len() {
                1 => 1.0,
                count => 1.0 + libm::logf(count as f32),
            };
            Some((id, frequency * idf))
        }));
        let group = &mut bag[start..];
        let length = group
            .iter()
            .map(|(_, weight)| weight * weight)
            .sum::<f32>()
            .sqrt();
        group.iter_mut().for_each(|(_, weight)| *weight /= length);
    }
}
