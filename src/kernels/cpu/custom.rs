//! Calls a user's operator.

use std::sync::Arc;

use crate::Result;
use crate::graph::ir::Node;
use crate::graph::{Argument, Call, Operator};
use crate::kernels::{Context, Frame, Kernel, Scratch, ScratchSize, View};
use crate::tensor::MAX_RANK;

pub(super) struct Custom {
    operator: Arc<dyn Operator>,
    /// The inputs, then the results.
    views: Vec<View>,
    inputs: usize,
}

impl Custom {
    pub(super) fn new(context: &Context, node: &Node, operator: &Arc<dyn Operator>) -> Self {
        let values = node.inputs.iter().chain(&node.results);
        Self {
            operator: operator.clone(),
            views: values.map(|value| context.view(*value)).collect(),
            inputs: node.inputs.len(),
        }
    }
}

impl Kernel for Custom {
    fn scratch(&self) -> ScratchSize {
        ScratchSize::values::<[usize; MAX_RANK]>(self.views.len())
            + ScratchSize::values::<Argument>(self.views.len())
    }

    fn run(&self, _: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let (mut scratch, views) = (scratch, &self.views);
        let shapes: &[[usize; MAX_RANK]] = scratch.values(views.len(), |index| {
            std::array::from_fn(|axis| {
                views[index]
                    .shape
                    .get(axis)
                    .map_or(0, |dim| frame.size(*dim))
            })
        });
        let arguments = scratch.values(views.len(), |index| Argument {
            bytes: frame.bytes(&views[index]),
            dtype: views[index].dtype,
            shape: &shapes[index][..views[index].shape.len()],
        });
        let (inputs, outputs) = arguments.split_at(self.inputs);
        outputs
            .iter()
            .for_each(|output| output.bytes.into_mut_slice().fill(0));
        self.operator.run(&mut Call { inputs, outputs })
    }
}
