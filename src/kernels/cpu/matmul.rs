//! The product of two matrices, and the formula that follows it.

use std::ops::Range;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::machine::PADDING;
use super::microkernel::{Matrix, PANEL_ROW_BYTES, ROWS};
use super::pointwise::{Partner, Pointwise};
use super::products::{matrix_at, multiply_tile, packing, packing_size};
use super::vector::Real;
use crate::Result;
use crate::graph::formula::Formula;
use crate::graph::ir::Node;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};

/// Each tile packs its own panels, so taller tiles pack less.
const TILE_ROWS: Range<usize> = 16 * ROWS..44 * ROWS;
/// Tiles are made shorter, down to the limit, until there are this many.
const WANTED_TILES: usize = 8;
/// An update by a product this shallow mostly streams weights and state, which is fastest in whole
/// rows. Its tiles are up to `STREAMED_TILES` times as wide, and as much shorter.
const SHALLOW: usize = 256;
const STREAMED_TILES: usize = 8;

pub(super) struct MatMul<T> {
    left: View,
    right: View,
    result: View,
    epilogue: Option<Pointwise<T>>,
    /// Whether the epilogue updates a weight.
    updates: bool,
}

impl<T: Real> MatMul<T> {
    const TILE_COLUMNS: usize = PANEL_ROW_BYTES / size_of::<T>();
    const TILE_ELEMENTS: usize = TILE_ROWS.end * Self::TILE_COLUMNS + PADDING;

    pub(super) fn new(context: &Context, node: &Node, formula: Option<&Formula>) -> Self {
        let updates = node.op.targets() > 0;
        let (factors, arguments, result) = match &node.inputs[..] {
            [arguments @ .., left, right] if updates => ([left, right], arguments, arguments[0]),
            [left, right, arguments @ ..] => ([left, right], arguments, node.results[0]),
            _ => unreachable!("a product has two factors"),
        };
        let [left, right] = factors.map(|factor| context.matrix(*factor));
        Self {
            left,
            right,
            result: context.matrix(result),
            epilogue: formula.map(|formula| Pointwise::new(context, node, formula, 1, arguments)),
            updates,
        }
    }

    /// Of the result's rows, and of its columns.
    fn tilings(&self, frame: &Frame) -> [Tiling; 2] {
        let [rows, columns] = [0, 1].map(|axis| frame.size(self.result.shape[axis]));
        let is_streamed = self.updates && frame.size(self.right.shape[0]) <= SHALLOW;
        let widening = columns
            .div_ceil(Self::TILE_COLUMNS)
            .clamp(1, if is_streamed { STREAMED_TILES } else { 1 });
        let across = Tiling {
            items: columns,
            per_tile: widening * Self::TILE_COLUMNS,
        };
        let [shortest, tallest] =
            [TILE_ROWS.start, TILE_ROWS.end].map(|rows| rows / widening / ROWS * ROWS);
        let wanted = WANTED_TILES
            .div_ceil(across.tiles().max(1))
            .min(rows / shortest);
        let bands = rows.div_ceil(tallest).max(wanted).max(1);
        let down = Tiling {
            items: rows,
            per_tile: rows.div_ceil(bands).max(1).next_multiple_of(ROWS),
        };
        [down, across]
    }
}

impl<T: Real> VectorKernel for MatMul<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tilings(frame)
            .iter()
            .map(|tiling| tiling.tiles())
            .product()
    }

    fn scratch(&self) -> ScratchSize {
        let packing = packing_size();
        self.epilogue.as_ref().map_or(packing, |epilogue| {
            packing + ScratchSize::numbers::<T>(Self::TILE_ELEMENTS) + epilogue.scratch()
        })
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        frame: &Frame,
        mut scratch: Scratch,
    ) -> Result<()> {
        let [down, across] = self.tilings(frame);
        // A worker takes consecutive tiles, and so keeps its rows of activations from layer to layer.
        let (rows, columns) = (
            down.range(tile / across.tiles()),
            across.range(tile % across.tiles()),
        );
        let (left, right) = (
            matrix_at::<T>(frame, &self.left, 0),
            matrix_at::<T>(frame, &self.right, 0),
        );
        let packing = packing(&mut scratch);
        let product = match self.epilogue {
            Some(_) => Matrix::row_major(
                scratch.numbers(Self::TILE_ELEMENTS),
                rows.len(),
                columns.len(),
            ),
            None => matrix_at(frame, &self.result, 0).block(&rows, &columns),
        };

        let (left, right) = (left.some_rows(&rows), right.some_columns(&columns));
        multiply_tile(simd, [left, right], product, across.items, packing, false);
        let Some(epilogue) = &self.epilogue else {
            return Ok(());
        };
        let range = rows.start * columns.len()..rows.end * columns.len();
        let values = product.elements;
        epilogue.apply(
            simd,
            frame,
            scratch,
            range,
            Partner::Product { values, columns },
        )
    }
}
