//! A training runtime for sparse models, planned memory and repeatable runs.
//!
//! Describe a model in a [`Graph`], give its loss and an optimizer to a [`Trainer`], and call
//! [`Trainer::step`] with each batch. The book teaches this from running code.

// The modules form a stack, in this order: each imports only from those before it.

mod error;

mod dtype;

mod device;

mod tensor;

pub mod graph;

pub mod memory;

mod passes;

mod kernels;

mod compile;

mod executor;

pub mod nn;

pub mod optim;

pub mod formats;

mod train;

pub mod harness;

pub mod pretrained;

#[cfg(feature = "data")]
pub mod data;

#[cfg(feature = "models")]
pub mod models;

pub use compile::{MemoryPlan, PlannedTensor, Settings};
pub use device::{
    CudaLibrary, Event, Gpu, Pending, Place, Precision, Ranks, Stream, Transport, gpus,
    machine_memory,
};
pub use dtype::{Complex32, Complex64, DType, Element, bf16, f16};
pub use error::{Error, Mistake, Result};
pub use executor::{Feed, FeedData, Outputs, Profile, feed};
pub use graph::{Bags, Coo, Dim, Graph, Init, Keyed, KeyedTable, Variable};
pub use kernels::{InstructionSet, support_table};
pub use passes::gradients;
pub use tensor::{
    Array, CoalescedCoo, Copyable, Layout, MergedRows, Placed, SelectedRows, SparseCoo, Tensor,
    copy_async, copy_sync,
};
pub use train::{Parallel, Predictor, Strategy, Trainer, TrainerBuilder, Weights, evaluate};
