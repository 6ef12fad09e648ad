//! What a user can choose about compiling and running.

use std::sync::Arc;

use crate::memory::{Combined, Planner};
use crate::{InstructionSet, Place, Precision};

/// Only the seed, the place, the precision and the instruction set can change a result.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Sets the first weights and all noise.
    pub seed: u64,
    /// Where steps run: the CPU, or a GPU.
    pub place: Place,
    /// How far a GPU may round the factors of `f32` products. The CPU never does.
    pub precision: Precision,
    /// The threads that share a step, the caller's among them. The default is one for each core.
    pub threads: usize,
    /// The vector instructions to use.
    pub instruction_set: InstructionSet,
    /// Whether chains of operations run as one.
    pub fuse: bool,
    /// Whether a result may overwrite an argument that nothing reads afterwards.
    pub in_place: bool,
    /// A bound on the process's resident memory, in bytes.
    pub memory: Option<usize>,
    /// The part of `memory` that the caller's own data takes.
    pub reserved: usize,
    /// Lays out the arena.
    pub planner: Arc<dyn Planner + Send + Sync>,
    /// For testing: runs on one thread, and fills memory that holds no value with NaN.
    pub poison: bool,
    /// For testing: runs on one thread, and takes tasks and tiles in a random order, from this seed,
    /// among those that their dependencies allow.
    pub shuffle: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            place: Place::Cpu,
            precision: Precision::default(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            instruction_set: InstructionSet::default(),
            fuse: true,
            in_place: true,
            memory: None,
            reserved: 0,
            planner: Arc::new(Combined::default()),
            poison: false,
            shuffle: None,
        }
    }
}
