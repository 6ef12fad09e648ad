//! Reads one weight out of a store.

use std::io::{self, Write};
use std::path::Path;

use super::store::Store;
use crate::compile::Placement;
use crate::device::{Buffer, Span, Spread, together};
use crate::formats::{Archive, Stored, write_archive};
use crate::graph::op::Role;
use crate::tensor::copy::{Elements, copy_out};
use crate::tensor::keys::HEADER_WORDS;
use crate::{DType, Element, Ranks, Result, Tensor, dispatch};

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
    /// The ranks to gather it from, unless each has all of it.
    ranks: Option<&'a Ranks>,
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
            ranks: self
                .map
                .ranks
                .as_ref()
                .filter(|_| whole.spread != Spread::Everywhere),
            placement: self
                .used_rows(whole)
                .map_or_else(|| whole.clone(), |used| whole.rows(first..first + used)),
            scale: scale.map(|block| *bytemuck::from_bytes(&self.blocks[block])),
        })
    }

    /// Writes the weights with these names, and `extra`. Of several ranks, the first writes.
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
        let is_writer = self
            .map
            .ranks
            .as_ref()
            .is_none_or(|ranks| ranks.rank() == 0);
        together(self.map.ranks.as_ref(), || {
            write_archive(is_writer.then_some(path), extra, tensors.collect())
        })
    }
}

impl Entry<'_> {
    pub(super) fn rows(self, rows: std::ops::Range<usize>) -> Self {
        Self {
            placement: self.placement.rows(rows),
            ..self
        }
    }

    pub(super) fn to_tensor(&self) -> Result<Tensor> {
        together(self.ranks, || {
            Tensor::from_bytes(self.dtype(), self.shape(), |bytes| {
                let size = self.dtype().size();
                let mut pieces = bytes
                    .chunks_mut(self.piece() * size)
                    .zip((0..).step_by(self.piece()));
                pieces.try_for_each(|(bytes, first)| self.read(first, bytes))
            })
        })
    }

    /// The elements to read at a time. What is gathered comes in whole rows.
    fn piece(&self) -> usize {
        let unit = self.ranks.map_or(1, |_| self.placement.width().max(1));
        (1usize << 16).next_multiple_of(unit)
    }

    /// Fills `bytes` with a piece of the whole weight, from the row-major index `first` on.
    fn read(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let Some(ranks) = self.ranks else {
            self.read_held(first, bytes);
            return Ok(());
        };
        let (spread, width) = (self.placement.spread, self.placement.width());
        let row_bytes = width * self.dtype().size();
        let rows = first / width..first / width + bytes.len() / row_bytes;
        let held = spread.held(rows.clone());
        let mut own = Buffer::zeroed(held.len() * row_bytes)?;
        self.read_held(held.start * width, &mut own);
        ranks.exchange(
            &own,
            |_| 0..own.len(),
            &mut vec![0; bytes.len()],
            |rank, theirs| {
                for (held, row) in spread
                    .on(rank)
                    .held(rows.clone())
                    .zip(theirs.chunks(row_bytes))
                {
                    bytes[(spread.on(rank).whole_row(held) - rows.start) * row_bytes..]
                        [..row_bytes]
                        .copy_from_slice(row);
                }
            },
        )
    }

    /// The same, of the elements that this rank holds.
    fn read_held(&self, first: usize, bytes: &mut [u8]) {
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

    #[allow(clippy::misnamed_getters)]
    fn shape(&self) -> &[usize] {
        &self.placement.whole_shape
    }

    /// In pieces, so that saving needs no second copy of a table.
    fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        let (count, size, piece) = (
            self.shape().iter().product::<usize>(),
            self.dtype().size(),
            self.piece(),
        );
        let mut buffer = Buffer::zeroed(piece.min(count) * size).map_err(io::Error::other)?;
        (0..count).step_by(piece).try_for_each(|first| {
            let bytes = &mut buffer[..piece.min(count - first) * size];
            self.read(first, bytes).map_err(io::Error::other)?;
            to.write_all(bytes)
        })
    }
}
