//! Several plain products as one kernel, and how layers cut a product into tiles.

use std::ops::Range;

use pulp::Simd;

use super::fold::EvenRows;
use super::instruction_set::{VectorKernel, enter};
use super::microkernel::{DEPTH, Matrix, PANEL_ROW_BYTES, ROWS, layers, multiply_all};
use super::runs;
use super::vector::{Real, V};
use crate::device::Span;
use crate::graph::ir::Node;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};
use crate::{Dim, Result};

/// A result, cut into tiles that stay in the second-level cache.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    down: Tiling,
    across: Tiling,
}

impl Grid {
    pub(super) const MOST_ROWS: usize = 44 * ROWS;
    const LEAST_ROWS: usize = 20 * ROWS;
    const MOST_COLUMNS: usize = 256;
    /// One panel of the widest instruction set.
    const LEAST_COLUMNS: usize = 64;
    const WANTED_TILES: usize = 8;

    /// For one of `count` such results.
    pub(super) fn new(rows: usize, columns: usize, count: usize) -> Self {
        let cut = |items: usize, tiles: usize, unit| Tiling {
            items,
            per_tile: items.div_ceil(tiles.max(1)).max(1).next_multiple_of(unit),
        };
        let wanted = |tiles: usize| Self::WANTED_TILES.div_ceil((tiles * count).max(1));
        let strips = columns.div_ceil(Self::MOST_COLUMNS);
        let bands = wanted(strips)
            .min(rows / Self::LEAST_ROWS)
            .max(rows.div_ceil(Self::MOST_ROWS));
        Self {
            down: cut(rows, bands, ROWS),
            across: cut(columns, strips.max(wanted(bands)), Self::LEAST_COLUMNS),
        }
    }

    pub(super) fn tiles(self) -> usize {
        self.down.tiles() * self.across.tiles()
    }

    /// Which result a tile belongs to, and its rows and columns there.
    pub(super) fn place(self, tile: usize) -> (usize, Range<usize>, Range<usize>) {
        let (result, tile, strips) = (
            tile / self.tiles(),
            tile % self.tiles(),
            self.across.tiles(),
        );
        (
            result,
            self.down.range(tile / strips),
            self.across.range(tile % strips),
        )
    }
}

const PANEL_BYTES: usize = DEPTH * PANEL_ROW_BYTES;

pub(super) fn packing_size() -> ScratchSize {
    ScratchSize::numbers::<u8>(PANEL_BYTES)
}

pub(super) fn packing<'a, T: Real>(scratch: &mut Scratch<'a>) -> Span<'a, T> {
    scratch.numbers(PANEL_BYTES / size_of::<T>())
}

/// [`multiply_all`] for a tile of a result that is `width` columns wide in all.
#[inline(never)]
pub(super) fn multiply_tile<T: Real, S: Simd>(
    simd: S,
    [left, right]: [Matrix<T>; 2],
    tile: Matrix<T>,
    width: usize,
    packing: Span<T>,
    adds: bool,
) {
    let is_contiguous =
        right.row_step == 1 && tile.row_step == 1 && (left.row_step == 1 || left.column_step == 1);
    match width == 1 && is_contiguous {
        true => enter(
            simd,
            #[inline(always)]
            || {
                multiply_column(
                    simd,
                    left,
                    right.elements,
                    tile.elements.part(0, tile.rows),
                    packing,
                    adds,
                )
            },
        ),
        false => multiply_all(simd, [left, right], tile, packing, adds),
    }
}

