//! Functions from graph to graph. They know primitives, and nothing of kernels or threads.

mod eviction;
mod folds;
mod fuse;
mod gradient;
mod legalize;
mod order;
mod overwrite;
mod recompute;
mod rewrite;
mod scales;
mod shard;
mod simplify;
pub(crate) mod strides;
mod tied;
mod unshare;
mod work;

pub(crate) use fuse::fuse;
pub use gradient::gradients;
pub(crate) use gradient::{reached_gradients, selected_rows};
pub(crate) use legalize::legalize;
pub(crate) use order::order;
pub(crate) use overwrite::overwritable;
pub(crate) use recompute::Recomputation;
pub(crate) use scales::apply_scales;
pub(crate) use shard::{Shards, shard};
pub(crate) use simplify::{Mode, simplify};
pub(crate) use work::Work;
