//! Products, as arguments for cuBLAS.

use super::code::Code;
use super::{Launch, lowered, missing};
use crate::device::Span;
use crate::device::cuda::{Factor, Gemm};
use crate::error::{MIB, ensure};
use crate::graph::ir::{Node, Value};
use crate::kernels::{Context, Frame, Lowered, View};
use crate::{Dim, Result};

/// What NVIDIA advises for its Hopper GPUs and later ones.
pub(super) const WORKSPACE: usize = 32 * MIB;

/// Each factor has contiguous rows or columns, and the result is row-major.
pub(crate) struct Product {
    factors: [(View, usize); 2],
    result: View,
}

/// The axis along which a matrix is contiguous, if its lines along that axis do not overlap.
fn unit_axis(matrix: &View) -> Option<usize> {
    [1, 0].into_iter().find(|&axis| {
        let (length, leading) = (matrix.shape[axis], matrix.strides[1 - axis]);
        let is_apart = length.is_at_most(leading)
            || (leading != Dim::ZERO && leading.checked_div(length).is_some());
        (matrix.strides[axis] == Dim::ONE || length == Dim::ONE)
            && (is_apart || matrix.shape[1 - axis] == Dim::ONE)
    })
}

pub(super) fn lower(context: &Context, node: &Node, workspace: usize) -> Result<Lowered> {
    let (mut launches, mut packed) = (Vec::new(), 0);
    let mut factor = |value: Value| {
        let matrix = context.matrix(value);
        if let Some(axis) = unit_axis(&matrix) {
            return (matrix, axis);
        }
        let (mut code, items) = (Code::new(context, "pack"), Dim::product(&matrix.shape));
        let view = View {
            memory: workspace,
            offset: vec![packed.into()],
            strides: vec![matrix.shape[1], Dim::ONE],
            ..matrix
        };
        let (count, to, from) = (
            code.size(items),
            code.pointer(&view),
            code.element(context.strided(value)),
        );
        launches.push(code.finish_each(items, &format!("EACH(i, {count}) {to}[i] = {from};")));
        packed += context.ir.bound(items).next_multiple_of(64);
        (view, 1)
    };
    let product = Product {
        factors: [factor(node.inputs[0]), factor(node.inputs[1])],
        result: context.matrix(node.results[0]),
    };
    let dtype = product.result.dtype;
    if product
        .symbols()
        .any(|symbol| context.ir.symbols[symbol].is_set_by_kernel())
    {
        return Err(missing(
            context,
            node,
            dtype,
            "cpu, since cuBLAS needs sizes that the host knows",
        ));
    }
    for (view, axis) in &product.factors {
        ensure!(
            view.shape
                .iter()
                .chain([&view.strides[1 - axis]])
                .all(|dim| i32::try_from(context.ir.bound(*dim)).is_ok()),
            "{}: on a GPU, each side of a product must be below 2^31",
            node.location
        );
    }
    launches.push(Launch::Product(Box::new(product)));
    Ok(lowered(launches, packed * dtype.size()))
}

impl Product {
    /// The symbols that its arguments depend on.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = usize> {
        let dims = self
            .factors
            .iter()
            .flat_map(|(view, _)| view.shape.iter().chain(&view.strides).chain(&view.offset));
        dims.flat_map(|dim| dim.symbols())
    }

    /// The call for one step, or else the bytes to set to zero, if a size is zero.
    ///
    /// cuBLAS sees each row-major matrix as its transpose, so it is asked for `right' left'`.
    pub(crate) fn arguments<'a>(&self, frame: &Frame<'a>) -> Result<Gemm<'a>, Span<'a, u8>> {
        let [(left, _), (right, _)] = &self.factors;
        let (sizes, c) = (
            [right.shape[1], left.shape[0], left.shape[1]].map(|dim| frame.size(dim) as i32),
            frame.bytes(&self.result),
        );
        if sizes.contains(&0) {
            return Err(c);
        }
        let [b, a] = self.factors.each_ref().map(|(view, axis)| Factor {
            elements: frame.elements(view).bytes,
            transposed: *axis == 0,
            // A single line has any stride, but cuBLAS checks it all the same.
            leading: frame
                .size(view.strides[1 - axis])
                .max(frame.size(view.shape[*axis])) as i32,
        });
        Ok(Gemm {
            a,
            b,
            c,
            sizes,
            dtype: self.result.dtype,
        })
    }
}
