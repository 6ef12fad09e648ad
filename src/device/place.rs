//! The names of the places that data can be.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// Where data is, or where a step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// Main memory.
    Cpu,
    /// Main memory that is locked in place, so that a GPU can copy it at full speed.
    Pinned,
    /// The NVIDIA GPU with this number.
    Cuda(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => f.pad("cpu"),
            Self::Pinned => f.pad("pinned"),
            Self::Cuda(number) => f.pad(&format!("cuda:{number}")),
        }
    }
}

/// Reads what `Display` writes. Plain `cuda` is the first GPU.
impl FromStr for Place {
    type Err = Error;

    fn from_str(_name: &str) -> Result<Self> {
        todo!()
    }
}
