//! Pooling and its gradient, one image at a time. The loops over channels are left to the compiler.

use std::marker::PhantomData;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::vector::Real;
use crate::device::Span;
use crate::graph::ir::Node;
use crate::graph::layer::Layer;
use crate::graph::window::Sweep;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Scratch, View};
use crate::{Element, Result};

pub(super) struct Pool<T> {
    sweep: Sweep,
    /// Whether `images` and `pooled` are gradients, so that the first is computed from the second.
    backward: bool,
    images: View,
    pooled: View,
    /// For a maximum, the element of the window that won.
    winners: Option<View>,
    element: PhantomData<T>,
}

impl<T: Real> Pool<T> {
    pub(super) fn new(context: &Context, node: &Node, layer: Layer, sweep: Sweep) -> Self {
        let backward = matches!(layer, Layer::PoolGradient(..));
        let (images, pooled) = if backward {
            (&node.results, &node.inputs)
        } else {
            (&node.inputs, &node.results)
        };
        Self {
            sweep,
            backward,
            images: context.view(images[0]),
            pooled: context.view(pooled[0]),
            winners: pooled.get(1).map(|winners| context.view(*winners)),
            element: PhantomData,
        }
    }

    /// The elements of an image.
    fn size(&self) -> usize {
        self.images.shape[1..]
            .iter()
            .map(|size| size.factor())
            .product()
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::new(frame.size(self.images.shape[0]), self.size())
    }

    /// Joins one pixel to the result of one window, or gives it its part of that result's gradient.
    #[inline(always)]
    fn visit(
        &self,
        pixel: Span<T>,
        pooled: Span<T>,
        winners: Option<Span<i32>>,
        tap: i32,
        is_first: bool,
    ) {
        let share: T = (self.sweep.taps() as f64).recip().cast();
        let (to, from) = if self.backward {
            (pixel, pooled)
        } else {
            (pooled, pixel)
        };
        if is_first && !self.backward {
            to.into_mut_slice().fill(if winners.is_some() {
                T::neg_infinity()
            } else {
                T::zero()
            });
            winners.inspect(|winners| winners.into_mut_slice().fill(tap));
        }
        let pairs = to.into_mut_slice().iter_mut().zip(from.as_slice());
        match winners {
            None => {
                for (sum, x) in pairs {
                    *sum = *sum + *x * share;
                }
            }
            Some(winners) if self.backward => {
                for ((sum, x), winner) in pairs.zip(winners.as_slice()) {
                    *sum = *sum + if *winner == tap { *x } else { T::zero() };
                }
            }
            Some(winners) => {
                for ((max, x), winner) in pairs.zip(winners.into_mut_slice()) {
                    let wins = (*x > *max) | x.is_nan();
                    (*max, *winner) = if wins { (*x, tap) } else { (*max, *winner) };
                }
            }
        }
    }
}

impl<T: Real> VectorKernel for Pool<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (sweep, channels) = (self.sweep, self.images.shape[3].factor());
        let (stops, [height, width]) = (sweep.stops[0] * sweep.stops[1], sweep.window.size);
        let (all_pooled, all_winners) = (
            frame.span(&self.pooled),
            self.winners.as_ref().map(|view| frame.span(view)),
        );
        for example in self.tiling(frame).range(tile) {
            let image = frame
                .span::<T>(&self.images)
                .part(example * self.size(), self.size());
            if self.backward {
                image.into_mut_slice().fill(T::zero());
            }
            for stop in 0..stops {
                let (start, mut is_first) = ((example * stops + stop) * channels, true);
                let (pooled, winners) = (
                    all_pooled.part(start, channels),
                    all_winners.map(|all| all.part(start, channels)),
                );
                let (down, across) = (stop / sweep.stops[1], stop % sweep.stops[1]);
                for row in 0..height {
                    for column in 0..width {
                        if let (Some(y), Some(x)) =
                            (sweep.under(0, down, row), sweep.under(1, across, column))
                        {
                            let pixel = image.part((y * sweep.image[1] + x) * channels, channels);
                            self.visit(
                                pixel,
                                pooled,
                                winners,
                                (row * width + column) as i32,
                                is_first,
                            );
                            is_first = false;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
