//! A number as a quantile bin, a rank and a z-score.

pub(super) const MAX_BINS: usize = 256;
/// Numbers are clamped to this size, so that their squares and sums stay finite.
pub(super) const MAX_NUMBER: f64 = 1e100;
/// Outliers keep their own bins, but may not swamp the network's other inputs.
const MAX_Z_SCORE: f64 = 4.0;

#[derive(Clone, Debug)]
pub(super) struct Bins {
    /// For each bin in rising order, its upper edge and the rank of its middle row.
    pub bins: Vec<(f64, f32)>,
    pub mean: f64,
    pub deviation: f64,
    /// What each whole number gives, from zero on.
    small: Vec<(u32, [f32; 2])>,
}

impl Bins {
    pub fn new(bins: Vec<(f64, f32)>, mean: f64, deviation: f64) -> Self {
        let mut new = Self {
            bins,
            mean,
            deviation,
            small: Vec::new(),
        };
        // Two for each bin, so that the list is never much larger than the bins.
        let small = (0..2 * new.len()).filter_map(|number| new.encode(number as f64));
        new.small = small.collect();
        new
    }

    /// Fits to numbers, each given with the count of rows that have it.
    pub fn fit(numbers: impl Iterator<Item = (f64, usize)>) -> Self {
        let mut counted: Vec<_> = numbers.map(|(x, count)| (clamp(x), count)).collect();
        counted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        counted.dedup_by(|next, kept| {
            let is_equal = next.0 == kept.0;
            kept.1 += if is_equal { next.1 } else { 0 };
            is_equal
        });
        let rows: usize = counted.iter().map(|&(_, count)| count).sum();
        let mean_of = |term: &dyn Fn(f64) -> f64| {
            let sum: f64 = counted
                .iter()
                .map(|&(x, count)| term(x) * count as f64)
                .sum();
            sum / rows.max(1) as f64
        };
        let mean = mean_of(&|x| x);
        let deviation = mean_of(&|x| (x - mean).powi(2)).sqrt();
        Self::new(cut(&counted, rows), mean, deviation)
    }

    pub fn len(&self) -> usize {
        self.bins.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.bins) + size_of_val(&*self.small)
    }

    /// [`Bins::encode`], with no search for the small counts that logs are full of.
    #[inline]
    pub fn encode_whole(&self, number: u32) -> Option<(u32, [f32; 2])> {
        let known = self.small.get(number as usize).copied();
        known.or_else(|| self.encode(number.into()))
    }

    /// The bin of `number`, its rank and its z-score, or `None` if training saw no numbers.
    #[inline]
    pub fn encode(&self, number: f64) -> Option<(u32, [f32; 2])> {
        let number = clamp(number);
        let last = self.bins.len().checked_sub(1)?;
        let bin = self.bins[..last].partition_point(|&(edge, _)| edge < number);
        let z = if self.deviation > 0.0 {
            (number - self.mean) / self.deviation
        } else {
            0.0
        };
        Some((
            bin as u32,
            [self.bins[bin].1, z.clamp(-MAX_Z_SCORE, MAX_Z_SCORE) as f32],
        ))
    }
}

fn clamp(number: f64) -> f64 {
    number.clamp(-MAX_NUMBER, MAX_NUMBER)
}

/// Closes a bin once it has its share of the rows that are *left*, so that one common value takes
/// one bin instead of most of them. Ranks are scaled to a mean of 0 and a deviation of 1.
fn cut(counted: &[(f64, usize)], rows: usize) -> Vec<(f64, f32)> {
    let mut bins = Vec::new();
    let (mut below, mut inside) = (0, 0);
    for (index, &(number, count)) in counted.iter().enumerate() {
        inside += count;
        let bins_left = MAX_BINS - bins.len();
        if inside * bins_left >= rows - below || counted.len() - index <= bins_left {
            let next = counted.get(index + 1).map_or(number, |next| next.0);
            let rank = (below as f64 + inside as f64 / 2.0) / rows as f64;
            bins.push((number.midpoint(next), ((rank - 0.5) * 12f64.sqrt()) as f32));
            (below, inside) = (below + inside, 0);
        }
    }
    bins
}
