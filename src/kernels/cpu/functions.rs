//! `exp`, `ln`, `ln_1p` and `tanh` on vectors, by range reduction and Taylor series.

use std::f64::consts::LOG2_E;

use crate::graph::scalar::Number;

/// What these functions need to know of a vector's format.
pub(super) trait Float: Number {
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;

    /// `self * factor + addend`, rounded once where the processor can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// Moves the lowest bits of the fraction into the exponent.
    fn low_bits_to_exponent(self) -> Self;

    /// For a positive number: its biased exponent in the low bits of `rounder`, and what is left of it,
    /// from about `sqrt(1/2)` to twice that.
    fn split(self, rounder: f64) -> [Self; 2];

    /// Gives a magnitude the sign of `other`.
    fn with_sign_of(self, other: Self) -> Self;
}

/// The leading bits of ln 2: few enough that their product with any exponent is exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// 1/2!, 1/3! and so on.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut index) = ([0.5; 12], 1);
    while index < series.len() {
        series[index] = series[index - 1] / (index + 2) as f64;
        index += 1;
    }
    series
};

/// 2/3, 2/5 and so on.
const ATANH_SERIES: [f64; 10] = {
    let (mut series, mut index) = ([0.0; 10], 0);
    while index < series.len() {
        series[index] = 2.0 / (2 * index + 3) as f64;
        index += 1;
    }
    series
};

/// The first for `f32`, and the second for `f64`.
#[inline(always)]
fn by_width<F: Float, T>(single: T, double: T) -> T {
    if F::FRACTION_BITS < 32 {
        single
    } else {
        double
    }
}

/// Adding this rounds a small number to a whole one, and leaves that in the low bits.
#[inline(always)]
fn rounder<F: Float>() -> f64 {
    (3u64 << (F::FRACTION_BITS - 1)) as f64
}

/// The coefficients start with the constant.
#[inline(always)]
fn polynomial<F: Float>(x: F, coefficients: &[f64]) -> F {
    let mut index = coefficients.len() - 1;
    let mut sum = x.constant(coefficients[index]);
    while index > 0 {
        index -= 1;
        sum = sum.mul_add(x, x.constant(coefficients[index]));
    }
    sum
}

#[inline(always)]
fn rounded_product<F: Float>(x: F, factor: f64) -> F {
    let rounder = x.constant(rounder::<F>());
    x.mul_add(x.constant(factor), rounder) - rounder
}

/// 2^n, for a whole `n` that gives a normal number. One less gives zero.
#[inline(always)]
fn power_of_two<F: Float>(n: F) -> F {
    (n + n.constant(rounder::<F>() + F::EXPONENT_BIAS)).low_bits_to_exponent()
}

/// A whole `n` and a small `p`, with exp(x) = 2^n (1 + p).
#[inline(always)]
fn split_exp<F: Float>(x: F) -> (F, F) {
    let n = rounded_product(x, LOG2_E);
    let r = n.mul_add(x.constant(-LN_2_LOW), n.mul_add(x.constant(-LN_2_HIGH), x));
    let series = &EXP_SERIES[..by_width::<F, _>(6, 12)];
    (n, (r * r).mul_add(polynomial(r, series), r))
}

/// Keeps NaN.
#[inline(always)]
fn at_most<F: Float>(x: F, limit: f64) -> F {
    x.constant(limit).if_less(x, x.constant(limit), x)
}

#[inline(always)]
pub(super) fn exp<F: Float>(x: F) -> F {
    // At these limits `n` is one beyond the normal numbers' exponents, and the result is zero or infinite.
    let [low, high] = by_width::<F, _>([-88.0, 89.0], [-709.0, 710.0]);
    let (n, p) = split_exp(at_most(
        x.if_less(x.constant(low), x.constant(low), x),
        high,
    ));
    // The largest numbers have that `n` too, so its last doubling is done apart.
    let normal = at_most(n, F::EXPONENT_BIAS);
    let rest = n - normal + x.constant(1.0);
    p.mul_add(rest, rest) * power_of_two(normal)
}

#[inline(always)]
pub(super) fn tanh<F: Float>(x: F) -> F {
    // t / (t + 2) with t = exp(2|x|) - 1, which never cancels. Beyond the limit it rounds to 1.
    let (n, p) = split_exp(at_most(x.abs(), 20.0) * x.constant(2.0));
    let scale = power_of_two(n);
    let t = scale.mul_add(p, scale - x.constant(1.0));
    (t / (t + x.constant(2.0))).with_sign_of(x)
}

#[inline(always)]
pub(super) fn ln<F: Float>(x: F) -> F {
    // x = 2^e (1 + f), with f around zero.
    let [exponent, mantissa] = x.split(rounder::<F>());
    let e = exponent - x.constant(rounder::<F>() + F::EXPONENT_BIAS);
    let f = mantissa - x.constant(1.0);
    // ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the rounding of s out of the leading term.
    let s = f / (f + x.constant(2.0));
    let tail = s * s * polynomial(s * s, &ATANH_SERIES[..by_width::<F, _>(4, 10)]);
    let small = e.mul_add(x.constant(LN_2_LOW), s.mul_add(tail - f, f));
    let y = e.mul_add(x.constant(LN_2_HIGH), small);
    let (zero, infinity) = (x.constant(0.0), x.constant(f64::INFINITY));
    let outside = x.if_equal(zero, -infinity, x.constant(f64::NAN));
    zero.if_less(x, x.if_less(infinity, y, x), outside)
}

#[inline(always)]
pub(super) fn ln_1p<F: Float>(x: F) -> F {
    // Adds back, to first order, what rounding took from 1 + x. At the ends that is NaN, and unneeded.
    let one = x.constant(1.0);
    let sum = one + x;
    let lost = (x - (sum - one)) / sum;
    ln(sum) + lost.if_equal(lost, lost, x.constant(0.0))
}
