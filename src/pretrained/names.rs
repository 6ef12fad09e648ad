//! Matches a graph's weights with the tensors of a published file.

use super::config::Architecture;
use crate::error::ensure;
use crate::formats::ArchiveReader;
use crate::{Error, Result, Weights};

/// One weight, as the graph and the file have it.
pub(super) struct Pair {
    pub ours: String,
    pub theirs: String,
    /// The exchanges of axes that turn theirs into ours.
    pub swaps: &'static [(usize, usize)],
}

impl Architecture {
    fn root(self) -> &'static str {
        match self {
            Self::Gpt2(_) => "transformer.",
            Self::Bert(_) => "bert.",
            Self::ResNet(_) => "resnet.",
        }
    }

    /// PyTorch puts a layer's outputs first, but for GPT-2's.
    fn swaps(self, name: &str, rank: usize) -> &'static [(usize, usize)] {
        match (self, rank) {
            (Self::Gpt2(_), _) => &[],
            (_, 2) if !name.ends_with("embeddings.weight") => &[(0, 1)],
            (_, 4) => &[(0, 2), (1, 3), (2, 3)],
            _ => &[],
        }
    }

    /// Every weight of this architecture, each checked against the file.
    pub(super) fn pairs(self, weights: &Weights, file: &ArchiveReader) -> Result<Vec<Pair>> {
        let (root, mut pairs) = (self.root(), Vec::new());
        for ours in weights.names() {
            let Some(short) = ours
                .strip_prefix(root)
                .filter(|name| !name.contains(".lora_"))
            else {
                continue;
            };
            let older = |name: &str| {
                name.replace("LayerNorm.weight", "LayerNorm.gamma")
                    .replace("LayerNorm.bias", "LayerNorm.beta")
            };
            let spellings = [ours.clone(), short.into(), older(&ours), older(short)];
            let (theirs, (dtype, given, _)) = spellings
                .iter()
                .find_map(|name| file.contents.get_key_value(name))
                .ok_or_else(|| {
                    Error::Invalid(format!("it has no tensor \"{ours}\" or \"{short}\""))
                })?;
            let mut wanted = weights.shape(&ours)?;
            let swaps = self.swaps(&ours, wanted.len());
            swaps.iter().rev().for_each(|(a, b)| wanted.swap(*a, *b));
            ensure!(
                dtype.is_float() && *given == wanted,
                "\"{theirs}\" is {dtype}{given:?}, but the model needs floats shaped {wanted:?}"
            );
            pairs.push(Pair {
                ours,
                theirs: theirs.clone(),
                swaps,
            });
        }
        ensure!(
            !pairs.is_empty(),
            "it is {}, but no weight's name starts with \"{root}\"; build that model in the root scope",
            self.name()
        );
        Ok(pairs)
    }
}
