//! Gathering a strip of a table's rows for the machine, and putting them back.

use std::ops::Range;

use pulp::Simd;

use super::half::HalfTable;
use super::machine::PADDING;
use super::runs;
use super::vector::Real;
use crate::device::{Span, Spread};
use crate::tensor::random::Draws;

pub(super) const STRIPS_AHEAD: usize = 3;

/// A matrix argument in one step.
#[derive(Clone, Copy)]
pub(super) struct Staged<'a, T> {
    pub elements: Span<'a, T>,
    pub pitch: usize,
    /// The elements that a row has in memory: all of them, or one that they share.
    pub stored: usize,
    pub staging: Span<'a, T>,
    /// In place of `elements`, for a half-size table, with the draws that round it.
    pub half: Option<(HalfTable<'a>, Draws)>,
    pub pairing: Pairing<'a, T>,
}

/// A weight of one number and its first state are moved together, in half the time.
#[derive(Clone, Copy)]
pub(super) enum Pairing<'a, T> {
    Alone,
    /// With the second's staging.
    First(Span<'a, T>),
    Second,
}

/// The rows of a strip: a range of the table's rows, or of those in a list.
pub(super) struct Strip<'a> {
    pub range: Range<usize>,
    pub listed: Option<&'a [i64]>,
    pub width: usize,
    pub spread: Spread,
}

impl Strip<'_> {
    pub fn elements(&self) -> usize {
        self.range.len() * self.width
    }

    #[inline(always)]
    fn row(&self, index: usize) -> usize {
        self.listed.map_or(index, |listed| listed[index] as usize)
    }
}

impl<'a, T: Real> Staged<'a, T> {
    /// The strip where it lies, if it is contiguous.
    #[inline(always)]
    fn contiguous(&self, strip: &Strip) -> Option<Span<'a, T>> {
        let packed = self.half.is_none()
            && strip.listed.is_none()
            && self.pitch == strip.width
            && self.stored == strip.width;
        packed.then(|| {
            self.elements
                .part(strip.range.start * strip.width, strip.elements())
        })
    }

    /// Pairs two targets whose scattered rows are one number each, if those lie side by side.
    #[inline(always)]
    pub fn pair_with(&mut self, second: &mut Self) {
        if self.half.or(second.half).is_none()
            && self.pitch == second.pitch
            && self.elements.as_ptr().wrapping_add(1) == second.elements.as_ptr()
            && self.pitch > 1
        {
            (self.pairing, second.pairing) = (Pairing::First(second.staging), Pairing::Second);
        }
    }

    /// Gathers the first `N` numbers of each of `rows`, and asks for the `later` rows. As a
    /// function, it has the registers to itself.
    #[inline(never)]
    fn read_numbers<const N: usize>(&self, rows: &[i64], later: &[i64], staging: [Span<T>; N]) {
        let (elements, pitch) = (self.elements, self.pitch);
        let staging = staging.map(|staging| staging.part(0, rows.len()));
        let later = later.get(..rows.len()).unwrap_or(rows);
        for at in 0..rows.len() {
            elements.prefetch(later[at] as usize * pitch, 1);
            let row = elements.part(rows[at] as usize * pitch, N);
            for (column, staging) in staging.iter().enumerate() {
                staging.set(at, row.get(column));
            }
        }
    }

    #[inline(never)]
    fn write_numbers<const N: usize>(&self, rows: &[i64], staging: [Span<T>; N]) {
        let (elements, pitch) = (self.elements, self.pitch);
        let staging = staging.map(|staging| staging.part(0, rows.len()));
        for (at, row) in rows.iter().enumerate() {
            let row = elements.part(*row as usize * pitch, N);
            for (column, staging) in staging.iter().enumerate() {
                row.set(column, staging.get(at));
            }
        }
    }

    /// For scattered rows of one number, which need no loop of their own: the strip's, and those after it.
    #[inline(always)]
    fn single_numbers<'s>(&self, strip: &Strip<'s>) -> Option<(&'s [i64], &'s [i64])> {
        let listed = strip
            .listed
            .filter(|_| strip.width == 1 && self.half.is_none())?;
        Some(listed[strip.range.start..].split_at(strip.range.len()))
    }

    #[inline(always)]
    pub fn prefetch(&self, strip: &Strip, index: usize) {
        if let Some(row) = strip.listed.and_then(|listed| listed.get(index)) {
            let start = *row as usize * self.pitch;
            match self.half {
                Some((half, _)) => half.bits.prefetch(start, self.stored),
                None => self.elements.prefetch(start, self.stored),
            }
        }
    }

    /// Returns the memory that the machine is to use.
    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S, strip: &Strip) -> Span<'a, T> {
        match self.contiguous(strip) {
            Some(all) if all.len().is_multiple_of(PADDING) => return all,
            Some(all) => runs::copy(simd, all, self.staging.part(0, all.len())),
            None if let Some((rows, later)) = self.single_numbers(strip) => match self.pairing {
                Pairing::Alone => self.read_numbers(rows, later, [self.staging]),
                Pairing::First(second) => self.read_numbers(rows, later, [self.staging, second]),
                Pairing::Second => {}
            },
            None => {
                let step = usize::from(self.stored > 1);
                for (offset, index) in strip.range.clone().enumerate() {
                    self.prefetch(strip, index + STRIPS_AHEAD * strip.range.len());
                    let to = self.staging.part(offset * strip.width, strip.width);
                    let start = strip.row(index) * self.pitch;
                    match self.half {
                        Some((half, _)) => half.widen(start, to),
                        None => runs::gather(simd, self.elements, start, step, to),
                    }
                }
            }
        }
        self.staging
    }

    /// Puts the machine's results in place, and returns them.
    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, strip: &Strip) -> Span<'a, T> {
        let results = self.staging.part(0, strip.elements());
        match self.contiguous(strip) {
            Some(all) if all.len().is_multiple_of(PADDING) => return all,
            Some(all) => runs::copy(simd, results, all),
            None if let Some((rows, _)) = self.single_numbers(strip) => match self.pairing {
                Pairing::Alone => self.write_numbers(rows, [results]),
                Pairing::First(second) => self.write_numbers(rows, [results, second]),
                Pairing::Second => {}
            },
            None => {
                for (offset, index) in strip.range.clone().enumerate() {
                    let (start, row) = (
                        strip.row(index) * self.pitch,
                        results.part(offset * strip.width, self.stored),
                    );
                    match (self.half, self.stored) {
                        (Some((half, draws)), _) => {
                            let first = strip.spread.whole_row(strip.row(index)) * strip.width;
                            half.narrow(start, row, draws, first)
                        }
                        (None, 1) => self.elements.set(start, row.get(0)),
                        _ => runs::copy(simd, row, self.elements.part(start, self.stored)),
                    }
                }
            }
        }
        results
    }
}
