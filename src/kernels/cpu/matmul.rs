//! The product of two matrices, and the formula that follows it.

use std::ops::Range;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::machine::PADDING;
use super::microkernel::{Matrix, ROWS, multiply, pack, panel_width};
use super::pointwise::{Pointwise, ProductTile};
use super::vector::{Real, V, Vector};
use crate::Result;
use crate::graph::formula::Formula;
use crate::graph::ir::Node;
use crate::kernels::frame::{Tiling, pieces};
use crate::kernels::{Context, Frame, Scratch, ScratchSize, View};

/// The bytes in a row of a tile: one panel of the widest instruction set.
const TILE_ROW_BYTES: usize = 256;
/// Each tile packs its own panels, so taller tiles pack less.
const TILE_ROWS: Range<usize> = 16 * ROWS..44 * ROWS;
/// Tiles are made shorter, down to the limit, until there are this many.
const WANTED_TILES: usize = 8;
/// The most bytes in a packed panel, which should stay in the first-level cache.
const PANEL_BYTES: usize = 32 << 10;

pub(super) struct MatMul<T> {
    left: View,
    right: View,
    result: View,
    epilogue: Option<Pointwise<T>>,
}

impl<T: Real> MatMul<T> {
    const TILE_COLUMNS: usize = TILE_ROW_BYTES / size_of::<T>();
    const TILE_ELEMENTS: usize = (TILE_ROWS.end * Self::TILE_COLUMNS).next_multiple_of(PADDING);
    const PANEL_ELEMENTS: usize = PANEL_BYTES / size_of::<T>();

    pub(super) fn new(context: &Context, node: &Node, formula: Option<&Formula>) -> Self {
        Self {
            left: context.matrix(node.inputs[0]),
            right: context.matrix(node.inputs[1]),
            result: context.matrix(node.results[0]),
            epilogue: formula.map(|formula| Pointwise::after_product(context, node, formula)),
        }
    }

    /// Of the result's rows, and of its columns.
    fn tilings(&self, frame: &Frame) -> [Tiling; 2] {
        let [rows, columns] = [0, 1].map(|axis| frame.size(self.result.shape[axis]));
        let across = Tiling {
            items: columns,
            per_tile: Self::TILE_COLUMNS,
        };
        let wanted = WANTED_TILES
            .div_ceil(across.tiles().max(1))
            .min(rows / TILE_ROWS.start);
        let bands = rows.div_ceil(TILE_ROWS.end).max(wanted).max(1);
        let down = Tiling {
            items: rows,
            per_tile: rows.div_ceil(bands).max(1).next_multiple_of(ROWS),
        };
        [down, across]
    }
}

fn matrix<'a, T: Real>(frame: &Frame<'a>, view: &View) -> Matrix<'a, T> {
    Matrix {
        elements: frame.span(view),
        rows: frame.size(view.shape[0]),
        columns: frame.size(view.shape[1]),
        row_step: frame.size(view.strides[0]),
        column_step: frame.size(view.strides[1]),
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
        let packing = ScratchSize::numbers::<T>(Self::PANEL_ELEMENTS);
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
        let (rows, columns) = (
            down.range(tile / across.tiles()),
            across.range(tile % across.tiles()),
        );
        let (left, right) = (
            matrix::<T>(frame, &self.left),
            matrix::<T>(frame, &self.right),
        );
        let packing = scratch.numbers(Self::PANEL_ELEMENTS);
        let product = match self.epilogue {
            Some(_) => Matrix::row_major(
                scratch.numbers(Self::TILE_ELEMENTS),
                rows.len(),
                columns.len(),
            ),
            None => matrix(frame, &self.result).block(&rows, &columns),
        };

        let (width, depth) = (panel_width::<T, S>(), left.columns);
        let layers = depth.div_ceil(Self::PANEL_ELEMENTS / width).max(1);
        let layering = Tiling {
            items: depth,
            per_tile: depth.div_ceil(layers),
        };
        for layer in 0..layers {
            let inner = layering.range(layer);
            for part in pieces(0..columns.len(), width) {
                let mut panel = right.block(
                    &inner,
                    &(columns.start + part.start..columns.start + part.end),
                );
                // Packing pays only for a panel that is read several times.
                let usable = panel.column_step == 1 && part.len().is_multiple_of(V::<T, S>::LANES);
                if !usable || rows.len() > 2 * ROWS {
                    panel = pack(simd, panel, packing);
                }
                let result = product.block(&(0..rows.len()), &part);
                multiply(simd, left.block(&rows, &inner), panel, result, layer > 0);
            }
        }

        if let Some(epilogue) = &self.epilogue {
            let range = rows.start * columns.len()..rows.end * columns.len();
            let values = product.elements;
            epilogue.apply(
                simd,
                frame,
                scratch,
                range,
                Some(ProductTile { values, columns }),
            );
        }
        Ok(())
    }
}
