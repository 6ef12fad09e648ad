//! Evaluates a graph as it was built, in `f64`, with the plainest loops. It shares no code with the
//! passes or the kernels, and trusts its inputs.

use std::collections::HashMap;
use std::rc::Rc;

use crate::device::Span;
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::{BagForm, Op, Pooling, Reduction, Source};
use crate::graph::scalar::{Binary, Unary};
use crate::graph::{Argument, Call, Operator};
use crate::{DType, Dim, Error, Result, Tensor};

/// Row-major numbers.
pub(super) type Numbers = Rc<Vec<f64>>;

pub(super) struct Reference<'a> {
    pub ir: &'a Ir,
    /// Each symbol's size.
    pub sizes: &'a [usize],
    /// Inputs and weights at first, and then each value that has been computed.
    pub known: HashMap<Value, Numbers>,
}

pub(super) fn numbers(tensor: &Tensor) -> Result<Numbers> {
    Ok(tensor.cast(DType::F64)?.to_vec()?.into())
}

/// Calls `element` with each index of `shape`, in row-major order.
pub(super) fn tabulate(shape: &[usize], mut element: impl FnMut(&[usize]) -> f64) -> Vec<f64> {
    let mut index = vec![0; shape.len()];
    let elements = (0..shape.iter().product()).map(|mut rest: usize| {
        for axis in (0..shape.len()).rev() {
            (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
        }
        element(&index)
    });
    elements.collect()
}

pub(super) struct Array {
    pub shape: Vec<usize>,
    numbers: Numbers,
}

impl Array {
    /// `index` gives the position along each axis.
    pub(super) fn at(&self, index: impl Fn(usize) -> usize) -> f64 {
        let axes = self.shape.iter().enumerate();
        self.numbers[axes.fold(0, |offset, (axis, size)| offset * size + index(axis))]
    }

    pub(super) fn broadcast_at(&self, index: &[usize]) -> f64 {
        let index = &index[index.len() - self.shape.len()..];
        self.at(|axis| {
            if self.shape[axis] == 1 {
                0
            } else {
                index[axis]
            }
        })
    }
}

impl Reference<'_> {
    fn size(&self, dim: Dim) -> usize {
        dim.evaluate(|symbol| self.sizes[symbol])
    }

    fn shape(&self, value: Value) -> Vec<usize> {
        self.ir
            .ty(value)
            .shape
            .iter()
            .map(|dim| self.size(*dim))
            .collect()
    }

    pub(super) fn evaluate(&mut self, wanted: Value) -> Result<Numbers> {
        let ir = self.ir;
        let mut needed = vec![false; ir.nodes.len()];
        needed[ir.producer_index(wanted)] = true;
        for (index, node) in ir.nodes.iter().enumerate().rev() {
            for input in used_inputs(node) {
                needed[ir.producer_index(*input)] |= needed[index];
            }
        }
        for (node, _) in ir.nodes.iter().zip(needed).filter(|(_, needed)| *needed) {
            if !self.known.contains_key(&node.results[0]) {
                let results = self.compute(node)?;
                self.known.extend(node.results.iter().copied().zip(results));
            }
        }
        Ok(self.known[&wanted].clone())
    }

    fn compute(&self, node: &Node) -> Result<Vec<Numbers>> {
        let arrays = used_inputs(node).iter().map(|input| Array {
            shape: self.shape(*input),
            numbers: self.known[input].clone(),
        });
        let (x, shape): (Vec<_>, _) = (arrays.collect(), &self.shape(node.results[0]));
        let result = match &node.op {
            Op::Source(Source::Constant(tensor), _) => return Ok(vec![numbers(tensor)?]),
            Op::Source(Source::Scalar(value), _) => vec![*value],
            Op::Source(Source::Size(dim), _) => vec![self.size(*dim) as f64],
            Op::Unary(op) => x[0].numbers.iter().map(|x| unary(*op, *x)).collect(),
            Op::Binary(op) => tabulate(shape, |at| {
                binary(*op, x[0].broadcast_at(at), x[1].broadcast_at(at))
            }),
            Op::Cast(dtype) if !dtype.is_float() => {
                return Ok(vec![numbers(
                    &Tensor::new(shape, &x[0].numbers)?.cast(*dtype)?,
                )?]);
            }
            Op::Reshape(_) | Op::Cast(_) | Op::WithGradient(_) | Op::WhenTraining => {
                return Ok(vec![x[0].numbers.clone()]);
            }
            Op::Broadcast(_) => tabulate(shape, |at| x[0].broadcast_at(at)),
            Op::Permute(axes) => tabulate(shape, |at| {
                x[0].at(|axis| at[axes.iter().take_while(|moved| **moved != axis).count()])
            }),
            Op::Slice { axis, start, .. } => tabulate(shape, |at| {
                x[0].at(|own| at[own] + if own == *axis { self.size(*start) } else { 0 })
            }),
            Op::Concat(axis) => concat(&x, *axis, shape),
            Op::Reduce(reduction, axis) => reduce(&x[0], *reduction, *axis, shape),
            Op::MatMul(None) => matmul(&x[0], &x[1], shape.iter().product()),
            Op::Class(..) => tabulate(shape, |at| x[0].at(|axis| at[axis])),
            Op::Offsets(_) => tabulate(shape, |at| {
                x[0].numbers
                    .iter()
                    .filter(|row| **row < at[0] as f64)
                    .count() as f64
            }),
            Op::Layer(layer) if let Some(result) = super::layers::evaluate(*layer, &x, shape) => {
                result
            }
            Op::Bag(form) => bag(&x, *form, shape.iter().product()),
            Op::Custom(operator) => return self.custom(&**operator, node, &x),
            op => {
                return Err(Error::Invalid(format!(
                    "the harness has no reference for {}",
                    op.name()
                )));
            }
        };
        Ok(vec![result.into()])
    }

    /// A user's operator is its own reference, so only its gradient is really checked.
    fn custom(&self, operator: &dyn Operator, node: &Node, x: &[Array]) -> Result<Vec<Numbers>> {
        let values: Vec<_> = node.inputs.iter().chain(&node.results).collect();
        let shapes: Vec<_> = values.iter().map(|value| self.shape(**value)).collect();
        let mut tensors = Vec::new();
        for (index, (value, shape)) in values.iter().zip(&shapes).enumerate() {
            let dtype = self.ir.ty(**value).dtype;
            tensors.push(match x.get(index) {
                Some(input) => Tensor::new(shape, &input.numbers)?.cast(dtype)?,
                None => Tensor::zeros(dtype, shape)?,
            });
        }
        let mut arguments = Vec::new();
        for (tensor, shape) in tensors.iter_mut().zip(&shapes) {
            let dtype = tensor.dtype();
            let bytes = Span::writable(tensor.bytes_mut()?);
            arguments.push(Argument {
                bytes,
                dtype,
                shape,
            });
        }
        let (inputs, outputs) = arguments.split_at(x.len());
        operator.run(&mut Call { inputs, outputs })?;
        tensors[x.len()..].iter().map(numbers).collect()
    }
}

