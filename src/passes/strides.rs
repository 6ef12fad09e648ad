//! Where each value's elements lie within the value that owns their memory.

use std::collections::HashMap;

use crate::Dim;
use crate::graph::ir::{Ir, Value};
use crate::graph::op::Op;

/// The weights whose rows are spaced apart, each with the elements from one row to the next.
pub(crate) type Pitches = HashMap<String, usize>;

/// Offsets and strides count elements.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    pub owner: Value,
    /// The terms of a sum.
    pub offset: Vec<Dim>,
    pub shape: Vec<Dim>,
    pub strides: Vec<Dim>,
}

fn row_major(shape: &[Dim]) -> Vec<Dim> {
    (0..shape.len())
        .map(|axis| Dim::product(&shape[axis + 1..]))
        .collect()
}

impl Strided {
    /// `known` has an entry for each earlier value, and every reshape is possible without a copy.
    pub(crate) fn of(ir: &Ir, value: Value, known: &[Self], pitches: &Pitches) -> Self {
        let (node, shape) = (ir.producer(value), &ir.ty(value).shape);
        if !node.op.is_view() {
            let mut strides = row_major(shape);
            if let Some(pitch) = node
                .op
                .weight()
                .and_then(|weight| pitches.get(&weight.name))
            {
                strides[0] = (*pitch).into();
            }
            return Self {
                owner: value,
                offset: Vec::new(),
                shape: shape.clone(),
                strides,
            };
        }
        let input = &known[node.inputs[0].index()];
        match &node.op {
            Op::Reshape(_) => input
                .reshaped(shape)
                .expect("legalize copies where it must"),
            Op::Permute(axes) => input.with(shape, axes.iter().map(|axis| input.strides[*axis])),
            Op::Slice {
                axis,
                start,
                length,
            } => input.sliced(*axis, *start, *length),
            _ => input.broadcast(shape),
        }
    }

    /// An entry for each value.
    pub(crate) fn all(ir: &Ir, pitches: &Pitches) -> Vec<Self> {
        let mut known = Vec::new();
        Self::catch_up(&mut known, ir, pitches);
        known
    }

    /// Adds entries to `known` until every value of `ir` has one.
    pub(crate) fn catch_up(known: &mut Vec<Self>, ir: &Ir, pitches: &Pitches) {
        while known.len() < ir.value_count() {
            known.push(Self::of(ir, ir.value(known.len()), known, pitches));
        }
    }

    fn with(&self, shape: &[Dim], strides: impl IntoIterator<Item = Dim>) -> Self {
        Self {
            shape: shape.to_vec(),
            strides: strides.into_iter().collect(),
            ..self.clone()
        }
    }

    pub(crate) fn sliced(&self, axis: usize, start: Dim, length: Dim) -> Self {
        let mut view = self.clone();
        view.advance(axis, start);
        view.shape[axis] = length;
        view
    }

    /// Moves the first element along an axis.
    pub(crate) fn advance(&mut self, axis: usize, distance: Dim) {
        let term = distance * self.strides[axis];
        match self.offset.last().and_then(|last| last.checked_add(term)) {
            Some(sum) => *self.offset.last_mut().expect("it has a term") = sum,
            None => self.offset.push(term),
        }
    }

    pub(crate) fn broadcast(&self, shape: &[Dim]) -> Self {
        let added = std::iter::repeat_n(Dim::ZERO, shape.len() - self.shape.len());
        let axes = self.shape.iter().zip(&self.strides);
        let kept = axes.map(|(size, stride)| {
            if *size == Dim::ONE {
                Dim::ZERO
            } else {
                *stride
            }
        });
        self.with(shape, added.chain(kept))
    }

    /// The same elements in another shape, unless a new axis would span unevenly spaced ones.
    pub(crate) fn reshaped(&self, shape: &[Dim]) -> Option<Self> {
        if Dim::product(shape) == Dim::ZERO {
            return Some(self.with(shape, row_major(shape)));
        }
        let mut runs = self.runs();
        let mut strides = vec![Dim::ONE; shape.len()];
        for (size, stride) in shape.iter().zip(&mut strides).rev() {
            if *size != Dim::ONE {
                let (length, step) = runs.pop()?;
                *stride = step;
                let rest = length.checked_div(*size)?;
                runs.extend((rest != Dim::ONE).then(|| (rest, step * *size)));
            }
        }
        Some(self.with(shape, strides))
    }

    /// The lengths and steps of the longest evenly spaced runs, outermost first.
    pub(crate) fn runs(&self) -> Vec<(Dim, Dim)> {
        let mut runs: Vec<(Dim, Dim)> = Vec::new();
        let axes = self.shape.iter().zip(&self.strides);
        for (&size, &stride) in axes.filter(|(size, _)| **size != Dim::ONE) {
            match runs.last_mut() {
                Some(run) if run.1 == stride * size => *run = (run.0 * size, stride),
                _ => runs.push((size, stride)),
            }
        }
        runs
    }

    /// With all axes but the last merged.
    pub(crate) fn as_matrix(&self) -> Option<Self> {
        let (columns, rows) = self.shape.split_last().unwrap_or((&Dim::ONE, &[]));
        self.reshaped(&[Dim::product(rows), *columns])
    }

    /// Whether it is a matrix in which each row is contiguous.
    pub(crate) fn has_whole_rows(&self) -> bool {
        self.as_matrix()
            .is_some_and(|matrix| matrix.strides[1] == Dim::ONE)
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        let flat = self.reshaped(&[Dim::product(&self.shape)]);
        flat.is_some_and(|flat| flat.strides[0] == Dim::ONE)
    }
}
