//! Vectors of `f32` and `f64` behind one interface, so that a kernel serves both.
#![allow(unsafe_code)]

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;
use pulp::Simd;

use super::functions;
use crate::Element;
use crate::device::Span;
use crate::graph::scalar::Number;

/// An element type that trains.
pub(super) trait Real: Element + Pod + num_traits::Float {
    type Vector<S: Simd>: Vector<Self, S>;
}

pub(super) type V<T, S> = <T as Real>::Vector<S>;

pub(super) trait Vector<T: Copy, S>: Number {
    const LANES: usize;

    fn splat(simd: S, value: T) -> Self;

    /// # Safety
    ///
    /// `LANES` elements at `from` can be read.
    unsafe fn read(simd: S, from: *const T) -> Self;

    /// # Safety
    ///
    /// `LANES` elements at `to` can be written.
    unsafe fn write(self, to: *mut T);

    /// The first elements of `from`, with zeros if it has fewer than `LANES`.
    fn load_partial(simd: S, from: Span<T>) -> Self;

    /// Writes as many lanes as `to` has room for.
    fn store_partial(self, to: Span<T>);

    /// `self * factor + addend`, rounded once where the processor can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    fn sum(self) -> T;

    #[inline(always)]
    fn load(simd: S, from: Span<T>, at: usize) -> Self {
        // SAFETY: `part` checks the bounds.
        unsafe { Self::read(simd, from.part(at, Self::LANES).as_ptr()) }
    }

    #[inline(always)]
    fn store(self, to: Span<T>, at: usize) {
        // SAFETY: `part` checks the bounds.
        unsafe { self.write(to.part(at, Self::LANES).as_ptr()) }
    }
}

/// Forwards methods to those of the instruction set, whose names end in the element type.
macro_rules! forward {
    ($($method:ident($($operand:ident),*) = $target:ident;)+) => {$(
        #[inline(always)]
        fn $method(self $(, $operand: Self)*) -> Self {
            Self(self.0, self.0.$target(self.1 $(, $operand.1)*))
        }
    )+};
}

macro_rules! vector {
    ($Name:ident, $T:ty, $raw:ident, $lanes:ident, $($Trait:ident $method:ident $target:ident),+;
     $neg:ident $abs:ident $sqrt:ident $mul_add:ident $less:ident $equal:ident $select:ident
     $splat:ident $load:ident $store:ident $sum:ident; $($function:ident $by:expr),+) => {
        #[derive(Clone, Copy)]
        pub(super) struct $Name<S: Simd>(pub S, pub S::$raw);

        impl Real for $T {
            type Vector<S: Simd> = $Name<S>;
        }

        $(impl<S: Simd> $Trait for $Name<S> {
            type Output = Self;
            forward! { $method(other) = $target; }
        })+

        impl<S: Simd> Neg for $Name<S> {
            type Output = Self;
            forward! { neg() = $neg; }
        }

        impl<S: Simd> Number for $Name<S> {
            forward! { abs() = $abs; sqrt() = $sqrt; }

            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                Self::splat(self.0, value as $T)
            }

            #[inline(always)]
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
                Self(self.0, self.0.$select(self.0.$less(self.1, other.1), then.1, otherwise.1))
            }

            #[inline(always)]
            fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
                Self(self.0, self.0.$select(self.0.$equal(self.1, other.1), then.1, otherwise.1))
            }

            $(#[inline(always)]
            fn $function(self) -> Self {
                $by(self)
            })+
        }

        impl<S: Simd> Vector<$T, S> for $Name<S> {
            const LANES: usize = S::$lanes;

            forward! { mul_add(factor, addend) = $mul_add; }

            #[inline(always)]
            fn splat(simd: S, value: $T) -> Self {
                Self(simd, simd.$splat(value))
            }

            #[inline(always)]
            unsafe fn read(simd: S, from: *const $T) -> Self {
                // SAFETY: the caller's promise.
                Self(simd, unsafe { from.cast::<S::$raw>().read_unaligned() })
            }

            #[inline(always)]
            unsafe fn write(self, to: *mut $T) {
                // SAFETY: the caller's promise.
                unsafe { to.cast::<S::$raw>().write_unaligned(self.1) }
            }

            #[inline(always)]
            fn load_partial(simd: S, from: Span<$T>) -> Self {
                Self(simd, simd.$load(from.part(0, from.len().min(Self::LANES)).as_slice()))
            }

            #[inline(always)]
            fn store_partial(self, to: Span<$T>) {
                self.0.$store(to.part(0, to.len().min(Self::LANES)).into_mut_slice(), self.1);
            }

            #[inline(always)]
            fn sum(self) -> $T {
                self.0.$sum(self.1)
            }
        }
    };
}

vector!(F32s, f32, f32s, F32_LANES,
    Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s;
    neg_f32s abs_f32s sqrt_f32s mul_add_e_f32s less_than_f32s equal_f32s select_f32s
    splat_f32s partial_load_f32s partial_store_f32s reduce_sum_f32s;
    exp functions::exp, ln functions::ln, ln_1p functions::ln_1p, tanh functions::tanh);

vector!(F64s, f64, f64s, F64_LANES,
    Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s;
    neg_f64s abs_f64s sqrt_f64s mul_add_e_f64s less_than_f64s equal_f64s select_f64s
    splat_f64s partial_load_f64s partial_store_f64s reduce_sum_f64s;
    exp each_lane(libm::exp), ln each_lane(libm::log), ln_1p each_lane(libm::log1p),
    tanh each_lane(libm::tanh));

#[inline(always)]
fn each_lane<S: Simd>(function: fn(f64) -> f64) -> impl Fn(F64s<S>) -> F64s<S> {
    move |mut vector| {
        for lane in bytemuck::cast_slice_mut(std::slice::from_mut(&mut vector.1)) {
            *lane = function(*lane);
        }
        vector
    }
}
