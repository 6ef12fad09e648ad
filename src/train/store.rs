//! The memory of a model's weights.

use std::io::{self, Write};
use std::ops::Range;

use crate::compile::{Placement, WeightMap};
use crate::device::{Buffer, Span};
use crate::formats::Stored;
use crate::graph::ir::Ir;
use crate::graph::op::Role;
use crate::tensor::copy::{Elements, copy_out};
use crate::tensor::random::Draws;
use crate::{DType, Element, Error, Init, Result, Tensor, dispatch};

pub(super) struct Store {
    pub map: WeightMap,
    pub blocks: Vec<Buffer>,
    /// Whether an update was cut short.
    pub damaged: bool,
}

impl Store {
    pub(super) fn zeroed(map: WeightMap) -> Result<Self> {
        let blocks = map.block_sizes.iter().map(|size| Buffer::zeroed(*size));
        Ok(Self {
            blocks: blocks.collect::<Result<_>>()?,
            map,
            damaged: false,
        })
    }

    /// Gives zeroed weights their first values.
    pub(super) fn initialize(&mut self, ir: &Ir, seed: u64, threads: usize) {
        /// Fewer elements than this do not repay starting a thread.
        const PER_THREAD: usize = 1 << 18;
        for (weight, _) in ir.weights() {
            match &weight.init {
                Init::Zeros | Init::Constant(0.0) => continue,
                Init::Tensor(tensor) => {
                    self.write(&weight.name, tensor);
                    continue;
                }
                _ => {}
            }
            let placement = &self.map.placements[&weight.name];
            let bytes = Span::writable(&mut self.blocks[placement.block]).skip(placement.offset);
            let (draws, count) = (Draws::new(seed).named(&weight.name), placement.count());
            let share = count.div_ceil(threads).max(PER_THREAD);
            let fill = |first: usize| {
                let range = first..count.min(first + share);
                dispatch!(placement.dtype, T => draw::<T>(bytes.cast(), placement, &weight.init, draws, range));
            };
            std::thread::scope(|scope| {
                for first in (share..count).step_by(share) {
                    scope.spawn(move || fill(first));
                }
                fill(0);
            });
        }
    }

    /// Parameters and state, without the optimizers' state.
    pub(super) fn visible(&self) -> impl Iterator<Item = (&str, Entry<'_>)> {
        let placements = self.map.placements.iter();
        let visible = placements.filter(|(_, placement)| placement.role != Role::OptimizerState);
        visible.map(|(name, placement)| {
            (
                name.as_str(),
                Entry {
                    store: self,
                    placement,
                },
            )
        })
    }

    pub(super) fn entry(&self, name: &str) -> Result<Entry<'_>> {
        match self.map.placements.get(name) {
            Some(placement) => Ok(Entry {
                store: self,
                placement,
            }),
            None => Err(Error::Invalid(format!("there is no weight \"{name}\""))),
        }
    }

    /// The weight exists, and has the tensor's shape.
    pub(super) fn write(&mut self, name: &str, tensor: &Tensor) {
        let placement = &self.map.placements[name];
        let target = Elements {
            bytes: Span::writable(&mut self.blocks[placement.block]).skip(placement.offset),
            dtype: placement.dtype,
        };
        tensor.copy_to(target, &placement.strides());
    }
}

fn draw<T: Element>(
    elements: Span<T>,
    placement: &Placement,
    init: &Init,
    draws: Draws,
    range: Range<usize>,
) {
    let walk = placement.walk();
    for run in walk.runs(range) {
        let ([start, index], [step, _]) = (run.offsets, walk.steps());
        init.draw(draws, index, run.length, |offset, value| {
            elements.set(start + offset * step, value.cast())
        });
    }
}

/// One weight.
pub(super) struct Entry<'a> {
    store: &'a Store,
    placement: &'a Placement,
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
        let (placement, dtype) = (self.placement, self.dtype());
        let block = Span::read_only(&self.store.blocks[placement.block]);
        let range = first..first + bytes.len() / dtype.size();
        let [from, to] = [block.skip(placement.offset), Span::writable(bytes)]
            .map(|bytes| Elements { bytes, dtype });
        copy_out(from, to, &placement.walk(), range);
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
