//! What each element-wise primitive does to one number. Every back end runs these descriptions.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// What a back end must be able to do with a number, or with a vector of them.
pub(crate) trait Number:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    fn constant(self, value: f64) -> Self;
    /// A comparison with NaN is false.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn ln_1p(self) -> Self;
    fn tanh(self) -> Self;
}

macro_rules! primitives {
    ($Kind:ident($($operand:ident),+) { $($Name:ident $text:literal => $body:expr,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $Kind {
            $($Name),+
        }

        impl $Kind {
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$Name => $text),+
                }
            }

            #[inline(always)]
            pub(crate) fn apply<N: Number>(self, $($operand: N),+) -> N {
                match self {
                    $(Self::$Name => $body),+
                }
            }
        }
    };
}

primitives!(Unary(x) {
    Neg "neg" => -x,
    Abs "abs" => x.abs(),
    Sqrt "sqrt" => x.sqrt(),
    Exp "exp" => x.exp(),
    Ln "ln" => x.ln(),
    Ln1p "ln_1p" => x.ln_1p(),
    Tanh "tanh" => x.tanh(),
});

// `maximum` and `minimum` keep a NaN from either side, so that it reaches the check on the loss.
primitives!(Binary(a, b) {
    Add "add" => a + b,
    Sub "sub" => a - b,
    Mul "mul" => a * b,
    Div "div" => a / b,
    Maximum "maximum" => b.if_equal(b, a.if_less(b, b, a), b),
    Minimum "minimum" => b.if_equal(b, b.if_less(a, b, a), b),
    Less "less" => a.if_less(b, a.constant(1.0), a.constant(0.0)),
    Equal "equal" => a.if_equal(b, a.constant(1.0), a.constant(0.0)),
    Mask "mask" => b.if_equal(b.constant(0.0), b.constant(0.0), a),
});
