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

fn mover(from: DType, to: DType) -> Mover {
    if from == to {
        return dispatch!(from, T => move_run::<T>);
    }
    dispatch!(from, A => dispatch!(to, B => cast_run::<A, B>))
}

/// Copies the elements in `range`. The walk has the source's strides, then the target's.
pub(crate) fn copy(from: Elements, to: Elements, walk: &Walk<2>, range: Range<usize>) {
    let mover = mover(from.dtype, to.dtype);
    for run in walk.runs(range) {
        mover(from.bytes, to.bytes, &run, walk.steps());
    }
}

/// The same, for a target that holds just those elements, one after another.
pub(crate) fn copy_out(from: Elements, to: Elements, walk: &Walk<2>, range: Range<usize>) {
    let mover = mover(from.dtype, to.dtype);
    for mut run in walk.runs(range) {
        run.offsets[1] = run.position;
        mover(from.bytes, to.bytes, &run, [walk.steps()[0], 1]);
    }
}

fn move_run<T: Element>(from: Span<u8>, to: Span<u8>, run: &Run<2>, steps: [usize; 2]) {
    let target = || to.cast::<T>().part(run.offsets[1], run.length);
    match steps {
        [1, 1] => target().copy_from(from.cast().part(run.offsets[0], run.length)),
        [0, 1] => target()
            .into_mut_slice()
            .fill(from.cast().get(run.offsets[0])),
        _ => map_run(from, to, run, steps, |element: T| element),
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
