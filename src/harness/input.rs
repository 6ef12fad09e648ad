//! The data that a case runs on.

use std::collections::HashMap;

use crate::tensor::random::Draws;
use crate::{DType, Dim, Graph, Result, Tensor, Variable};

/// One input of a [`Case`](super::Case).
#[derive(Clone, Debug)]
pub struct Input {
    shape: Vec<usize>,
    symbols: Vec<(usize, String)>,
    range: [f64; 2],
    pub(super) fixed: Option<Tensor>,
}

impl Input {
    /// Random numbers between -1 and 1, whose gradient is checked.
    pub fn values(shape: impl AsRef<[usize]>) -> Self {
        Self {
            shape: shape.as_ref().to_vec(),
            symbols: Vec::new(),
            range: [-1.0, 1.0],
            fixed: None,
        }
    }

    /// Given data, such as ids, which has no gradient.
    pub fn fixed(tensor: Tensor) -> Self {
        let input = Self::values(tensor.shape());
        Self {
            fixed: Some(tensor),
            ..input
        }
    }

    /// Draws from another range.
    pub fn between(self, low: f64, high: f64) -> Self {
        Self {
            range: [low, high],
            ..self
        }
    }

    /// Makes an axis a symbol, with a bound above its size. Inputs share a symbol by name.
    pub fn symbol(mut self, axis: usize, name: &str) -> Self {
        self.symbols.push((axis, name.into()));
        self
    }

    /// Drawn numbers are exact in `f32`, so that every precision sees the same ones.
    pub(super) fn data(&self, draws: Draws) -> Result<Tensor> {
        let [low, high] = self.range;
        let draw =
            |index: usize| (low + (high - low) * f64::from(draws.uniform(index as u64))) as f32;
        self.fixed.clone().map_or_else(
            || Tensor::from_fn(&self.shape, draw),
            |fixed| fixed.contiguous(),
        )
    }

    pub(super) fn declare<'g>(
        &self,
        graph: &'g Graph,
        name: &str,
        symbols: &mut HashMap<String, (Dim, usize)>,
    ) -> Variable<'g> {
        let sizes = self.shape.iter().enumerate().map(|(axis, &size)| {
            match self.symbols.iter().find(|(own, _)| *own == axis) {
                Some((_, name)) => {
                    symbols
                        .entry(name.clone())
                        .or_insert_with(|| (graph.symbol(name, size + 3), size))
                        .0
                }
                None => size.into(),
            }
        });
        let dtype = self.fixed.as_ref().map_or(DType::F32, Tensor::dtype);
        graph.input(
            name,
            if dtype.is_float() {
                graph.dtype()
            } else {
                dtype
            },
            sizes.collect::<Vec<_>>(),
        )
    }
}
