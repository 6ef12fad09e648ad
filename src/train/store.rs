//! The memory of a model's weights, and what a step leaves to be done to it.

use std::ops::Range;

use super::mirror::Mirror;
use crate::compile::{Placement, WeightMap};
use crate::device::{Buffer, Pages, Span, Spread, check_machine_has};
use crate::graph::ir::Ir;
use crate::graph::op::Role;
use crate::tensor::copy::Elements;
use crate::tensor::keys::{HEADER_WORDS, KeyIndex};
use crate::tensor::random::Draws;
use crate::{DType, Element, Error, Init, Result, Tensor, dispatch};

pub(super) struct Store {
    pub map: WeightMap,
    pub blocks: Vec<Buffer>,
    /// It is made when a GPU first wants the weights.
    pub mirror: Option<Mirror>,
    /// Whether an update was cut short.
    pub damaged: bool,
}

impl Store {
    pub(super) fn zeroed(map: WeightMap) -> Result<Self> {
        check_machine_has(map.bytes(|_| true))?;
        let blocks = map.block_sizes.iter().map(|size| Buffer::zeroed(*size));
        Ok(Self {
            blocks: blocks.collect::<Result<_>>()?,
            map,
            mirror: None,
            damaged: false,
        })
    }

    /// Gives zeroed weights their first values.
    pub(super) fn initialize(&mut self, ir: &Ir, seed: u64, threads: usize) -> Result<()> {
        /// Fewer elements than this do not repay starting a thread.
        const PER_THREAD: usize = 1 << 18;
        for (weight, _) in ir.weights() {
            let placement = &self.map.placements[&weight.name];
            let count = placement.count();
            let start = match &weight.init {
                // Zeros over zeros. A few steps would otherwise fetch all the buckets' pages, on one thread.
                _ if weight.role == Role::Keys => KeyIndex::first_bucket(count),
                Init::Zeros | Init::Constant(0.0) => continue,
                Init::Tensor(tensor) => {
                    write(&mut self.blocks, placement, 0, tensor)?;
                    continue;
                }
                _ => 0,
            };
            let bytes = bytes_of(&mut self.blocks, placement);
            let draws = Draws::new(seed).named(&weight.name);
            let share = (count - start).div_ceil(threads).max(PER_THREAD);
            let fill = |first: usize| {
                dispatch!(placement.dtype, T => {
                    for (index, run) in runs::<T>(bytes, placement, first..count.min(first + share)) {
                        weight.init.draw(draws, index, run, 1.0);
                    }
                });
            };
            std::thread::scope(|scope| {
                for first in (start + share..count).step_by(share) {
                    scope.spawn(move || fill(first));
                }
                fill(start);
            });
        }
        Ok(())
    }

    pub(super) fn placement(&self, name: &str) -> Result<&Placement> {
        self.map
            .placements
            .get(name)
            .ok_or_else(|| Error::Invalid(format!("there is no weight \"{name}\"")))
    }

