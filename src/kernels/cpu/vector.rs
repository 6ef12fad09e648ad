//! Vectors of `f32` and `f64` behind one interface, so that a kernel serves both.
#![allow(unsafe_code)]

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;
use pulp::{MemMask, Simd};

use super::functions::{self, Float};
use crate::Element;
use crate::device::Span;
use crate::graph::scalar::Number;

/// An element type that trains.
pub(super) trait Real: Element + Pod + num_traits::Float {
    type Vector<S: Simd>: Vector<Self, S>;
}

pub(super) type V<T, S> = <T as Real>::Vector<S>;

pub(super) trait Vector<T: Copy, S>: Float {
    const LANES: usize;

    fn splat(simd: S, value: T) -> Self;

    /// 0, 1, 2 and so on.
    fn lane_numbers(simd: S) -> Self;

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

    fn sum(self) -> T;

    /// Of no use if a lane is NaN.
    fn max(self) -> T;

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

/// A loop that is written out, because an index that is not a constant would move vectors to memory.
macro_rules! each {
    ($index:ident < $count:expr => $body:expr) => {{
        const { assert!($count <= 8) };
        each!($index < $count => $body; 0 1 2 3 4 5 6 7)
    }};
    ($index:ident < $count:expr => $body:expr; $($value:literal)+) => {{
        $(if const { $value < $count } { let $index: usize = $value % $count; $body; })+
    }};
}
pub(super) use each;

/// Forwards methods to those of the instruction set, whose names end in the element type.
macro_rules! forward {
    ($($method:ident($($operand:ident),*) = $target:ident;)+) => {$(
        #[inline(always)]
        fn $method(self $(, $operand: Self)*) -> Self {
            Self(self.0, self.0.$target(self.1 $(, $operand.1)*))
        }
    )+};
}

macro_rules! from_series {
    ($($function:ident)+) => {$(
        #[inline(always)]
        fn $function(self) -> Self {
            functions::$function(self)
        }
    )+};
}

macro_rules! vector {
    ($Name:ident, $T:ty, $Bits:ty, $raw:ident, $lanes:ident, $($Trait:ident $method:ident $target:ident),+;
     $neg:ident $or:ident $abs:ident $sqrt:ident $mul_add:ident $less:ident $equal:ident $select:ident
     $splat:ident $mask:ident $load:ident $store:ident $sum:ident $max:ident) => {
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

            from_series!(exp ln ln_1p tanh);
        }

        impl<S: Simd> $Name<S> {
            /// The compiler turns this loop into vector instructions.
            #[inline(always)]
            fn map_bits(mut self, map: impl Fn($Bits) -> $Bits) -> Self {
                for lane in bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1)) {
                    *lane = map(*lane);
                }
                self
            }
        }

        impl<S: Simd> Float for $Name<S> {
            const FRACTION_BITS: u32 = <$T>::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: f64 = (<$T>::MAX_EXP - 1) as f64;

            forward! { mul_add(factor, addend) = $mul_add; }

            #[inline(always)]
            fn low_bits_to_exponent(self) -> Self {
                self.map_bits(|bits| bits << Self::FRACTION_BITS)
            }

            #[inline(always)]
            fn split(self, rounder: f64) -> [Self; 2] {
                let [step, one, rounder] = [FRAC_1_SQRT_2, 1.0, rounder].map(|x| (x as $T).to_bits());
                let shifted = self.map_bits(|bits| bits.wrapping_add(one - step));
                [
                    shifted.map_bits(|bits| bits >> Self::FRACTION_BITS | rounder),
                    shifted.map_bits(|bits| bits % (1 << Self::FRACTION_BITS) + step),
                ]
            }

            #[inline(always)]
            fn with_sign_of(self, other: Self) -> Self {
                Self(self.0, self.0.$or(self.1, other.map_bits(|bits| bits & !(<$Bits>::MAX >> 1)).1))
            }
        }

        impl<S: Simd> Vector<$T, S> for $Name<S> {
            const LANES: usize = S::$lanes;

            #[inline(always)]
            fn splat(simd: S, value: $T) -> Self {
                Self(simd, simd.$splat(value))
            }

            #[inline(always)]
            fn lane_numbers(simd: S) -> Self {
                Self::load(simd, Span::read_only(&std::array::from_fn::<_, 16, _>(|lane| lane as $T)), 0)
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
                // The library's own mask calls a routine for each length, which is slower than the instruction.
                let mask = MemMask::new(simd.$mask(0, from.len().min(Self::LANES) as $Bits).mask());
                // SAFETY: the mask has only elements of `from`.
                Self(simd, unsafe { simd.$load(mask, from.as_ptr()) })
            }

            #[inline(always)]
            fn store_partial(self, to: Span<$T>) {
                let mask = self.0.$mask(0, to.len().min(Self::LANES) as $Bits);
                // Before AVX-512, it is the instruction that is slower on some processors.
                let mask = if S::F32_LANES < 16 { mask } else { MemMask::new(mask.mask()) };
                // SAFETY: the mask has only elements of `to`.
                unsafe { self.0.$store(mask, to.as_ptr(), self.1) }
            }

            #[inline(always)]
            fn sum(self) -> $T {
                self.0.$sum(self.1)
            }

            #[inline(always)]
            fn max(self) -> $T {
                self.0.$max(self.1)
            }
        }
    };
}

vector!(F32s, f32, u32, f32s, F32_LANES,
    Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s;
    neg_f32s or_f32s abs_f32s sqrt_f32s mul_add_e_f32s less_than_f32s equal_f32s select_f32s
    splat_f32s mask_between_m32s mask_load_ptr_f32s mask_store_ptr_f32s reduce_sum_f32s reduce_max_f32s);

vector!(F64s, f64, u64, f64s, F64_LANES,
    Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s;
    neg_f64s or_f64s abs_f64s sqrt_f64s mul_add_e_f64s less_than_f64s equal_f64s select_f64s
    splat_f64s mask_between_m64s mask_load_ptr_f64s mask_store_ptr_f64s reduce_sum_f64s reduce_max_f64s);
