//! Runs the passes, chooses kernels and plans memory. The result is a list of tasks to replay.

mod arena;
mod budget;
mod dependencies;
mod fetch;
mod picture;
mod plan;
mod program;
mod settings;
mod spread;
mod tasks;
mod weight_map;

pub(crate) use fetch::Fetch;
pub use plan::{MemoryPlan, PlannedTensor};
pub(crate) use program::{Home, Input, Program};
pub use settings::Settings;
pub(crate) use spread::{Spreads, spreads};
pub(crate) use weight_map::{Placement, WeightMap};
