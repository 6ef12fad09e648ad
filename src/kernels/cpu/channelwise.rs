//! Windows that treat each channel alone: pooling, and convolution with a group for each channel.
//!
//! Every element of a result is gathered, a few vectors of channels at a time.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::convolution::{Operands, Unknown};
use super::functions::Float;
use super::instruction_set::VectorKernel;
use super::runs;
use super::vector::{Real, V, Vector};
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::layer::Layer;
use crate::graph::scalar::Number;
use crate::graph::window::Sweep;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Scratch};
use crate::{Element, Result};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Mean,
    Weighted,
    Max,
    /// The gradient of a maximum.
    ToWinners,
}

pub(super) struct Channelwise<T> {
    sweep: Sweep,
    rule: Rule,
    /// In place of a weight, a maximum has the element of the window that won, and a mean has nothing.
    of: Operands,
    element: PhantomData<T>,
}

/// Along one axis: the positions that one result gathers from, and the first's element of the window.
type Sources = (Range<usize>, usize);

/// Some channels: `N` whole vectors of them, or for `N` of 1 perhaps fewer.
#[derive(Clone, Copy)]
struct Lanes<S, const N: usize> {
    simd: S,
    first: usize,
    count: usize,
    /// The channels of a pixel.
    all: usize,
}

impl<S: Simd, const N: usize> Lanes<S, N> {
    #[inline(always)]
    fn load<T: Real>(self, pixels: Span<T>, pixel: usize) -> [V<T, S>; N] {
        let (start, lanes) = (pixel * self.all + self.first, V::<T, S>::LANES);
        if N == 1 && self.count < lanes {
            return [V::<T, S>::load_partial(self.simd, pixels.part(start, self.count)); N];
        }
        let (own, mut vectors) = (
            pixels.part(start, N * lanes),
            [V::<T, S>::splat(self.simd, T::zero()); N],
        );
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = V::<T, S>::load(self.simd, own, index * lanes);
        }
        vectors
    }

    #[inline(always)]
    fn store<T: Real>(self, vectors: [V<T, S>; N], pixels: Span<T>, pixel: usize) {
        let (own, lanes) = (
            pixels.part(pixel * self.all + self.first, self.count),
            V::<T, S>::LANES,
        );
        if N == 1 && self.count < lanes {
            return vectors[0].store_partial(own);
        }
        for (index, vector) in vectors.into_iter().enumerate() {
            vector.store(own, index * lanes);
        }
    }
}

/// Runs `$body` on all channels, up to four vectors at a time, which share the walk's cost. If the body
/// `$can_repeat` channels, the last vectors step back to end with the pixel, and need no mask.
macro_rules! each_lanes {
    ($kernel:ident, $simd:ident, $can_repeat:expr, $lanes:ident => $body:expr) => {{
        let (all, width, mut first) = ($kernel.of.images.shape[3].factor(), V::<T, S>::LANES, 0);
        macro_rules! take {
            ($vectors:literal) => {{
                let count = if $can_repeat { all } else { all - first }.min($vectors * width);
                let $lanes = Lanes::<S, $vectors> {
                    simd: $simd,
                    first: first.min(all - count),
                    count,
                    all,
                };
                $body;
                first += count;
            }};
        }
        while first < all {
            let (left, room) = (all - first, if $can_repeat { all } else { all - first });
            if left > 2 * width && room >= 4 * width {
                take!(4)
            } else if left > width && room >= 2 * width {
                take!(2)
            } else {
                take!(1)
            }
        }
    }};
}

impl<T: Real> Channelwise<T> {
    pub(super) fn convolution(of: Operands, sweep: Sweep) -> Self {
        Self {
            sweep,
            rule: Rule::Weighted,
            of,
            element: PhantomData,
        }
    }

    pub(super) fn pool(context: &Context, node: &Node, layer: Layer, sweep: Sweep) -> Self {
        let (unknown, images, pooled, by_winners) = match layer {
            Layer::Pool(..) => (Unknown::Outputs, &node.inputs, &node.results, Rule::Max),
            _ => (
                Unknown::Images,
                &node.results,
                &node.inputs,
                Rule::ToWinners,
            ),
        };
        let [images, weight, outputs] =
            [images[0], pooled[pooled.len() - 1], pooled[0]].map(|value| context.view(value));
        Self {
            sweep,
            rule: if pooled.len() > 1 {
                by_winners
            } else {
                Rule::Mean
            },
            of: Operands {
                unknown,
                images,
                weight,
                outputs,
            },
            element: PhantomData,
        }
    }

    /// The height and width of the images that are walked, and of those that are gathered from.
    fn sizes(&self) -> [[usize; 2]; 2] {
        match self.of.unknown {
            Unknown::Images => [self.sweep.image, self.sweep.stops],
            _ => [self.sweep.stops, self.sweep.image],
        }
    }

    /// Of the lines of all the images.
    fn tiling(&self, frame: &Frame) -> Tiling {
        let [height, width] = self.sizes()[0];
        let items = frame.size(self.of.images.shape[0]) * height;
        match self.of.unknown {
            Unknown::Weight(sums) => Tiling {
                items,
                per_tile: items.div_ceil(sums),
            },
            _ => Tiling::new(items, 2 * width * self.of.channels()[0].max(16)),
        }
    }

