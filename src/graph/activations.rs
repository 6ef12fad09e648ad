//! Activations of the form `x * sigmoid(x * p(x²))`, for a polynomial `p`.

use super::Variable;

/// `2 sqrt(2 / pi)`, and 0.044715 times that.
const GELU_TANH: &[f64] = &[1.595_769_121_605_730_7, 0.071_354_816_272_600_25];

/// A minimax fit that puts the sigmoid within 3e-8 of the normal distribution function.
const GELU: &[f64] = &[
    1.595_769_883,
    7.266_616_915e-2,
    -6.518_995_171e-5,
    -1.106_123_871e-4,
    7.929_488_759e-6,
    -2.645_266_716e-7,
    3.512_341_223e-9,
];

impl Variable<'_> {
    /// `x * sigmoid(x)`.
    #[track_caller]
    pub fn silu(self) -> Self {
        self.gated(&[1.0])
    }

    /// `x` times the probability that a standard normal number is below it, as in BERT.
    #[track_caller]
    pub fn gelu(self) -> Self {
        self.gated(GELU)
    }

    /// The quicker approximation of [`gelu`](Self::gelu) by `tanh`, as in GPT-2.
    #[track_caller]
    pub fn gelu_tanh(self) -> Self {
        self.gated(GELU_TANH)
    }

    #[track_caller]
    fn gated(self, coefficients: &'static [f64]) -> Self {
        let exponent = polynomial(self.square(), coefficients.iter().map(|c| -c)) * self;
        let y = self / (exponent.exp() + 1.0);
        y.with_gradient([self], move |[x], _, upstream| {
            // Any term that the two passes shared would be kept in memory, so this one works in x / 2.
            let half = x * 0.5;
            let terms = || (0..).zip(coefficients).map(|(n, c)| (n, c * 4f64.powi(n)));
            let square = half.square();
            let t = (polynomial(square, terms().map(|(_, c)| c)) * half).tanh();
            let slope = polynomial(square, terms().map(|(n, c)| c * f64::from(2 * n + 1)));
            let bell = 1.0 - t.square();
            [((slope * half * bell).mask(bell) + t + 1.0) * 0.5 * upstream]
        })
    }
}

/// The coefficients start with the constant.
#[track_caller]
fn polynomial(x: Variable<'_>, coefficients: impl Iterator<Item = f64>) -> Variable<'_> {
    let mut coefficients: Vec<_> = coefficients.collect();
    let mut sum = x.scalar(coefficients.pop().unwrap_or(0.0));
    while let Some(coefficient) = coefficients.pop() {
        sum = sum * x + coefficient;
    }
    sum
}