/// A product with one column would use one lane of the micro-kernel.
#[inline(always)]
fn multiply_column<T: Real, S: Simd>(
    simd: S,
    left: Matrix<T>,
    right: Span<T>,
    product: Span<T>,
    spare: Span<T>,
    adds: bool,
) {
    if !adds {
        runs::fill(simd, T::zero(), product);
    }
    if left.column_step == 1 {
        for terms in pieces(0..left.columns, 4 * DEPTH) {
            for row in 0..left.rows {
                let factors = left
                    .elements
                    .skip(row * left.row_step + terms.start)
                    .part(0, terms.len());
                product.set(
                    row,
                    product.get(row) + runs::dot(simd, factors, right.skip(terms.start)),
                );
            }
        }
        return;
    }
    let (sums, columns) = (
        spare.part(0, left.rows),
        EvenRows::<T, false> {
            elements: left.elements,
            pitch: left.column_step,
            factors: Some(right),
            fetched: 0,
        },
    );
    for terms in layers(0..left.columns) {
        columns.fold(simd, terms, sums);
        runs::update(
            simd,
            product,
            sums,
            #[inline(always)]
            |total: V<T, S>, sum| total + sum,
        );
    }
}

/// The left factor, the right factor and the result of the product with this index.
type Operands<T> = dyn for<'a> Fn(&Frame<'a>, usize) -> [Matrix<'a, T>; 3] + Send + Sync;

pub(super) struct Products<T> {
    count: Dim,
    /// Whether it adds to the results.
    adds: bool,
    operands: Box<Operands<T>>,
}

impl<T: Real> Products<T> {
    /// The products all have one shape.
    pub(super) fn new(
        count: Dim,
        adds: bool,
        operands: impl for<'a> Fn(&Frame<'a>, usize) -> [Matrix<'a, T>; 3] + Send + Sync + 'static,
    ) -> Self {
        Self {
            count,
            adds,
            operands: Box::new(operands),
        }
    }

    pub(super) fn batched(context: &Context, node: &Node) -> Self {
        let (leading, _) = context
            .ir
            .ty(node.results[0])
            .shape
            .split_last_chunk::<2>()
            .expect("it has matrices");
        let views = [node.inputs[0], node.inputs[1], node.results[0]].map(|value| {
            let own = context.strided(value);
            context.view_of(&own.broadcast(&[leading, &own.shape[own.shape.len() - 2..]].concat()))
        });
        Self::new(Dim::product(leading), false, move |frame, index| {
            views.each_ref().map(|view| matrix_at(frame, view, index))
        })
    }

    /// The grid of one product, and how its parts and the others' form tiles.
    fn grid(&self, frame: &Frame) -> (Grid, Tiling) {
        let count = frame.size(self.count);
        let [left, _, result] = (self.operands)(frame, 0);
        let is_idle = self.adds && left.columns == 0;
        let grid = Grid::new(if is_idle { 0 } else { result.rows }, result.columns, count);
        let work = result.rows * result.columns.div_ceil(16) * left.columns.max(16);
        (
            grid,
            Tiling::new(count * grid.tiles(), work / grid.tiles().max(1)),
        )
    }
}

/// The last two axes of a view, at a row-major index over the others.
pub(super) fn matrix_at<'a, T: Real>(
    frame: &Frame<'a>,
    view: &View,
    mut index: usize,
) -> Matrix<'a, T> {
    let (first, mut start) = (view.shape.len() - 2, 0);
    for axis in (0..first).rev() {
        let size = frame.size(view.shape[axis]).max(1);
        start += index % size * frame.size(view.strides[axis]);
        index /= size;
    }
    Matrix {
        elements: frame.span(view).skip(start),
        rows: frame.size(view.shape[first]),
        columns: frame.size(view.shape[first + 1]),
        row_step: frame.size(view.strides[first]),
        column_step: frame.size(view.strides[first + 1]),
    }
}

impl<T: Real> VectorKernel for Products<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.grid(frame).1.tiles()
    }

    fn scratch(&self) -> ScratchSize {
        packing_size()
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        frame: &Frame,
        mut scratch: Scratch,
    ) -> Result<()> {
        let ((grid, tiling), packing) = (self.grid(frame), packing(&mut scratch));
        for (index, rows, columns) in tiling.range(tile).map(|part| grid.place(part)) {
            let [left, right, result] = (self.operands)(frame, index);
            let factors = [left.some_rows(&rows), right.some_columns(&columns)];
            multiply_tile(
                simd,
                factors,
                result.block(&rows, &columns),
                result.columns,
                packing,
                self.adds,
            );
        }
        Ok(())
    }
}
