//! Sizes that may change from step to step.

use std::ops::Mul;

const MAX_SYMBOLS: usize = 4;

/// The size of an axis: a constant times up to four of a graph's symbols.
///
/// Make one with [`Graph::symbol`](super::Graph::symbol), from a `usize`, or by multiplying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    factor: usize,
    /// Indices into a table of sizes, in decreasing order. Entry 0 of that table is 1, and pads.
    symbols: [u16; MAX_SYMBOLS],
    /// The graph that the symbols belong to, or 0 if there are none.
    graph: u32,
}

impl Dim {
    pub(crate) const ZERO: Self = Self::constant(0);
    pub(crate) const ONE: Self = Self::constant(1);
    /// What a product that cannot be represented gives. It is too large for any type to accept.
    pub(crate) const INVALID: Self = Self::constant(usize::MAX);

    const fn constant(factor: usize) -> Self {
        Self {
            factor,
            symbols: [0; MAX_SYMBOLS],
            graph: 0,
        }
    }

    pub(super) fn symbol(graph: u32, index: u16) -> Self {
        Self {
            factor: 1,
            symbols: [index, 0, 0, 0],
            graph,
        }
    }

    fn new(factor: usize, mut symbols: Vec<u16>, graph: u32) -> Self {
        symbols.retain(|symbol| *symbol != 0);
        if factor == 0 || symbols.is_empty() {
            return Self::constant(factor);
        }
        symbols.sort_unstable_by(|a, b| b.cmp(a));
        symbols.resize(symbols.len().max(MAX_SYMBOLS), 0);
        symbols.try_into().map_or(Self::INVALID, |symbols| Self {
            factor,
            symbols,
            graph,
        })
    }

    /// The size, if it has no symbols.
    pub fn as_constant(self) -> Option<usize> {
        (self.graph == 0).then_some(self.factor)
    }

    pub(crate) fn factor(self) -> usize {
        self.factor
    }

    pub(crate) fn symbols(self) -> impl DoubleEndedIterator<Item = usize> {
        self.symbols
            .into_iter()
            .map(usize::from)
            .filter(|symbol| *symbol != 0)
    }

    pub(super) fn belongs_to(self, graph: u32) -> bool {
        self.graph == 0 || self.graph == graph
    }

    /// The size, given each symbol's. It saturates.
    #[inline(always)]
    pub(crate) fn evaluate(self, size_of: impl Fn(usize) -> usize) -> usize {
        let sizes = self.symbols().map(size_of);
        sizes.fold(self.factor, usize::saturating_mul)
    }

    pub(crate) fn product(dims: &[Dim]) -> Self {
        dims.iter().copied().fold(Self::ONE, Mul::mul)
    }

    /// The sum, if the two have the same symbols.
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        let factor = self.factor.checked_add(other.factor)?;
        match (self, other) {
            (Self::ZERO, sum) | (sum, Self::ZERO) => Some(sum),
            _ => (self.symbols == other.symbols).then_some(Self { factor, ..self }),
        }
    }

    /// Whether this is at most `other`, whatever the symbols' sizes.
    pub(crate) fn is_at_most(self, other: Self) -> bool {
        self == Self::ZERO || (self.symbols == other.symbols && self.factor <= other.factor)
    }

    /// The quotient, if it is exact for all sizes of the symbols.
    pub(crate) fn checked_div(self, divisor: Self) -> Option<Self> {
        let mut symbols = self.symbols.to_vec();
        for symbol in divisor.symbols() {
            symbols.remove(symbols.iter().position(|own| usize::from(*own) == symbol)?);
        }
        (self.factor.checked_rem(divisor.factor)? == 0)
            .then(|| Self::new(self.factor / divisor.factor, symbols, self.graph))
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        Self::constant(size)
    }
}

impl<R: Into<Dim>> Mul<R> for Dim {
    type Output = Dim;

    fn mul(self, right: R) -> Dim {
        let right: Dim = right.into();
        let (factor, graph) = (
            self.factor.saturating_mul(right.factor),
            self.graph.max(right.graph),
        );
        match (self.graph, right.graph) {
            _ if !self.belongs_to(graph) || !right.belongs_to(graph) => Self::INVALID,
            _ if factor == 0 => Self::ZERO,
            (0, _) => Self { factor, ..right },
            (_, 0) => Self { factor, ..self },
            _ => Self::new(factor, [self.symbols, right.symbols].concat(), graph),
        }
    }
}

/// A list of sizes: an array, slice or vector of `usize` or [`Dim`], or a tuple that mixes them.
pub trait IntoShape {
    /// The sizes, outermost first.
    fn into_shape(self) -> Vec<Dim>;
}

impl<const N: usize> IntoShape for [usize; N] {
    fn into_shape(self) -> Vec<Dim> {
        self.as_slice().into_shape()
    }
}

impl<D: Into<Dim> + Copy> IntoShape for &[D] {
    fn into_shape(self) -> Vec<Dim> {
        self.iter().map(|size| (*size).into()).collect()
    }
}

impl<D: Into<Dim> + Copy> IntoShape for Vec<D> {
    fn into_shape(self) -> Vec<Dim> {
        self.as_slice().into_shape()
    }
}

// Arrays of `Dim` are listed by length and skip length 0, so that `[]` has one meaning.
macro_rules! shapes {
    ($($rank:literal: $($D:ident $index:tt)+;)+) => {$(
        impl IntoShape for [Dim; $rank] {
            fn into_shape(self) -> Vec<Dim> {
                self.to_vec()
            }
        }

        impl<$($D: Into<Dim>),+> IntoShape for ($($D,)+) {
            fn into_shape(self) -> Vec<Dim> {
                vec![$(self.$index.into()),+]
            }
        }
    )+};
}

shapes! {
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
}
