//! The values that a step hands back.

use crate::graph::op::Op;
use crate::{Dim, Graph, Result, Variable};

/// Which of a program's outputs hold one fetched value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fetch {
    Dense(usize),
    /// The distinct rows are output `first`, and their slices are the next.
    Rows {
        first: usize,
        height: Dim,
    },
}

impl Fetch {
    /// Adds output nodes for `values`, which come from the graph that `graph` was forked from.
    pub(crate) fn all(graph: &Graph, values: &[Variable]) -> Result<Vec<Self>> {
        let (mut fetches, mut outputs) = (Vec::new(), Vec::new());
        for value in values {
            let (value, first) = (graph.adopt(*value)?, outputs.len());
            if let Some(parts) = value.merged() {
                let height = value.dim(0);
                fetches.push(Self::Rows { first, height });
                outputs.extend(parts);
            } else {
                fetches.push(Self::Dense(first));
                outputs.push(value);
            }
        }
        for (index, output) in outputs.into_iter().enumerate() {
            graph.push(Op::Output(index), &[output]);
        }
        Ok(fetches)
    }
}
