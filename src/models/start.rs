//! Starting from a finished model's weights, in tables that have since gained ids and classes.

use super::model::copy_out;
use super::network::{FIELD_VECTORS, FIELD_WEIGHTS, KEYED};
use super::{Model, Result};
use crate::data::Layout;
use crate::formats::Archive;
use crate::{DType, Tensor, Weights};

pub(super) struct Start {
    weights: Archive,
    layout: Layout,
}

impl Start {
    pub fn new(model: &Model) -> Result<Self> {
        Ok(Self {
            weights: copy_out(&model.weights)?,
            layout: model.encoder().layout(),
        })
    }

    /// The keys that have a row.
    pub fn keys(&self) -> usize {
        self.weights
            .tensors
            .get(KEYED)
            .map_or(0, |rows| rows.shape()[0])
    }

    pub fn checksum(&self) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        for values in self
            .weights
            .tensors
            .values()
            .flat_map(Tensor::as_slice::<f32>)
        {
            crc.update(bytemuck::cast_slice(values));
        }
        crc.finalize()
    }

    /// Writes the old weights over their part of `fresh`, whose examples have this `layout`.
    pub fn load(&self, fresh: &Weights, layout: &Layout) -> Result<()> {
        let mut grown = self.weights.clone();
        for (name, tensor) in grown
            .tensors
            .iter_mut()
            .filter(|(_, tensor)| tensor.dtype() == DType::F32)
        {
            let mut new = fresh.get(name)?;
            let (old_width, width) = (tensor.shape()[1], new.shape()[1]);
            if name == KEYED && width == old_width {
                continue;
            } else if name == KEYED {
                new = Tensor::zeros(DType::F32, [self.keys(), width])?;
            }
            // New values follow the old ones of their field, and new classes the old classes.
            let rows: Vec<_> = match name.as_str() {
                FIELD_WEIGHTS | FIELD_VECTORS => {
                    let fields = self.layout.fields.iter().zip(&layout.fields);
                    let kept = fields.flat_map(|(old, new)| new.rows.clone().take(old.rows.len()));
                    kept.map(|row| row as usize).collect()
                }
                _ => (0..tensor.shape()[0]).collect(),
            };
            let values = new.as_mut_slice::<f32>()?;
            for (old, row) in tensor.as_slice()?.chunks(old_width).zip(rows) {
                values[row * width..][..old_width].copy_from_slice(old);
            }
            *tensor = new;
        }
        Ok(fresh.load(&grown)?)
    }
}
