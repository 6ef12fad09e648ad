//! Vector loops over runs of elements, shared by the kernels.

use pulp::Simd;

use super::functions::Float;
use super::vector::{Real, V, Vector};
use crate::Element;
use crate::device::Span;
use crate::graph::op::Reduction;
use crate::graph::scalar::{Binary, Number};

/// Up to this many elements, plain moves are quicker than a masked load and store.
pub(super) const NARROW: usize = 5;

/// The spans have one length, and are the same or apart.
#[inline(always)]
pub(super) fn copy<T: Real, S: Simd>(simd: S, from: Span<T>, to: Span<T>) {
    match to.len() {
        1 => return to.set(0, from.get(0)),
        length @ 4..=NARROW => {
            let last = from.get(length - 1);
            to.part(0, 4).copy_from(from.part(0, 4));
            return to.set(length - 1, last);
        }
        _ => {}
    }
    let (from, lanes, mut at) = (from.part(0, to.len()), V::<T, S>::LANES, 0);
    while at + lanes <= to.len() {
        V::<T, S>::load(simd, from, at).store(to, at);
        at += lanes;
    }
    // Masked stores are slow on some processors, so a tail goes over the last elements again.
    if at < to.len() && at > 0 {
        V::<T, S>::load(simd, from, to.len() - lanes).store(to, to.len() - lanes);
    } else if at < to.len() {
        V::<T, S>::load_partial(simd, from.skip(at)).store_partial(to.skip(at));
    }
}

#[inline(always)]
pub(super) fn fill<T: Real, S: Simd>(simd: S, value: T, to: Span<T>) {
    let (vector, lanes, mut at) = (V::<T, S>::splat(simd, value), V::<T, S>::LANES, 0);
    while at + lanes <= to.len() {
        vector.store(to, at);
        at += lanes;
    }
    if at < to.len() && at > 0 {
        vector.store(to, to.len() - lanes);
    } else if at < to.len() {
        vector.store_partial(to.skip(at));
    }
}

/// Fills `to` with elements that lie `step` apart in `from`, the first at `start`.
#[inline(always)]
pub(super) fn gather<T: Real, S: Simd>(
    simd: S,
    from: Span<T>,
    start: usize,
    step: usize,
    to: Span<T>,
) {
    match step {
        _ if to.len() == 1 => to.set(0, from.get(start)),
        0 => fill(simd, from.get(start), to),
        1 => copy(simd, from.part(start, to.len()), to),
        _ => (0..to.len()).for_each(|index| to.set(index, from.get(start + index * step))),
    }
}

/// Replaces each element by `combine` of it and its partner, and returns the sum of the new ones. Zeros at
/// the end of the row would change no bit of that sum.
#[inline(always)]
pub(super) fn update<T: Real, S: Simd>(
    simd: S,
    row: Span<T>,
    partners: Span<T>,
    combine: impl Fn(V<T, S>, V<T, S>) -> V<T, S>,
) -> T {
    let (lanes, partners, mut at) = (V::<T, S>::LANES, partners.part(0, row.len()), 0);
    let mut sum = V::<T, S>::splat(simd, T::zero());
    while at + lanes <= row.len() {
        let new = combine(
            V::<T, S>::load(simd, row, at),
            V::<T, S>::load(simd, partners, at),
        );
        new.store(row, at);
        (sum, at) = (sum + new, at + lanes);
    }
    if at < row.len() {
        let (tail, partners) = (row.skip(at), partners.skip(at));
        combine(
            V::<T, S>::load_partial(simd, tail),
            V::<T, S>::load_partial(simd, partners),
        )
        .store_partial(tail);
        sum = sum + V::<T, S>::load_partial(simd, tail);
    }
    sum.sum()
}

#[inline(always)]
pub(super) fn all_finite<T: Real, S: Simd>(simd: S, run: Span<T>) -> bool {
    // A product with zero is zero, unless the number is infinite or NaN.
    fold_terms(simd, run, Reduction::Sum, Factors::Zero) == T::zero()
}

#[inline(always)]
pub(super) fn dot<T: Real, S: Simd>(simd: S, left: Span<T>, right: Span<T>) -> T {
    fold_terms(
        simd,
        left,
        Reduction::Sum,
        Factors::Each(right.part(0, left.len())),
    )
}

/// Reduces the elements, in an order that depends only on their number.
#[inline(always)]
pub(super) fn fold_run<T: Real, S: Simd>(simd: S, run: Span<T>, reduction: Reduction) -> T {
    fold_terms(simd, run, reduction, Factors::None)
}

#[inline(always)]
pub(super) fn identity<T: Real>(reduction: Reduction) -> T {
    match reduction {
        Reduction::Sum => T::zero(),
        Reduction::Max => T::neg_infinity(),
    }
}

#[inline(always)]
pub(super) fn combine<N: Number>(reduction: Reduction, a: N, b: N) -> N {
    match reduction {
        Reduction::Sum => a + b,
        Reduction::Max => Binary::Maximum.apply(a, b),
    }
}

/// What each element is multiplied by, on its way into a sum.
#[derive(Clone, Copy)]
enum Factors<'a, T> {
    None,
    Zero,
    Each(Span<'a, T>),
}

#[inline(always)]
fn fold_terms<T: Real, S: Simd>(
    simd: S,
    run: Span<T>,
    reduction: Reduction,
    factors: Factors<T>,
) -> T {
    const CHAINS: usize = 4;
    let (lanes, mut at) = (V::<T, S>::LANES, 0);
    let mut total = V::<T, S>::splat(simd, identity(reduction));
    macro_rules! take {
        ($total:expr, |$span:ident| $load:expr) => {{
            let $span = run;
            let x = $load;
            $total = match factors {
                Factors::None => combine(reduction, $total, x),
                Factors::Zero => x.mul_add(x.constant(0.0), $total),
                Factors::Each($span) => x.mul_add($load, $total),
            };
        }};
    }
    if run.len() >= CHAINS * lanes {
        let mut chains = [total; CHAINS];
        while at + CHAINS * lanes <= run.len() {
            for (index, chain) in chains.iter_mut().enumerate() {
                take!(*chain, |span| V::<T, S>::load(
                    simd,
                    span.part(at, CHAINS * lanes),
                    index * lanes
                ));
            }
            at += CHAINS * lanes;
        }
        let [a, b, c, d] = chains;
        total = combine(
            reduction,
            combine(reduction, a, b),
            combine(reduction, c, d),
        );
    }
    while at + lanes <= run.len() {
        take!(total, |span| V::<T, S>::load(simd, span, at));
        at += lanes;
    }
    if reduction == Reduction::Sum {
        if at < run.len() {
            take!(total, |span| V::<T, S>::load_partial(simd, span.skip(at)));
        }
        return total.sum();
    }
    if at < run.len() {
        let (tail, absent) = (run.skip(at), total.constant(f64::NEG_INFINITY));
        let (present, terms) = (
            V::<T, S>::splat(simd, (tail.len() as i32).cast()),
            V::<T, S>::load_partial(simd, tail),
        );
        total = combine(
            reduction,
            total,
            V::<T, S>::lane_numbers(simd).if_less(present, terms, absent),
        );
    }
    // The processor's own maximum may drop a NaN.
    total.max() + total.if_equal(total, total.constant(-0.0), total).sum()
}
