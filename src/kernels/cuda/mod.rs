//! Kernels for NVIDIA GPUs, as CUDA C++ text. Nothing here needs a GPU or its libraries.
//!
//! The files in `source` hold what is the same for every graph. The modules here write each kernel's
//! body, which is often one call of a function there.

mod code;
mod formula;
mod header;
mod host;
mod keys;
mod layers;
mod lookup;
mod module;
mod pointwise;
mod product;
mod reduce;
mod rows;
mod small;
mod update;

pub(crate) use code::{Argument, Call, THREADS};
pub(crate) use header::{Header, MOST_LAUNCHES};
pub(crate) use host::HostTask;
pub(crate) use module::ModuleSource;
pub(crate) use product::Product;

use super::support::supported_dtype;
use super::{Context, Frame, Kernel, Lowered, Scratch, ScratchSize};
use crate::graph::ir::Node;
use crate::graph::op::{Op, Source};
use crate::{DType, Error, Result};

/// What a task asks of a GPU.
pub(crate) enum Launch {
    Call(Call),
    Product(Box<Product>),
    Host(HostTask),
}

impl Kernel for Launch {
    fn scratch(&self) -> ScratchSize {
        match self {
            Self::Call(_) => ScratchSize::default(),
            Self::Product(_) => ScratchSize::numbers::<u8>(product::WORKSPACE),
            Self::Host(task) => task.kernel.scratch(),
        }
    }

    fn run(&self, tile: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        match self {
            Self::Host(task) => task.kernel.run(tile, frame, scratch),
            _ => unreachable!("no worker is given a GPU's work"),
        }
    }

    fn launch(&self) -> Option<&Launch> {
        Some(self)
    }
}

pub(super) fn lower(context: &Context, node: &Node, workspace: usize) -> Result<Lowered> {
    if matches!(node.op, Op::Exchange(_) | Op::Route(_)) {
        return host::lower(context, node, workspace);
    }
    let dtype = supported_dtype(context, node)?;
    let launches = match &node.op {
        op if !op.is_computed() || matches!(op, Op::Output(_)) => Vec::new(),
        Op::Source(Source::Noise(stream, first), _) => {
            vec![small::noise(context, node, *stream, *first)]
        }
        Op::Source(source, _) => vec![small::scalar(context, node, source)],
        Op::Check(name) => vec![small::check(context, node, name)],
        Op::Cast(_) | Op::Copy | Op::Concat(_) => vec![pointwise::copy(context, node)],
        Op::Fused(formula) => vec![pointwise::apply(context, node, formula)],
        Op::Assign(formula, _) if context.ir.is_element_wise(node) => {
            vec![pointwise::apply(context, node, formula)]
        }
        Op::Assign(formula, reach) => vec![update::rows(context, node, formula, *reach, dtype)],
        Op::Reduce(reduction, axis) | Op::ReduceFused(reduction, axis, ..) => {
            return Ok(reduce::lower(context, node, *reduction, *axis, workspace));
        }
        Op::MatMul(None) => return product::lower(context, node, workspace),
        Op::Layer(layer) => return Ok(layers::lower(context, node, *layer, workspace)),
        Op::Class(classes, _) => vec![lookup::class(context, node, *classes)],
        Op::Bag(form) => lookup::bag(context, node, *form),
        Op::BagOf => lookup::bag_of(context, node),
        Op::Offsets(_) => vec![lookup::offsets(context, node)],
        Op::Group(grouping) => return rows::group(context, node, grouping, workspace),
        Op::Merge(_) | Op::SquaredRows(_) | Op::ToDense => vec![rows::write(context, node)],
        Op::Slots(keying) => keys::slots(context, node, keying),
        Op::Sight(paddings) => vec![keys::sight(context, node, paddings)],
        Op::Custom(operator) => match operator.cuda() {
            Some(body) => small::custom(context, node, &body),
            None => {
                return Err(missing(
                    context,
                    node,
                    dtype,
                    "cpu, since the operator has no CUDA code",
                ));
            }
        },
        _ => return Err(missing(context, node, dtype, "cpu")),
    };
    Ok(lowered(launches, 0))
}

fn lowered(launches: Vec<Launch>, workspace: usize) -> Lowered {
    let stages = launches
        .into_iter()
        .map(|launch| Box::new(launch) as Box<dyn Kernel>);
    Lowered {
        stages: stages.collect(),
        workspace,
    }
}

fn missing(context: &Context, node: &Node, dtype: DType, offered: &str) -> Error {
    Error::MissingKernel {
        operator: format!("{} at {}", node.op.name(), node.location),
        wanted: format!("({}, dense, {dtype})", context.place),
        offered: offered.into(),
    }
}
