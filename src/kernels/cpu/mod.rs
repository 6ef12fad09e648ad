//! Kernels for the CPU. Each is written once, over vectors of any width.

mod attention;
mod bag;
mod channelwise;
mod convolution;
mod copy;
mod custom;
mod denormals;
mod exchange;
mod fold;
mod functions;
mod group;
mod half;
mod ids;
mod instruction_set;
mod layers;
mod machine;
mod matmul;
mod microkernel;
mod narrow;
mod operand;
mod patches;
mod pointwise;
mod products;
mod program;
mod projection;
mod reduce;
mod route;
mod rows;
mod rowwise;
mod runs;
mod slots;
mod small;
mod softmax;
mod staging;
mod update;
mod vector;
mod winograd;

pub(crate) use denormals::FlushDenormals;
pub use instruction_set::InstructionSet;

use super::support::supported_dtype;
use super::{Context, Kernel, Lowered};
use crate::graph::ir::Node;
use crate::graph::op::{Op, Source};
use crate::{DType, Result};
use instruction_set::VectorKernel;
use pointwise::Pointwise;
use vector::Real;

pub(super) fn lower(context: &Context, node: &Node, workspace: usize) -> Result<Lowered> {
    if let Op::Exchange(exchange) = &node.op {
        return exchange::lower(context, node, exchange, workspace);
    }
    let dtype = supported_dtype(context, node)?;
    let kernel: Box<dyn Kernel> = match &node.op {
        op if !op.is_computed() || matches!(op, Op::Output(_)) => return Ok(Lowered::default()),
        Op::Source(
            Source::Size(_) | Source::Step | Source::RateFactor | Source::BatchWeight,
            _,
        ) => Box::new(small::Scalar::new(context, node)),
        Op::Cast(_) | Op::Copy | Op::Concat(_) => Box::new(copy::Copies::new(context, node)),
        Op::BagOf => Box::new(group::BagOf::new(context, node)),
        Op::Route(routing) => Box::new(route::Route::new(context, node, routing)),
        Op::Offsets(_) => Box::new(group::Offsets::new(context, node)),
        Op::Slots(keying) => return Ok(slots::lower(context, node, keying)),
        Op::Sight(paddings) => Box::new(slots::Sight::new(context, node, paddings)),
        Op::Group(grouping) if narrow::is_narrow(context.ir, node.results[0]) => {
            narrow::Places::new(context, node, grouping)?.on(context.instruction_set)
        }
        Op::Group(grouping) => {
            group::Group::new(context, node, grouping)?.on(context.instruction_set)
        }
        Op::Custom(operator) => Box::new(custom::Custom::new(context, node, operator)),
        _ if dtype == DType::F32 => return Ok(lower_real::<f32>(context, node, workspace)),
        _ => return Ok(lower_real::<f64>(context, node, workspace)),
    };
    Ok(kernel.into())
}

fn lower_real<T: Real>(context: &Context, node: &Node, workspace: usize) -> Lowered {
    let set = context.instruction_set;
    let kernel = match &node.op {
        Op::Source(Source::Noise(stream, first), _) => {
            small::Noise::<T>::new(context, node, *stream, *first).on(set)
        }
        Op::Fused(formula) => Pointwise::<T>::new(context, node, formula, 0, &node.inputs).on(set),
        Op::FusedRows(formula) => rowwise::Rowwise::<T>::new(context, node, formula).on(set),
        Op::Reduce(reduction, axis) | Op::ReduceFused(reduction, axis, ..) => {
            return reduce::lower::<T>(context, node, *reduction, *axis, workspace);
        }
        Op::MatMul(formula) => matmul::MatMul::<T>::new(context, node, formula.as_ref()).on(set),
        Op::AssignProduct(formula) => {
            matmul::MatMul::<T>::new(context, node, Some(formula)).on(set)
        }
        Op::Layer(layer) => return layers::lower::<T>(context, node, *layer),
        Op::Class(count, _) => Box::new(small::Class::<T>::new(context, node, *count)),
        Op::Bag(form) => bag::Bag::<T>::new(context, node, *form).on(set),
        Op::Merge(_) | Op::SquaredRows(_) | Op::ToDense => {
            rows::WriteRows::<T>::new(context, node).on(set)
        }
        Op::Check(name) => Box::new(small::Check::<T>::new(context, node, name)),
        Op::Assign(formula, _) if context.ir.is_element_wise(node) => {
            Pointwise::<T>::new(context, node, formula, 0, &node.inputs).on(set)
        }
        Op::Assign(formula, reach) => {
            return update::Update::<T>::lower(context, node, formula, *reach, workspace);
        }
        op => unreachable!("the passes leave no {}", op.name()),
    };
    kernel.into()
}
