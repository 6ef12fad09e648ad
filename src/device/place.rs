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

impl Place {
    /// The first GPU. Under `mpirun`, each rank of a machine gets the next, and they share if there are too few.
    pub fn own_gpu() -> Self {
        let names = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"];
        let rank = names
            .iter()
            .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
        // With no GPU, using the first says why.
        Self::Cuda(
            rank.and_then(|rank| rank.checked_rem(super::gpus().ok()?.len()))
                .unwrap_or(0),
        )
    }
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

/// Reads what `Display` writes. Plain `cuda` is [`Place::own_gpu`].
impl FromStr for Place {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let place = match name {
            "cpu" => Some(Self::Cpu),
            "pinned" => Some(Self::Pinned),
            "cuda" => Some(Self::own_gpu()),
            _ => name
                .strip_prefix("cuda:")
                .and_then(|number| number.parse().ok())
                .map(Self::Cuda),
        };
        place
            .ok_or_else(|| Error::Invalid(format!("\"{name}\" is not cpu, pinned, cuda or cuda:N")))
    }
}
