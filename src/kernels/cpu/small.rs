//! Kernels of a few lines each.

use std::marker::PhantomData;

use pulp::Simd;

use super::instruction_set::VectorKernel;
use super::vector::Real;
use crate::graph::ir::Node;
use crate::graph::op::{Op, Source};
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Kernel, Scratch, View, refusal};
use crate::tensor::random::Draws;
use crate::{Dim, Element, Result, dispatch};

/// Writes a size, or one of the step's inputs.
pub(super) struct Scalar {
    source: Source,
    result: View,
}

impl Scalar {
    pub(super) fn new(context: &Context, node: &Node) -> Self {
        let Op::Source(source, _) = &node.op else {
            unreachable!("a scalar has no inputs");
        };
        Self {
            source: source.clone(),
            result: context.view(node.results[0]),
        }
    }
}

impl Kernel for Scalar {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let value = match self.source {
            Source::Size(dim) => frame.size(dim) as f64,
            Source::Step => frame.inputs.step as f64,
            Source::BatchWeight => frame.inputs.batch_weight,
            _ => frame.inputs.rate_factor,
        };
        dispatch!(self.result.dtype, T => frame.span(&self.result).set(0, value.cast::<T>()));
        Ok(())
    }
}

pub(super) struct Noise<T> {
    stream: u64,
    first: Dim,
    result: View,
    element: PhantomData<T>,
}

impl<T: Real> Noise<T> {
    pub(super) fn new(context: &Context, node: &Node, stream: u64, first: Dim) -> Self {
        Self {
            stream,
            first,
            result: context.view(node.results[0]),
            element: PhantomData,
        }
    }

    fn tiling(&self, frame: &Frame) -> Tiling {
        Tiling::new(frame.count(&self.result), 2)
    }
}

impl<T: Real> VectorKernel for Noise<T> {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let draws = Draws::new(frame.inputs.seed)
            .keyed(frame.inputs.step)
            .keyed(self.stream + ((frame.inputs.part as u64) << 32));
        let range = self.tiling(frame).range(tile);
        let result = frame.span::<T>(&self.result).part(range.start, range.len());
        let first = frame.size(self.first) + range.start;
        for (offset, element) in result.into_mut_slice().iter_mut().enumerate() {
            *element = draws.uniform((first + offset) as u64).cast();
        }
        Ok(())
    }
}

pub(super) struct Class<T> {
    classes: View,
    count: Dim,
    result: View,
    element: PhantomData<T>,
}

impl<T: Real> Class<T> {
    pub(super) fn new(context: &Context, node: &Node, count: Dim) -> Self {
        Self {
            classes: context.view(node.inputs[0]),
            count,
            result: context.view(node.results[0]),
            element: PhantomData,
        }
    }
}

impl<T: Real> Kernel for Class<T> {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (classes, count) = (
            frame.flat::<i64>(&self.classes).as_slice(),
            frame.size(self.count),
        );
        let result = frame.flat::<T>(&self.result).into_mut_slice();
        for (position, (&class, to)) in classes.iter().zip(result).enumerate() {
            if class as u64 >= count as u64 {
                return Err(refusal::class(class, position, &self.classes, count, frame));
            }
            *to = class.cast();
        }
        Ok(())
    }
}

pub(super) struct Check<T> {
    name: &'static str,
    number: View,
    element: PhantomData<T>,
}

impl<T: Real> Check<T> {
    pub(super) fn new(context: &Context, node: &Node, name: &'static str) -> Self {
        Self {
            name,
            number: context.view(node.inputs[0]),
            element: PhantomData,
        }
    }
}

impl<T: Real> Kernel for Check<T> {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        match frame.span::<T>(&self.number).get(0) {
            number if number.is_finite() => Ok(()),
            number => Err(refusal::not_finite(
                self.name,
                number.cast(),
                frame.inputs.step,
            )),
        }
    }
}