/// As in prediction.
fn used_inputs(node: &Node) -> &[Value] {
    match node.op {
        Op::WithGradient(_) => &node.inputs[..1],
        Op::WhenTraining => &node.inputs[1..],
        _ => &node.inputs,
    }
}

fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Ln => x.ln(),
        Unary::Ln1p => x.ln_1p(),
        Unary::Tanh => x.tanh(),
    }
}

fn binary(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Maximum | Binary::Minimum if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Maximum => a.max(b),
        Binary::Minimum => a.min(b),
        Binary::Less => f64::from(a < b),
        Binary::Equal => f64::from(a == b),
        Binary::Mask if b == 0.0 => 0.0,
        Binary::Mask => a,
    }
}

fn concat(parts: &[Array], axis: usize, shape: &[usize]) -> Vec<f64> {
    tabulate(shape, |at| {
        let (mut part, mut position) = (0, at[axis]);
        while position >= parts[part].shape[axis] {
            position -= parts[part].shape[axis];
            part += 1;
        }
        parts[part].at(|own| if own == axis { position } else { at[own] })
    })
}

fn reduce(x: &Array, reduction: Reduction, axis: usize, shape: &[usize]) -> Vec<f64> {
    tabulate(shape, |at| {
        let term = |position| {
            x.at(|own| {
                if own == axis {
                    position
                } else {
                    at[own - usize::from(own > axis)]
                }
            })
        };
        let terms = (0..x.shape[axis]).map(term);
        match reduction {
            Reduction::Sum => terms.sum(),
            Reduction::Max => terms.fold(f64::NEG_INFINITY, |a, b| binary(Binary::Maximum, a, b)),
        }
    })
}

/// Adds `factor` times row `row` of `matrix` to `sums`.
fn add_row(sums: &mut [f64], matrix: &Array, row: usize, factor: f64) {
    let terms = &matrix.numbers[row * sums.len()..];
    sums.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += factor * term);
}

fn matmul(left: &Array, right: &Array, count: usize) -> Vec<f64> {
    let (mut product, depth) = (vec![0.0; count], right.shape[0]);
    for (row, sums) in product.chunks_mut(right.shape[1].max(1)).enumerate() {
        (0..depth).for_each(|inner| add_row(sums, right, inner, left.numbers[row * depth + inner]));
    }
    product
}

fn bag(x: &[Array], form: BagForm, count: usize) -> Vec<f64> {
    let (table, (ids, offsets, weights)) = (&x[0], form.take(&mut x[1..].iter()));
    let (mut sums, width) = (vec![0.0; count], table.shape[1]);
    for (position, id) in ids.numbers.iter().enumerate() {
        let bag = match (offsets, form.pooling) {
            (Some(offsets), _) => {
                offsets
                    .numbers
                    .iter()
                    .filter(|start| **start <= position as f64)
                    .count()
                    - 1
            }
            (_, Pooling::Fixed) => position / ids.shape[ids.shape.len() - 1],
            _ => position,
        };
        if form.padding != Some(*id as i64) {
            let weight = weights.map_or(1.0, |weights| weights.numbers[position]);
            add_row(
                &mut sums[bag * width..][..width],
                table,
                *id as usize,
                weight,
            );
        }
    }
    sums
}
