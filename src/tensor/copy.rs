//! The one routine that moves elements between strided tensors, casting them if their types differ.

use std::ops::Range;

use super::walk::{Run, Walk};
use crate::device::Span;
use crate::{DType, Element, dispatch};

/// A tensor's bytes, from its first element on.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    pub bytes: Span<'a, u8>,
    pub dtype: DType,
}

type Mover = fn(Span<u8>, Span<u8>, &Run<2>, [usize; 2]);

/// Copies the elements in `range`. The walk has the source's strides, then the target's.
pub(crate) fn copy(from: Elements, to: Elements, walk: &Walk<2>, range: Range<usize>) {
    let mover: Mover = if from.dtype == to.dtype {
        dispatch!(from.dtype, T => move_run::<T>)
    } else {
        dispatch!(from.dtype, A => dispatch!(to.dtype, B => cast_run::<A, B>))
    };
    for run in walk.runs(range) {
        mover(from.bytes, to.bytes, &run, walk.steps());
    }
}

fn move_run<T: Element>(from: Span<u8>, to: Span<u8>, run: &Run<2>, steps: [usize; 2]) {
    if steps == [1, 1] {
        let source = from.cast::<T>().part(run.offsets[0], run.length);
        to.cast().part(run.offsets[1], run.length).copy_from(source);
    } else {
        map_run(from, to, run, steps, |element: T| element);
    }
}

fn cast_run<A: Element, B: Element>(from: Span<u8>, to: Span<u8>, run: &Run<2>, steps: [usize; 2]) {
    map_run(from, to, run, steps, A::cast::<B>);
}

#[inline(always)]
fn map_run<A: Element, B: Element>(
    from: Span<u8>,
    to: Span<u8>,
    run: &Run<2>,
    [from_step, to_step]: [usize; 2],
    convert: impl Fn(A) -> B,
) {
    let (from, to) = (from.cast::<A>(), to.cast::<B>());
    for index in 0..run.length {
        let element = from.get(run.offsets[0] + index * from_step);
        to.set(run.offsets[1] + index * to_step, convert(element));
    }
}
