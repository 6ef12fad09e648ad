//! A folder with a published model, and loading from it.

use std::path::{Path, PathBuf};

use super::config::Architecture;
use super::names::Pair;
use super::{Bert, Gpt2, ResNet};
use crate::formats::ArchiveReader;
use crate::{Error, Result, Weights};

pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const TOKENIZER: [&str; 2] = ["tokenizer.json", "tokenizer_config.json"];

/// A folder with `config.json` and `model.safetensors`, as transformers or timm writes them.
#[derive(Clone, Debug)]
pub struct Pretrained {
    folder: PathBuf,
    architecture: Architecture,
}

impl Pretrained {
    /// Reads the configuration, and fails unless scull has that model.
    pub fn from_folder(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            architecture: Architecture::read(&folder.as_ref().join(CONFIG))?,
            folder: folder.as_ref().into(),
        })
    }

    /// Where its files are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Overwrites the weights that this model made. Others, such as a new head's, stay as they are.
    pub fn load(&self, weights: &Weights) -> Result<()> {
        let (mut file, pairs) = self.open_for(weights)?;
        let (plain, swapped): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|pair| pair.swaps.is_empty());
        for pair in swapped {
            let mut swaps = pair.swaps.iter();
            let tensor = swaps.try_fold(file.read(&pair.theirs, None)?, |x, (a, b)| {
                x.transpose(*a, *b)
            })?;
            weights.set(&pair.ours, &tensor)?;
        }
        // Under our names, the reader can pass these on in pieces.
        file.contents = plain
            .iter()
            .map(|pair| (pair.ours.clone(), file.contents[&pair.theirs].clone()))
            .collect();
        let names: Vec<_> = file.contents.keys().cloned().collect();
        weights.load_from(&mut file, &names).map(drop)
    }

    pub(super) fn open_for(&self, weights: &Weights) -> Result<(ArchiveReader, Vec<Pair>)> {
        let path = &self.folder.join(WEIGHTS);
        let file = ArchiveReader::open(path)?;
        let pairs = self
            .architecture
            .pairs(weights, &file)
            .map_err(Error::in_file(path))?;
        Ok((file, pairs))
    }
}

macro_rules! architectures {
    ($($Model:ident),+) => {$(
        impl $Model {
            /// The sizes of a published model, or an error if it is of another kind.
            pub fn of(base: &Pretrained) -> Result<Self> {
                match base.architecture {
                    Architecture::$Model(model) => Ok(model),
                    other => Err(Error::Format {
                        path: base.folder.join(CONFIG),
                        reason: format!("the model is {}, where {} is needed", other.name(), stringify!($Model)),
                    }),
                }
            }
        }
    )+};
}

architectures!(Gpt2, Bert, ResNet);
