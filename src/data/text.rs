//! A text as a bag of n-grams with TF-IDF weights.

use super::Bags;
use super::cell::is_missing;
use super::ngrams::{BUCKETS, Ngrams};
use super::table::Column;

/// The buckets that training saw, in rising order, each with its inverse document frequency.
/// A bucket's place in this list is its id.
#[derive(Clone, Debug)]
pub(super) struct TextWeights(pub Vec<(u32, f32)>);

impl TextWeights {
    pub fn fit(column: Column) -> Self {
        // For each bucket, the rows that have it and the last value that was counted.
        let mut seen = vec![(0, usize::MAX); BUCKETS];
        let (mut ngrams, mut rows) = (Ngrams::default(), 0);
        let values = column
            .values()
            .zip(column.counts())
            .filter(|(text, _)| !is_missing(text));
        for (index, (text, count)) in values.enumerate() {
            rows += count;
            ngrams.cut(text);
            for &bucket in ngrams.words.iter().chain(&ngrams.characters) {
                let (frequency, last) = &mut seen[bucket as usize];
                if std::mem::replace(last, index) != index {
                    *frequency += count;
                }
            }
        }
        let idf = |frequency: usize| 1.0 + ((1 + rows) as f64 / (1 + frequency) as f64).ln() as f32;
        let kept = (0..).zip(seen).filter(|&(_, (frequency, _))| frequency > 0);
        Self(
            kept.map(|(bucket, (frequency, _))| (bucket, idf(frequency)))
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A bag for each distinct value of `column`, sorted by id.
    pub fn encode(&self, column: Column) -> Bags {
        let mut ids = vec![None; BUCKETS];
        for (id, &(bucket, _)) in (0..).zip(&self.0) {
            ids[bucket as usize % BUCKETS] = Some(id);
        }
        let (mut bags, mut ngrams, mut bag) = (Bags::default(), Ngrams::default(), Vec::new());
        for text in column.values() {
            ngrams.cut(if is_missing(text) { "" } else { text });
            bag.clear();
            self.weigh(&mut ngrams.words, &ids, &mut bag);
            self.weigh(&mut ngrams.characters, &ids, &mut bag);
            // This merges the two sorted groups. A word and some characters may share a bucket.
            bag.sort_by_key(|&(id, _)| id);
            let runs = bag.chunk_by(|a, b| a.0 == b.0);
            bags.push(runs.map(|run| (run[0].0, run.iter().map(|&(_, weight)| weight).sum())));
        }
        bags
    }

    /// Appends one group of n-grams to `bag`, scaled to unit length.
    fn weigh(&self, buckets: &mut [u32], ids: &[Option<u32>], bag: &mut Vec<(u32, f32)>) {
        let start = bag.len();
        buckets.sort_unstable();
        bag.extend(buckets.chunk_by(|a, b| a == b).filter_map(|run| {
            let id = ids[run[0] as usize]?;
            let frequency = if run.len() == 1 {
                1.0
            } else {
                1.0 + (run.len() as f32).ln()
            };
            Some((id, frequency * self.0[id as usize].1))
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
