//! `exp`, `ln`, `ln_1p` and `tanh` on vectors of `f32`, by range reduction and Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

use super::vector::{F32s, Vector};
use crate::graph::scalar::Number;

const FRACTION_BITS: u32 = 23;
const EXPONENT_BIAS: f64 = 127.0;
/// Adding this rounds a small number to a whole one, and leaves that in the low bits.
const ROUNDER: f64 = (3 << (FRACTION_BITS - 1)) as f64;
/// The leading bits of ln 2: few enough that their product with any exponent is exact.
const LN_2_HIGH: f64 = 355.0 / 512.0;
const LN_2_LOW: f64 = LN_2 - LN_2_HIGH;

/// The coefficients start with the highest power's.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: F32s<S>, coefficients: [f64; N]) -> F32s<S> {
    let mut sum = x.constant(coefficients[0]);
    for coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, x.constant(*coefficient));
    }
    sum
}

#[inline(always)]
fn rounded_product<S: Simd>(x: F32s<S>, factor: f64) -> F32s<S> {
    x.mul_add(x.constant(factor), x.constant(ROUNDER)) - x.constant(ROUNDER)
}

/// 2^n, for a whole `n` from -126 to 127.
#[inline(always)]
fn power_of_two<S: Simd>(n: F32s<S>) -> F32s<S> {
    let F32s(simd, biased) = n + n.constant(ROUNDER + EXPONENT_BIAS);
    let shift = simd.splat_u32s(FRACTION_BITS);
    let bits = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(biased), shift);
    F32s(simd, simd.transmute_f32s_u32s(bits))
}

/// A whole `n` and a small `p`, with exp(x) = 2^n (1 + p).
#[inline(always)]
fn split_exp<S: Simd>(x: F32s<S>) -> (F32s<S>, F32s<S>) {
    let n = rounded_product(x, LOG2_E);
    let r = n.mul_add(x.constant(-LN_2_LOW), n.mul_add(x.constant(-LN_2_HIGH), x));
    let series = [
        1.0 / 5040.0,
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
    ];
    (n, (r * r).mul_add(polynomial(r, series), r))
}

/// Keeps NaN.
#[inline(always)]
fn clamp<S: Simd>(x: F32s<S>, limit: f64) -> F32s<S> {
    let (low, high) = (x.constant(-limit), x.constant(limit));
    x.if_less(low, low, high.if_less(x, high, x))
}

#[inline(always)]
pub(super) fn exp<S: Simd>(x: F32s<S>) -> F32s<S> {
    // Beyond the limit the result is zero or infinite. 2^n is applied in halves, which cannot overflow.
    let (n, p) = split_exp(clamp(x, 105.0));
    let half = rounded_product(n, 0.5);
    (p + x.constant(1.0)) * power_of_two(half) * power_of_two(n - half)
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(x: F32s<S>) -> F32s<S> {
    // t / (t + 2) with t = exp(2|x|) - 1, which never cancels. Beyond the limit it rounds to 1.
    let (n, p) = split_exp(clamp(x, 10.0).abs() * x.constant(2.0));
    let scale = power_of_two(n);
    let t = scale.mul_add(p, scale - x.constant(1.0));
    let magnitude = t / (t + x.constant(2.0));
    F32s(
        x.0,
        x.0.or_f32s(magnitude.1, x.0.and_f32s(x.1, x.constant(-0.0).1)),
    )
}

#[inline(always)]
pub(super) fn ln<S: Simd>(x: F32s<S>) -> F32s<S> {
    // Shifts the bits so that the exponent steps at sqrt(1/2): x = 2^e (1 + f), with f around zero.
    let (simd, step) = (x.0, (FRAC_1_SQRT_2 as f32).to_bits());
    let bits = simd.add_u32s(
        simd.transmute_u32s_f32s(x.1),
        simd.splat_u32s(1f32.to_bits() - step),
    );
    let fraction = simd.and_u32s(bits, simd.splat_u32s((1 << FRACTION_BITS) - 1));
    let mantissa = simd.add_u32s(fraction, simd.splat_u32s(step));
    let exponent = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(FRACTION_BITS));
    let exponent = simd.or_u32s(exponent, simd.splat_u32s((ROUNDER as f32).to_bits()));
    let e = F32s(simd, simd.transmute_f32s_u32s(exponent)) - x.constant(ROUNDER + EXPONENT_BIAS);
    let f = F32s(simd, simd.transmute_f32s_u32s(mantissa)) - x.constant(1.0);

    // ln(1 + f) = 2 atanh(s), and 2s = f - sf keeps the rounding of s out of the leading term.
    let s = f / (f + x.constant(2.0));
    let tail = s * s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    let small = e.mul_add(x.constant(LN_2_LOW), s.mul_add(tail - f, f));
    let y = e.mul_add(x.constant(LN_2_HIGH), small);

    let (zero, infinity) = (x.constant(0.0), x.constant(f64::INFINITY));
    let outside = x.if_equal(zero, -infinity, x.constant(f64::NAN));
    zero.if_less(x, x.if_less(infinity, y, x), outside)
}

#[inline(always)]
pub(super) fn ln_1p<S: Simd>(x: F32s<S>) -> F32s<S> {
    // Adds back, to first order, what rounding took from 1 + x. At the ends that is NaN, and unneeded.
    let one = x.constant(1.0);
    let sum = one + x;
    let lost = (x - (sum - one)) / sum;
    ln(sum) + lost.if_equal(lost, lost, x.constant(0.0))
}
