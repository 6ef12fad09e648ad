//! The model file. Every release must open every earlier version of it.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::head::Head;
use super::model::{Design, copy_out};
use super::network::Architecture;
use super::{Error, Model, Result};
use crate::data::{Encoder, Target};
use crate::formats::Archive;
use crate::{DType, Tensor};

const FORMAT: &str = "model";
const VERSION: u64 = 1;
const LABEL_MOMENTS: &str = "label.moments";

impl Model {
    /// Writes the model. If that fails, a file already at `path` is left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let design = &self.design;
        let mut archive = copy_out(&self.weights)?;
        archive.metadata = json!({
            "format": FORMAT,
            "version": VERSION,
            "architecture": design.architecture,
        });
        design.target.store(&mut archive);
        design.encoder.store(&mut archive)?;
        let moments = Tensor::new([2], &[design.head.mean, design.head.deviation])?;
        archive.tensors.insert(LABEL_MOMENTS.into(), moments);
        archive.metadata["checksum"] = checksum(&archive).into();
        archive.metadata.sort_all_objects();
        Ok(archive.write(path)?)
    }

    /// Reads a model that this release or an earlier one saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut archive = Archive::read(path)?;
        if archive.metadata["format"] != FORMAT {
            return Err(Error::NotModel(path.into()));
        }
        if let Some(version) = archive.metadata["version"]
            .as_u64()
            .filter(|&v| v > VERSION)
        {
            let path = path.into();
            return Err(Error::Newer { path, version });
        }
        let design = verified_design(&mut archive).ok_or_else(|| Error::Damaged(path.into()))?;
        Self::new(design, &archive)
    }
}

fn verified_design(archive: &mut Archive) -> Option<Design> {
    let recorded = archive.metadata.as_object_mut()?.remove("checksum")?;
    if recorded != checksum(archive)? {
        return None;
    }
    let target = Target::restore(archive)?;
    let moments = archive.tensors.get(LABEL_MOMENTS)?.as_slice().ok()?;
    Some(Design {
        head: Head::new(&target, moments.try_into().ok()?),
        target,
        encoder: Encoder::restore(archive)?,
        architecture: Architecture::deserialize(&archive.metadata["architecture"]).ok()?,
    })
}

/// The CRC-32 of the compact JSON with its keys sorted, and then of each tensor's name and bytes in
/// name order. `None` if a tensor has a type that models do not use.
fn checksum(archive: &Archive) -> Option<u32> {
    fn bytes<T: crate::Element + bytemuck::Pod>(tensor: &Tensor) -> Option<&[u8]> {
        tensor.as_slice::<T>().ok().map(bytemuck::cast_slice)
    }
    let mut metadata = archive.metadata.clone();
    metadata.sort_all_objects();
    let mut crc = crc32fast::Hasher::new();
    crc.update(metadata.to_string().as_bytes());
    for (name, tensor) in &archive.tensors {
        crc.update(name.as_bytes());
        crc.update(match tensor.dtype() {
            DType::U8 => bytes::<u8>(tensor),
            DType::I32 => bytes::<i32>(tensor),
            DType::F32 => bytes::<f32>(tensor),
            DType::F64 => bytes::<f64>(tensor),
            _ => None,
        }?);
    }
    Some(crc.finalize())
}
