//! The innermost loop of a product, and the packing that feeds it.
//!
//! Each element of a result is a sum of chains of multiply-adds, cut at fixed multiples of the inner
//! index. So no choice of tiles changes a bit.
#![allow(unsafe_code)]

use std::ops::Range;

use pulp::Simd;

use super::functions::Float;
use super::instruction_set::enter;
use super::runs;
use super::vector::{Real, V, Vector, each};
use crate::device::{ALIGNMENT, Span, prefetch};
use crate::kernels::frame::pieces;

/// The terms in a chain. A longer one would round small terms away, and a shorter one would spend its
/// time on the result.
pub(super) const DEPTH: usize = 256;

/// The bytes in a row of the widest instruction set's panel.
pub(super) const PANEL_ROW_BYTES: usize = 256;

/// Rows of the result that are held in registers.
pub(super) const ROWS: usize = 6;

/// The widest panel: with `ROWS` rows of it, and one of the right operand, registers are full.
const fn panel_width<T: Real, S: Simd>() -> usize {
    (if S::REGISTER_COUNT >= 32 { 4 } else { 2 }) * V::<T, S>::LANES
}

#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T> {
    pub elements: Span<'a, T>,
    pub rows: usize,
    pub columns: usize,
    pub row_step: usize,
    pub column_step: usize,
}

impl<'a, T: Real> Matrix<'a, T> {
    #[inline(always)]
    pub(super) fn row_major(elements: Span<'a, T>, rows: usize, columns: usize) -> Self {
        Self {
            elements,
            rows,
            columns,
            row_step: columns,
            column_step: 1,
        }
    }

    #[inline(always)]
    pub(super) fn block(self, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        Self {
            elements: self
                .elements
                .skip(rows.start * self.row_step + columns.start * self.column_step),
            rows: rows.len(),
            columns: columns.len(),
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn some_rows(self, rows: &Range<usize>) -> Self {
        self.block(rows, &(0..self.columns))
    }

    #[inline(always)]
    pub(super) fn some_columns(self, columns: &Range<usize>) -> Self {
        self.block(&(0..self.rows), columns)
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_step: self.column_step,
            column_step: self.row_step,
            ..self
        }
    }

    /// For a matrix whose rows are contiguous.
    #[inline(always)]
    pub(super) fn row(self, row: usize) -> Span<'a, T> {
        self.elements.part(row * self.row_step, self.columns)
    }

    #[inline(always)]
    fn is_in_bounds(self) -> bool {
        let last = |count: usize, step| count.saturating_sub(1) * step;
        self.rows * self.columns == 0
            || last(self.rows, self.row_step) + last(self.columns, self.column_step)
                < self.elements.len()
    }
}

/// What a result holds before a layer of terms reaches it.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Nothing,
    /// Sums, to which the new chains are added.
    Sums,
    /// The starts of the chains.
    Chains,
}

/// Sets `product` to the product of the factors, or `adds` that. Its rows are contiguous.
#[inline(always)]
pub(super) fn multiply_all<T: Real, S: Simd>(
    simd: S,
    factors: [Matrix<T>; 2],
    product: Matrix<T>,
    packing: Span<T>,
    adds: bool,
) {
    multiply_layers(simd, factors, product, packing, adds, Holds::Sums);
}

/// The same with one chain for each element, so that terms of zero change no bit wherever they are.
#[inline(always)]
pub(super) fn multiply_in_one_chain<T: Real, S: Simd>(
    simd: S,
    factors: [Matrix<T>; 2],
    product: Matrix<T>,
    packing: Span<T>,
    adds: bool,
) {
    multiply_layers(simd, factors, product, packing, adds, Holds::Chains);
}

/// Pieces of at most [`DEPTH`]. An empty range gives one, since an empty sum must still be written.
#[inline(always)]
pub(super) fn layers(terms: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    pieces(terms.clone(), DEPTH).chain(terms.is_empty().then_some(terms))
}

