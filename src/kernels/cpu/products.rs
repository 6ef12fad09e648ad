//! Several plain products as one kernel, and how layers cut a product into tiles.

use std::ops::Range;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::microkernel::{Matrix, PANEL_BYTES, ROWS, multiply_all};
use super::vector::Real;
use crate::device::Span;
use crate::graph::ir::Node;
use crate::kernels::frame::Tiling;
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

pub(super) fn packing_size() -> ScratchSize {
    ScratchSize::numbers::<u8>(PANEL_BYTES)
}

pub(super) fn packing<'a, T: Real>(scratch: &mut Scratch<'a>) -> Span<'a, T> {
    scratch.numbers(PANEL_BYTES / size_of::<T>())
}

/// The left factor, the right factor and the result of the product with this index.
type Operands<T> = dyn for<'a> Fn(&Frame<'a>, usize) -> [Matrix<'a, T>; 3] + Send + Sync;

pub(super) struct Products<T> {
    count: Dim,
    /// Whether it adds to the results.
    resume: bool,
    operands: Box<Operands<T>>,
}

impl<T: Real> Products<T> {
    /// The products all have one shape.
    pub(super) fn new(
        count: Dim,
        resume: bool,
        operands: impl for<'a> Fn(&Frame<'a>, usize) -> [Matrix<'a, T>; 3] + Send + Sync + 'static,
    ) -> Self {
        Self {
            count,
            resume,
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

    fn grid(&self, frame: &Frame) -> Grid {
        let count = frame.size(self.count);
        let [left, _, result] = (self.operands)(frame, 0);
        let is_idle = self.resume && left.columns == 0;
        Grid::new(if is_idle { 0 } else { result.rows }, result.columns, count)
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
        frame.size(self.count) * self.grid(frame).tiles()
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
        let (index, rows, columns) = self.grid(frame).place(tile);
        let [left, right, result] = (self.operands)(frame, index);
        let factors = [left.some_rows(&rows), right.some_columns(&columns)];
        multiply_all(
            simd,
            factors,
            result.block(&rows, &columns),
            packing(&mut scratch),
            self.resume,
        );
        Ok(())
    }
}
