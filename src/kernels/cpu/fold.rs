//! Sums and maxima of groups of rows. A few vectors of columns at a time stay in registers.

use std::ops::Range;

use pulp::Simd;

use super::functions::Float;
use super::instruction_set::enter_apart;
use super::runs::{NARROW, combine, identity};
use super::vector::{Real, V, Vector, each};
use crate::device::Span;
use crate::graph::op::Reduction;

/// The most columns that [`fold_rows`] asks for at once.
pub(super) const MAX_COLUMNS: usize = 64;

/// The rows that [`fold_rows`] combines.
pub(super) trait Rows<'a, T>: Copy {
    const REDUCTION: Reduction = Reduction::Sum;

    /// `count` columns of a row, from `at` on, and the row's factor. `None` skips the row.
    fn row(&self, index: usize, at: usize, count: usize) -> Option<(Span<'a, T>, T)>;

    /// Called once for each row, before it is first read.
    #[inline(always)]
    fn look_ahead(&self, _index: usize) {}
}

/// For each of `groups`, reduces the rows that `place` names, in order, into the `width` elements that
/// it gives.
#[inline(always)]
pub(super) fn fold_rows<'a, 't, T: Real, S: Simd, R: Rows<'a, T>>(
    simd: S,
    rows: R,
    width: usize,
    groups: Range<usize>,
    place: impl Fn(usize) -> (Range<usize>, Span<'t, T>) + Copy,
) {
    // Each kind of width gets a function of its own, whose loops then have the registers to themselves.
    macro_rules! each_group {
        (|$rows:ident, $range:ident, $to:ident| $body:expr) => {
            enter_apart(
                simd,
                #[inline(always)]
                move || {
                    let own = rows;
                    let $rows = &own;
                    for group in groups {
                        let ($range, $to) = place(group);
                        let $to = $to.part(0, width);
                        $body;
                    }
                },
            )
        };
    }
    macro_rules! ending_in {
        ($vectors:literal) => {
            each_group!(|rows, range, to| {
                let (step, mut at) = (4 * V::<T, S>::LANES, 0);
                while at + step < width {
                    fold_columns::<T, S, R, 4>(simd, rows, range.clone(), to.part(at, step), at, at == 0);
                    at += step;
                }
                // The last vector steps back to end with the row, since masks are slow on some processors.
                let first = at.min(width - V::<T, S>::LANES);
                fold_columns::<T, S, R, $vectors>(simd, rows, range, to.skip(first), first, at == 0)
            })
        };
    }
    // Every set with vectors fuses its multiply-add, so the narrow sums round as the wide ones do.
    let (lanes, is_sum) = (V::<T, S>::LANES, R::REDUCTION == Reduction::Sum);
    match (width, width.div_ceil(lanes) % 4) {
        (0, _) => {}
        (1, _) if is_sum && lanes > 1 => {
            each_group!(|rows, range, to| sum_narrow::<T, 1>(rows, range, to))
        }
        (4, _) if is_sum && lanes > 4 => {
            each_group!(|rows, range, to| sum_narrow::<T, 4>(rows, range, to))
        }
        (NARROW, _) if is_sum && lanes > 4 => {
            each_group!(|rows, range, to| sum_narrow::<T, NARROW>(rows, range, to))
        }
        _ if width < lanes => each_group!(|rows, range, to| fold_columns::<T, S, R, 0>(
            simd, rows, range, to, 0, true
        )),
        (_, 1) => ending_in!(1),
        (_, 2) => ending_in!(2),
        (_, 3) => ending_in!(3),
        _ => ending_in!(4),
    }
}

#[inline(always)]
fn sum_narrow<'a, T: Real, const WIDTH: usize>(
    rows: &impl Rows<'a, T>,
    range: Range<usize>,
    to: Span<T>,
) {
    let mut totals = [T::zero(); WIDTH];
    for index in range {
        rows.look_ahead(index);
        if let Some((row, factor)) = rows.row(index, 0, WIDTH) {
            for (column, total) in totals.iter_mut().enumerate() {
                *total = row.get(column).mul_add(factor, *total);
            }
        }
    }
    to.copy_from(Span::read_only(&totals));
}

/// Does the columns from `at` that `to` has room for. They are so many `VECTORS`, of which the last may
/// overlap the one before, or for zero less than one.
#[inline(always)]
fn fold_columns<'a, T: Real, S: Simd, R: Rows<'a, T>, const VECTORS: usize>(
    simd: S,
    rows: &R,
    range: Range<usize>,
    to: Span<T>,
    at: usize,
    looks_ahead: bool,
) {
    let (lanes, columns) = (V::<T, S>::LANES, to.len());
    assert!(VECTORS == 0 || columns >= lanes.max((VECTORS - 1) * lanes));
    let start = |vector: usize| {
        if vector + 1 < VECTORS {
            vector * lanes
        } else {
            columns - lanes
        }
    };
    let mut totals = [V::<T, S>::splat(simd, identity(R::REDUCTION)); 4];
    for index in range {
        if looks_ahead {
            rows.look_ahead(index);
        }
        let Some((row, factor)) = rows.row(index, at, columns) else {
            continue;
        };
        let factor = V::<T, S>::splat(simd, factor);
        each!(vector < if VECTORS == 0 { 1 } else { VECTORS } => {
            let x = match VECTORS {
                0 => V::<T, S>::load_partial(simd, row),
                _ => V::<T, S>::load(simd, row, start(vector)),
            };
            totals[vector] = match R::REDUCTION {
                Reduction::Sum => x.mul_add(factor, totals[vector]),
                Reduction::Max => combine(R::REDUCTION, totals[vector], x),
            };
        });
    }
    if VECTORS == 0 {
        return totals[0].store_partial(to);
    }
    for (vector, total) in totals[..VECTORS].iter().enumerate() {
        total.store(to, start(vector));
    }
}

/// Rows that lie `pitch` apart, with factors if there are any, for a sum or else a `MAXIMUM`.
#[derive(Clone, Copy)]
pub(super) struct EvenRows<'a, T, const MAXIMUM: bool> {
    pub elements: Span<'a, T>,
    pub pitch: usize,
    pub factors: Option<Span<'a, T>>,
    /// How many columns to ask for ahead, of rows that lie too far apart for the processor to do so.
    pub fetched: usize,
}

impl<T: Real, const MAXIMUM: bool> EvenRows<'_, T, MAXIMUM> {
    #[inline(never)]
    pub(super) fn fold<S: Simd>(self, simd: S, rows: Range<usize>, to: Span<T>) {
        fold_rows(simd, self, to.len(), 0..1, |_| (rows.start..rows.end, to));
    }
}

impl<'a, T: Real, const MAXIMUM: bool> Rows<'a, T> for EvenRows<'a, T, MAXIMUM> {
    const REDUCTION: Reduction = if MAXIMUM {
        Reduction::Max
    } else {
        Reduction::Sum
    };

    #[inline(always)]
    fn row(&self, index: usize, at: usize, count: usize) -> Option<(Span<'a, T>, T)> {
        let factor = self.factors.map_or(T::one(), |factors| factors.get(index));
        Some((self.elements.part(index * self.pitch + at, count), factor))
    }

    #[inline(always)]
    fn look_ahead(&self, index: usize) {
        if self.fetched > 0 {
            self.elements
                .prefetch((index + 4) * self.pitch, self.fetched);
        }
    }
}