#[inline(never)]
fn multiply_layers<T: Real, S: Simd>(
    simd: S,
    [left, right]: [Matrix<T>; 2],
    product: Matrix<T>,
    packing: Span<T>,
    adds: bool,
    once_begun: Holds,
) {
    for inner in layers(0..left.columns) {
        let holds = if adds || inner.start > 0 {
            once_begun
        } else {
            Holds::Nothing
        };
        for columns in pieces(0..right.columns, panel_width::<T, S>()) {
            let mut panel = right.block(&inner, &columns);
            if panel.columns == 1 {
                panel.column_step = 1;
            }
            // Lanes past the last column may hold any numbers, since their sums are dropped.
            let widened = Matrix {
                columns: columns.len().next_multiple_of(V::<T, S>::LANES),
                ..panel
            };
            // Packing pays only for a scattered or ragged panel that is read several times.
            let is_tidy = panel.row_step * size_of::<T>() <= PANEL_ROW_BYTES
                && panel.row_step.is_multiple_of(V::<T, S>::LANES);
            if panel.column_step == 1
                && widened.is_in_bounds()
                && (is_tidy || left.rows <= 2 * ROWS)
            {
                panel = widened;
            } else {
                panel = enter(
                    simd,
                    #[inline(always)]
                    || pack(simd, panel, packing),
                );
            }
            multiply(
                simd,
                left.some_columns(&inner),
                panel,
                product.some_columns(&columns),
                holds,
            );
        }
    }
}

/// The rows of a panel are too short for the processor to fetch the next ones unasked.
const ROWS_AHEAD: usize = 12;

/// Copies a panel into `memory`, row-major, with zeros that make each row whole vectors.
#[inline(always)]
fn pack<'a, T: Real, S: Simd>(simd: S, panel: Matrix<T>, memory: Span<'a, T>) -> Matrix<'a, T> {
    let lanes = V::<T, S>::LANES;
    let packed = Matrix::row_major(memory, panel.rows, panel.columns.next_multiple_of(lanes));
    if packed.columns > panel.columns {
        for row in 0..panel.rows {
            V::<T, S>::splat(simd, T::zero()).store(packed.row(row), packed.columns - lanes);
        }
    }
    let (rows_done, columns_done) = transpose_squares::<T, S>(panel, packed);
    for row in 0..panel.rows {
        let first = if row < rows_done { columns_done } else { 0 };
        if first < panel.columns {
            let start = row * panel.row_step + first * panel.column_step;
            let to = packed.row(row).part(first, panel.columns - first);
            if panel.column_step == 1 {
                panel
                    .elements
                    .prefetch(start + ROWS_AHEAD * panel.row_step, to.len());
            }
            runs::gather(simd, panel.elements, start, panel.column_step, to);
        }
    }
    packed
}

/// Packs as much of a column-major panel as whole squares cover, and returns its rows and columns.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_squares<T: Real, S: Simd>(panel: Matrix<T>, packed: Matrix<T>) -> (usize, usize) {
    use std::arch::x86_64::*;

    let has_avx = S::F32_LANES >= 8;
    if !has_avx || panel.row_step != 1 {
        return (0, 0);
    }
    assert!(panel.is_in_bounds() && packed.is_in_bounds());
    // Each half of a register transposes a square of this side.
    let side = 16 / size_of::<T>();
    let (rows, columns) = (
        panel.rows / side * side,
        panel.columns / (2 * side) * 2 * side,
    );
    for column in (0..columns).step_by(2 * side) {
        for row in (0..rows).step_by(side) {
            // SAFETY: `S` has AVX, and these two squares are in both matrices.
            unsafe {
                let from = panel
                    .elements
                    .as_ptr()
                    .add(column * panel.column_step + row);
                let to = packed.elements.as_ptr().add(row * packed.row_step + column);
                let mut x = [_mm256_setzero_ps(); 4];
                for (index, x) in x[..side].iter_mut().enumerate() {
                    let low = from.add(index * panel.column_step);
                    *x = _mm256_loadu2_m128(low.add(side * panel.column_step).cast(), low.cast());
                }
                if side == 4 {
                    x = [
                        _mm256_unpacklo_ps(x[0], x[1]),
                        _mm256_unpacklo_ps(x[2], x[3]),
                        _mm256_unpackhi_ps(x[0], x[1]),
                        _mm256_unpackhi_ps(x[2], x[3]),
                    ];
                }
                // What is left is to exchange pieces of 64 bits.
                for first in (0..side).step_by(2) {
                    let (to, a, b) = (to.add(first * packed.row_step), x[first], x[first + 1]);
                    _mm256_storeu_ps(to.cast(), _mm256_shuffle_ps::<0b0100_0100>(a, b));
                    _mm256_storeu_ps(
                        to.add(packed.row_step).cast(),
                        _mm256_shuffle_ps::<0b1110_1110>(a, b),
                    );
                }
            }
        }
    }
    (rows, columns)
}

#[cfg(not(target_arch = "x86_64"))]
fn transpose_squares<T: Real, S: Simd>(_: Matrix<T>, _: Matrix<T>) -> (usize, usize) {
    (0, 0)
}

