//! Groups repeated rows, with a stable sort that allocates nothing.

/// Wider digits scatter to so many cache lines that they lose more than the pass that they save.
const MAX_DIGIT_BITS: u32 = 12;

/// The bits that every number below `count` fits in.
pub(crate) fn bits_below(count: usize) -> u32 {
    usize::BITS - count.saturating_sub(1).leading_zeros()
}

/// Sorts `entries` by their rows, all below `height`, and keeps the order within a row. `spare` is
/// working space of the same length, which is less than 2^32.
#[inline(always)]
pub(crate) fn sort_by_row<E: Copy>(
    entries: &mut [E],
    spare: &mut [E],
    height: usize,
    row: impl Fn(E) -> u64,
) {
    // A pass costs its entries plus its buckets, so few entries call for narrow digits.
    let widest = bits_below(entries.len()).clamp(4, MAX_DIGIT_BITS);
    let passes = bits_below(height).div_ceil(widest);
    let width = bits_below(height).div_ceil(passes.max(1));
    let (mut from, mut to) = (entries, spare);
    let mut starts = [0u32; 1 << MAX_DIGIT_BITS];
    for pass in 0..passes {
        let mask = ((1 << width) - 1) % starts.len();
        let digit = |entry| (row(entry) >> (pass * width)) as usize & mask;
        starts[..=mask].fill(0);
        for entry in &*from {
            starts[digit(*entry)] += 1;
        }
        let mut total = 0;
        for start in &mut starts[..=mask] {
            total += std::mem::replace(start, total);
        }
        for entry in &*from {
            let start = &mut starts[digit(*entry)];
            to[*start as usize] = *entry;
            *start += 1;
        }
        std::mem::swap(&mut from, &mut to);
    }
    if passes % 2 == 1 {
        to.copy_from_slice(from);
    }
}