    #[inline(always)]
    fn sources(&self, axis: usize, position: usize) -> Sources {
        match self.of.unknown {
            Unknown::Images => self.sweep.stops_over(axis, position),
            _ => self.sweep.pixels_under(axis, position),
        }
    }

    /// Computes these channels of one line.
    #[inline(always)]
    fn gather<S: Simd, const N: usize>(
        &self,
        lanes: Lanes<S, N>,
        line: usize,
        [images, outputs, third]: [Span<T>; 3],
        rule: Rule,
    ) {
        let ([[height, width], from_size], window) = (self.sizes(), self.sweep.window);
        let (from, to, steps) = match self.of.unknown {
            Unknown::Images => (outputs, images, window.stride.map(usize::wrapping_neg)),
            _ => (images, outputs, [1; 2]),
        };
        let share = V::<T, S>::splat(lanes.simd, (self.sweep.taps() as f64).recip().cast());
        let (top, (rows, first_row)) =
            (line / height * from_size[0], self.sources(0, line % height));
        for position in 0..width {
            let (columns, first_column) = self.sources(1, position);
            let mut row_tap = first_row
                .wrapping_mul(window.size[1])
                .wrapping_add(first_column);
            let mut results = [share.constant(if rule == Rule::Max {
                f64::NEG_INFINITY
            } else {
                0.0
            }); N];
            let mut winners = [share.constant(row_tap as i32 as f64); N];
            for row in rows.clone() {
                let mut tap = row_tap;
                for column in columns.clone() {
                    let source = (top + row) * from_size[1] + column;
                    let (given, number) =
                        (lanes.load(from, source), share.constant(tap as i32 as f64));
                    let others = match rule {
                        Rule::Weighted => lanes.load(third, tap),
                        Rule::ToWinners => lanes.load(third, source),
                        Rule::Mean | Rule::Max => [share; N],
                    };
                    for index in 0..N {
                        let (x, result) = (given[index], results[index]);
                        results[index] = match rule {
                            Rule::Mean | Rule::Weighted => x.mul_add(others[index], result),
                            Rule::ToWinners => others[index].if_equal(number, result + x, result),
                            // NaN wins, and is not equal to itself.
                            Rule::Max => {
                                winners[index] = result.if_less(
                                    x,
                                    number,
                                    x.if_equal(x, winners[index], number),
                                );
                                result.if_less(x, x, x.if_equal(x, result, x))
                            }
                        };
                    }
                    tap = tap.wrapping_add(steps[1]);
                }
                row_tap = row_tap.wrapping_add(steps[0].wrapping_mul(window.size[1]));
            }
            lanes.store(results, to, line * width + position);
            if rule == Rule::Max {
                lanes.store(winners, third, line * width + position);
            }
        }
    }

    /// Adds one line's terms to these channels of a weight's gradient.
    #[inline(always)]
    fn add_to_weight<S: Simd, const N: usize>(
        &self,
        lanes: Lanes<S, N>,
        line: usize,
        [images, outputs, sums]: [Span<T>; 3],
    ) {
        let Sweep {
            window,
            image,
            stops,
        } = self.sweep;
        let (rows, first_row) = self.sources(0, line % stops[0]);
        for (row, down) in rows.zip(first_row..) {
            let start = (line / stops[0] * image[0] + row) * image[1];
            for across in 0..window.size[1] {
                let mut totals = [V::<T, S>::splat(lanes.simd, T::zero()); N];
                for stop in 0..stops[1] {
                    if let Some(column) = self.sweep.under(1, stop, across) {
                        let (pixel, output) = (
                            lanes.load(images, start + column),
                            lanes.load(outputs, line * stops[1] + stop),
                        );
                        for (index, total) in totals.iter_mut().enumerate() {
                            *total = pixel[index].mul_add(output[index], *total);
                        }
                    }
                }
                let tap = down * window.size[1] + across;
                for (total, sum) in totals.iter_mut().zip(lanes.load(sums, tap)) {
                    *total = *total + sum;
                }
                lanes.store(totals, sums, tap);
            }
        }
    }
}

impl<T: Real> VectorKernel for Channelwise<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        match self.of.unknown {
            Unknown::Weight(sums) => sums,
            _ => self.tiling(frame).tiles(),
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let mut spans =
            [&self.of.images, &self.of.outputs, &self.of.weight].map(|view| frame.span::<T>(view));
        if let Unknown::Weight(_) = self.of.unknown {
            let size = self.sweep.taps() * self.of.channels()[0];
            spans[2] = spans[2].part(tile * size, size);
            runs::fill(simd, T::zero(), spans[2]);
        }
        for line in self.tiling(frame).range(tile) {
            // Each arm gets a loop of its own, with no choice left in it.
            each_lanes!(self, simd, !matches!(self.of.unknown, Unknown::Weight(_)), lanes => match (self.of.unknown, self.rule) {
                (Unknown::Weight(_), _) => self.add_to_weight(lanes, line, spans),
                (_, Rule::Mean) => self.gather(lanes, line, spans, Rule::Mean),
                (_, Rule::Weighted) => self.gather(lanes, line, spans, Rule::Weighted),
                (_, Rule::Max) => self.gather(lanes, line, spans, Rule::Max),
                (_, Rule::ToWinners) => self.gather(lanes, line, spans, Rule::ToWinners),
            });
        }
        Ok(())
    }
}
