//! Moves elements between images and a tile of their patches.
//!
//! The matrix of all patches has a row for each stop of the window in each image, and a column for each
//! element of the window and each channel of one group.

use std::ops::Range;

use pulp::Simd;

use super::instruction_set::enter;
use super::microkernel::Matrix;
use super::runs::{self, update};
use super::vector::{Real, V};
use crate::device::Span;
use crate::graph::window::Sweep;

#[derive(Clone, Copy)]
pub(super) struct Patches {
    pub sweep: Sweep,
    pub channels: usize,
    pub groups: usize,
}

/// Some rows and columns of one group's patches.
pub(super) struct PatchTile {
    pub group: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// From the images to the tile, with zeros for padding.
    Unfold,
    /// Adds the tile to the images.
    Fold,
}

impl Patches {
    pub(super) fn columns(self) -> usize {
        self.sweep.taps() * self.channels / self.groups
    }

    pub(super) fn stops(self) -> usize {
        self.sweep.stops[0] * self.sweep.stops[1]
    }

    /// `matrix` has the tile's size.
    #[inline(never)]
    pub(super) fn transfer<T: Real, S: Simd>(
        self,
        simd: S,
        direction: Direction,
        images: Span<T>,
        tile: &PatchTile,
        matrix: Matrix<T>,
    ) {
        let (
            Sweep {
                window,
                image,
                stops,
            },
            channels,
        ) = (self.sweep, self.channels);
        // A run of columns lies together in an image: a row of the window, or a group's channels.
        let (run, runs_in_row) = match self.groups {
            1 => (window.size[1] * channels, 1),
            groups => (channels / groups, window.size[1]),
        };
        let (line_length, mut column) = (image[1] * channels, tile.columns.start);
        enter(
            simd,
            #[inline(always)]
            || {
                while column < tile.columns.end {
                    let (index, within) = (column / run, column % run);
                    let length = (run - within).min(tile.columns.end - column);
                    let offset = index % runs_in_row * channels + tile.group * run + within;
                    let mut row = tile.rows.start;
                    while row < tile.rows.end {
                        let (example, down, first) = (
                            row / self.stops(),
                            row / stops[1] % stops[0],
                            row % stops[1],
                        );
                        let line = match self.sweep.under(0, down, index / runs_in_row) {
                            Some(y) => {
                                images.part((example * image[0] + y) * line_length, line_length)
                            }
                            None => images.part(0, 0),
                        };
                        for across in first..stops[1].min(first + tile.rows.end - row) {
                            let start = (across * window.stride[1] * channels + offset) as isize
                                - (window.padding[1] * channels) as isize;
                            let patch = matrix
                                .row(row - tile.rows.start)
                                .part(column - tile.columns.start, length);
                            move_run(simd, direction, line, start, patch);
                            row += 1;
                        }
                    }
                    column += length;
                }
            },
        );
    }
}

/// `patch` lies over a line of an image from `start` on, and may reach beyond either end.
#[inline(always)]
fn move_run<T: Real, S: Simd>(
    simd: S,
    direction: Direction,
    line: Span<T>,
    start: isize,
    patch: Span<T>,
) {
    let (line, covered) = (
        line.skip(start.max(0) as usize),
        patch.skip((-start).max(0) as usize),
    );
    let length = line.len().min(covered.len());
    let (line, covered) = (line.part(0, length), covered.part(0, length));
    if direction == Direction::Fold {
        update(
            simd,
            line,
            covered,
            #[inline(always)]
            |sum: V<T, S>, term| sum + term,
        );
        return;
    }
    if length < patch.len() {
        runs::fill(simd, T::zero(), patch);
    }
    runs::copy(simd, line, covered);
}
