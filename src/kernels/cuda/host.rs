//! The tasks of a GPU's step that are the host's work, since they decide and send MPI's messages.

use super::{Launch, lowered};
use crate::Result;
use crate::graph::ir::{Node, Value};
use crate::kernels::{Context, Kernel, Lowered, View, cpu};

/// A kernel of the CPU's with one tile, and the contiguous values that must be carried to it and back.
pub(crate) struct HostTask {
    pub(super) kernel: Box<dyn Kernel>,
    pub inputs: Vec<View>,
    pub results: Vec<View>,
    /// The memories that it uses, each with its bytes.
    pub memories: Vec<(usize, usize)>,
}

pub(super) fn lower(context: &Context, node: &Node, workspace: usize) -> Result<Lowered> {
    let mut on_cpu = cpu::lower(context, node, workspace)?;
    let views = |values: &[Value]| values.iter().map(|value| context.view(*value)).collect();
    let owners = context.ir.reads(node).chain(node.results.iter().copied());
    let mut memories: Vec<_> = owners
        .map(|owner| (owner.index(), context.ir.bytes(owner)))
        .collect();
    memories.push((workspace, on_cpu.workspace));
    memories.sort_unstable();
    memories.dedup();
    let task = HostTask {
        kernel: on_cpu.stages.remove(0),
        inputs: views(&node.inputs),
        results: views(&node.results),
        memories,
    };
    Ok(lowered(vec![Launch::Host(task)], 0))
}