    /// The names of the weights whose role is `wanted`, sorted.
    pub(super) fn names(&self, wanted: fn(Role) -> bool) -> Vec<String> {
        let placements = self.map.placements.iter();
        placements
            .filter(|(_, placement)| wanted(placement.role))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// The rows in use, if the weight belongs to a keyed table.
    pub(super) fn used_rows(&self, placement: &Placement) -> Option<usize> {
        Some(KeyIndex::new(Span::read_only(&self.blocks[placement.keys?])).used())
    }

    /// The memory that the next `count` keys of each keyed table will be the first to use.
    pub(super) fn free_pages(&self, count: usize) -> Vec<Pages> {
        let pages = self.map.placements.values().filter_map(|placement| {
            let used = self.used_rows(placement)?;
            let first = used + usize::from(placement.role == Role::Keys) * HEADER_WORDS;
            let [start, end] = [first, first + count].map(|row| placement.rows(row..row).offset);
            self.blocks[placement.block].pages(start..end)
        });
        pages.collect()
    }

    /// Keeps or frees the slots that a step took, and moves scales that have become small into their tables.
    pub(super) fn finish_step(&mut self, succeeded: bool) {
        let blocks = &mut self.blocks;
        for table in self
            .map
            .placements
            .values()
            .filter(|placement| placement.role == Role::Parameter)
        {
            let mut elements = 0..table.count();
            if let Some(block) = table.keys {
                let index = index_in(&mut blocks[block]);
                if succeeded {
                    index.keep_taken();
                }
                let [used, taken] = [index.used(), index.taken()]
                    .map(|rows| table.spread.held(0..rows).end * table.width());
                index.truncate(index.used());
                // An optimizer that visits all rows must find the free ones zero.
                map_elements(blocks, table, used..taken, |_| 0.0);
                elements.end = used;
            }
            if let Some(block) = table.scale {
                let scale = scale_in(&mut blocks[block]);
                if is_small(*scale, table.dtype) {
                    let power = f64::from_bits(scale.to_bits() & f64::INFINITY.to_bits());
                    *scale /= power;
                    map_elements(blocks, table, elements, |x| x * power);
                }
            }
        }
    }
}

/// The stored elements grow as the scale shrinks, and must stay within their type.
pub(super) fn is_small(scale: f64, dtype: DType) -> bool {
    scale != 0.0 && scale.abs() < 0.5f64.powi(if dtype == DType::F16 { 4 } else { 32 })
}

pub(super) fn index_in(block: &mut Buffer) -> KeyIndex<'_> {
    KeyIndex::new(Span::writable(block))
}

pub(super) fn scale_in(block: &mut Buffer) -> &mut f64 {
    bytemuck::from_bytes_mut(block)
}

fn bytes_of<'a>(blocks: &'a mut [Buffer], placement: &Placement) -> Span<'a, u8> {
    Span::writable(&mut blocks[placement.block]).skip(placement.offset)
}

/// Overwrites those that this rank holds of the whole weight's rows from `first` on.
pub(super) fn write(
    blocks: &mut [Buffer],
    placement: &Placement,
    first: usize,
    tensor: &Tensor,
) -> Result<()> {
    let rows = tensor.shape().first().map(|count| first..first + count);
    let part = rows
        .clone()
        .map_or(placement.clone(), |rows| placement.rows(rows));
    let held = match (placement.spread, rows) {
        (Spread::Everywhere, _) | (_, None) => tensor.clone(),
        (spread, Some(rows)) => tensor.gather(&Vec::from_iter(
            spread
                .held(rows)
                .map(|row| (spread.whole_row(row) - first) as i64),
        ))?,
    };
    held.copy_to(
        Elements {
            bytes: bytes_of(blocks, &part),
            dtype: part.dtype,
        },
        &part.strides(),
    );
    Ok(())
}

/// Replaces a range of a weight's elements, counted in row-major order.
pub(super) fn map_elements(
    blocks: &mut [Buffer],
    placement: &Placement,
    range: Range<usize>,
    map: impl Fn(f64) -> f64,
) {
    let bytes = bytes_of(blocks, placement);
    dispatch!(placement.dtype, T => {
        for (_, run) in runs::<T>(bytes, placement, range) {
            run.iter_mut().for_each(|x| *x = map(x.cast()).cast());
        }
    });
}

/// The contiguous runs that cover a range of this rank's elements, each with its first index in the whole weight.
fn runs<'a, T: Element>(
    bytes: Span<'a, u8>,
    placement: &Placement,
    range: Range<usize>,
) -> impl Iterator<Item = (usize, &'a mut [T])> {
    let (spread, is_one_run) = (
        placement.spread,
        placement.pitch.is_none() && placement.spread == Spread::Everywhere,
    );
    let width = if is_one_run {
        placement.count()
    } else {
        placement.width()
    }
    .max(1);
    let pitch = placement.pitch.unwrap_or(width);
    (range.start / width..range.end.div_ceil(width)).map(move |row| {
        let [start, end] = [range.start, range.end]
            .map(|at| at.clamp(row * width, (row + 1) * width) - row * width);
        (
            spread.whole_row(row) * width + start,
            bytes
                .cast()
                .part(row * pitch + start, end - start)
                .into_mut_slice(),
        )
    })
}