/// Joins `left * panel` to what `result` holds. The panel's rows are contiguous and whole vectors, and
/// so are the result's but for the last vector.
#[inline(never)]
fn multiply<T: Real, S: Simd>(
    simd: S,
    left: Matrix<T>,
    panel: Matrix<T>,
    result: Matrix<T>,
    holds: Holds,
) {
    assert!(left.is_in_bounds() && panel.is_in_bounds() && left.columns == panel.rows);
    assert!(
        panel.column_step == 1
            && panel.columns == result.columns.next_multiple_of(V::<T, S>::LANES)
    );
    assert!(panel.columns <= panel_width::<T, S>() && left.rows == result.rows);
    enter(
        simd,
        #[inline(always)]
        || match panel.columns / V::<T, S>::LANES {
            1 => multiply_panel::<T, S, 1>(simd, left, panel, result, holds),
            2 => multiply_panel::<T, S, 2>(simd, left, panel, result, holds),
            3 if S::REGISTER_COUNT >= 32 => {
                multiply_panel::<T, S, 3>(simd, left, panel, result, holds)
            }
            4 if S::REGISTER_COUNT >= 32 => {
                multiply_panel::<T, S, 4>(simd, left, panel, result, holds)
            }
            _ => {}
        },
    );
}

#[inline(always)]
fn multiply_panel<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    left: Matrix<T>,
    panel: Matrix<T>,
    result: Matrix<T>,
    holds: Holds,
) {
    let mut row = 0;
    while row + ROWS <= left.rows {
        row += multiply_rows::<T, S, ROWS, VECTORS>(simd, left, panel, result, holds, row);
    }
    if row + 4 <= left.rows {
        row += multiply_rows::<T, S, 4, VECTORS>(simd, left, panel, result, holds, row);
    }
    if row + 2 <= left.rows {
        row += multiply_rows::<T, S, 2, VECTORS>(simd, left, panel, result, holds, row);
    }
    if row < left.rows {
        multiply_rows::<T, S, 1, VECTORS>(simd, left, panel, result, holds, row);
    }
}

/// Does the `HEIGHT` rows from `first`, which `left` has, and returns how many that is.
#[inline(always)]
fn multiply_rows<T: Real, S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    simd: S,
    left: Matrix<T>,
    panel: Matrix<T>,
    result: Matrix<T>,
    holds: Holds,
    first: usize,
) -> usize {
    let (lanes, zero) = (V::<T, S>::LANES, V::<T, S>::splat(simd, T::zero()));
    let is_whole = |vector: usize| vector + 1 < VECTORS || result.columns == VECTORS * lanes;
    let mut sums = [[zero; VECTORS]; HEIGHT];

    macro_rules! held {
        ($stored:ident, $vector:ident) => {
            match is_whole($vector) {
                true => V::<T, S>::load(simd, $stored, $vector * lanes),
                false => V::<T, S>::load_partial(simd, $stored.skip($vector * lanes)),
            }
        };
    }
    each!(row < HEIGHT => {
        let stored = result.row(first + row);
        each!(vector < VECTORS => match holds {
            Holds::Chains => sums[row][vector] = held!(stored, vector),
            _ => prefetch(stored.as_ptr().wrapping_add(vector * lanes)),
        })
    });
    let mut factors = left.elements.as_ptr().wrapping_add(first * left.row_step);
    let mut terms = panel.elements.as_ptr();
    for _ in 0..panel.rows {
        let mut right = [zero; VECTORS];
        // SAFETY: `multiply` checked that each row of the panel has these vectors.
        each!(vector < VECTORS => right[vector] = unsafe { V::<T, S>::read(simd, terms.add(vector * lanes)) });
        each!(row < HEIGHT => {
            // SAFETY: `multiply` checked that `left` is in bounds, with a column for each panel row.
            let factor = V::<T, S>::splat(simd, unsafe { *factors.add(row * left.row_step) });
            each!(vector < VECTORS => sums[row][vector] = factor.mul_add(right[vector], sums[row][vector]))
        });
        // A transposed left operand has a new cache line for each term, which later rows will want.
        prefetch(factors.wrapping_byte_add(2 * ALIGNMENT));
        factors = factors.wrapping_add(left.column_step);
        terms = terms.wrapping_add(panel.row_step);
    }
    each!(row < HEIGHT => {
        let stored = result.row(first + row);
        if holds == Holds::Sums {
            each!(vector < VECTORS => sums[row][vector] = held!(stored, vector) + sums[row][vector]);
        }
        each!(vector < VECTORS => match is_whole(vector) {
            true => sums[row][vector].store(stored, vector * lanes),
            false => sums[row][vector].store_partial(stored.skip(vector * lanes)),
        })
    });
    HEIGHT
}
