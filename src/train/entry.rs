//! Reads one weight out of a store.

use std::io::{self, Write};
use std::path::Path;

use super::store::Store;
use crate::compile::Placement;
use crate::device::{Buffer, Span};
use crate::formats::{Archive, Stored, write_archive};
use crate::graph::op::Role;
use crate::tensor::copy::{Elements, copy_out};
use crate::tensor::keys::HEADER_WORDS;
use crate::{DType, Element, Result, Tensor, dispatch};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// The true weights.
    Settled,
    /// The stored elements, which a scale may still multiply.
    Raw,
}

/// A weight, without the free rows of a keyed table.
pub(super) struct Entry<'a> {
    block: &'a Buffer,
    placement: Placement,
    scale: Option<f64>,
}

impl Store {
    pub(super) fn entry(&self, name: &str, reading: Reading) -> Result<Entry<'_>> {
        let whole = self.placement(name)?;
        let first = if whole.role == Role::Keys {
            HEADER_WORDS
        } else {
            0
        };
        let scale = whole.scale.filter(|_| reading == Reading::Settled);
        Ok(Entry {
            block: &self.blocks[whole.block],
            placement: self
                .used_rows(whole)
                .map_or_else(|| whole.clone(), |used| whole.rows(first..first + used)),
            scale: scale.map(|block| *bytemuck::from_bytes(&self.blocks[block])),
        })
    }

    /// Writes the weights with these names, and `extra`.
    pub(super) fn save(
        &self,
        path: &Path,
        names: &[String],
        reading: Reading,
        extra: &Archive,
    ) -> Result<()> {
        let entries: Vec<_> = names
            .iter()
            .map(|name| self.entry(name, reading))
            .collect::<Result<_>>()?;
        let tensors = names
            .iter()
            .zip(&entries)
            .map(|(name, entry)| (name.as_str(), entry as &dyn Stored));
        write_archive(path, extra, tensors.collect())
    }
}

impl Entry<'_> {
    pub(super) fn to_tensor(&self) -> Result<Tensor> {
        Tensor::from_bytes(self.dtype(), self.shape(), |bytes| {
            self.read(0, bytes);
            Ok(())
        })
    }

    /// Fills `bytes` with the elements from the row-major index `first` on.
    fn read(&self, first: usize, bytes: &mut [u8]) {
        let (placement, dtype) = (&self.placement, self.dtype());
        let range = first..first + bytes.len() / dtype.size();
        let [from, to] = [
            Span::read_only(self.block).skip(placement.offset),
            Span::writable(bytes),
        ]
        .map(|bytes| Elements { bytes, dtype });
        copy_out(from, to, &placement.walk(), range);
        if let Some(scale) = self.scale {
            // Rounded as a lookup rounds it.
            let scale = if dtype == DType::F64 {
                scale
            } else {
                f64::from(scale as f32)
            };
            dispatch!(dtype, T => for x in to.bytes.cast::<T>().into_mut_slice() {
                *x = (x.cast::<f64>() * scale).cast();
            });
        }
    }
}

impl Stored for Entry<'_> {
    fn dtype(&self) -> DType {
        self.placement.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.placement.shape
    }

    /// In pieces, so that saving needs no second copy of a table.
    fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        const PIECE: usize = 1 << 16;
        let (count, size) = (self.placement.count(), self.dtype().size());
        let mut piece = Buffer::zeroed(PIECE.min(count) * size).map_err(io::Error::other)?;
        (0..count).step_by(PIECE).try_for_each(|first| {
            let bytes = &mut piece[..PIECE.min(count - first) * size];
            self.read(first, bytes);
            to.write_all(bytes)
        })
    }
}
