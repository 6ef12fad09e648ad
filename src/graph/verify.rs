//! Checks what every pass must preserve. A failure here is a bug in a pass.

use std::collections::HashSet;

use super::ir::Ir;
use crate::error::ensure;
use crate::{Error, Result};

impl Ir {
    /// Values are defined before use, and have the types that the rules give.
    pub(crate) fn verify(&self) -> Result<()> {
        for (index, node) in self.nodes.iter().enumerate() {
            let mut inputs = node.inputs.iter();
            ensure!(
                inputs.all(|input| self.producer_index(*input) < index),
                "node {index} uses a value before it is defined"
            );
            let derived = self.result_types(&node.op, &node.inputs, node.location);
            let derived = derived.map_err(|mistake| Error::Mistake(mistake.into()))?;
            ensure!(
                node.results
                    .iter()
                    .map(|result| self.ty(*result))
                    .eq(&derived),
                "node {index} has the wrong type"
            );
        }
        Ok(())
    }

    /// No assignment comes before a check, or before a reader of its target.
    pub(crate) fn verify_order(&self) -> Result<()> {
        let mut assigned = HashSet::new();
        for (index, node) in self.nodes.iter().enumerate() {
            ensure!(
                assigned.is_empty() || node.is_repeat || !node.op.can_refuse(),
                "node {index} can refuse a batch after an assignment"
            );
            ensure!(
                self.reads(node).all(|value| !assigned.contains(&value)),
                "node {index} reads a value after it is assigned"
            );
            assigned.extend(node.inputs[..node.op.targets()].iter().copied());
        }
        Ok(())
    }
}
