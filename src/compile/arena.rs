//! Gives each computed value its bytes in the arena, through the `TensorPool`.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::memory::{Lifespan, Planner, Spec, TensorPool};
use crate::{DType, Result};

/// A memory that needs a place, and the first and last tasks that use it.
#[derive(Clone, Debug)]
pub(super) struct Need {
    pub bytes: usize,
    pub first: usize,
    pub last: usize,
    /// The earlier memory that it overwrites.
    pub within: Option<usize>,
}

pub(super) struct Arena {
    pub size: usize,
    pub lower_bound: usize,
    pub ranges: BTreeMap<usize, Range<usize>>,
}

impl Arena {
    /// `needs` is keyed by the memories' numbers.
    pub(super) fn plan(needs: &BTreeMap<usize, Need>, planner: &dyn Planner) -> Result<Self> {
        // Even an empty value gets a byte, so that the tasks that use it are ordered.
        let bytes = |need: &Need| need.bytes.max(1);
        let mut pool = TensorPool::new();
        for (memory, need) in needs {
            let (name, shape, orders) =
                (&memory.to_string(), [bytes(need)], &[need.first, need.last]);
            match need.within {
                Some(earlier) => pool.view(
                    name,
                    shape,
                    &earlier.to_string(),
                    0,
                    orders,
                    Lifespan::Iteration,
                )?,
                None => pool.request(
                    name,
                    Spec::new(DType::U8, shape),
                    orders,
                    Lifespan::Iteration,
                )?,
            }
        }
        let plan = pool.finalize(planner)?;
        let ranges = needs.iter().map(|(memory, need)| {
            let offset = plan.offset(&memory.to_string()).expect("it was requested");
            (*memory, offset..offset + bytes(need))
        });
        Ok(Self {
            size: plan.size(),
            lower_bound: plan.lower_bound(),
            ranges: ranges.collect(),
        })
    }
}
