//! Turns a keyed table's keys into slots.

use pulp::Simd;

use super::instruction_set::VectorKernel;
use crate::device::{Span, Spread};
use crate::graph::ir::Node;
use crate::graph::op::Keying;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Kernel, Scratch, View};
use crate::tensor::keys::{KeyIndex, NO_SLOT, Sightings};
use crate::tensor::random::Draws;
use crate::{DType, Element, Init, Result, bf16, f16};

pub(super) struct Slots {
    keying: Keying,
    keys: View,
    index: View,
    table: View,
    spread: Spread,
    sightings: Option<View>,
    scale: Option<View>,
    result: View,
}

impl Slots {
    pub(super) fn new(context: &Context, node: &Node, keying: &Keying) -> Self {
        let [keys, index, table] = [0, 1, 2].map(|position| context.view(node.inputs[position]));
        let mut rest = node.inputs[3..].iter().map(|value| context.view(*value));
        Self {
            keying: keying.clone(),
            keys,
            index,
            table,
            spread: context
                .ir
                .producer(node.inputs[2])
                .op
                .weight()
                .expect("a table is a weight")
                .spread,
            sightings: (keying.admit_after > 0).then(|| rest.next()).flatten(),
            scale: rest.next(),
            result: context.view(node.results[0]),
        }
    }

    /// Inserting is one tile, so that slots follow the batch.
    fn tiling(&self, frame: &Frame) -> Tiling {
        let items = frame.count(&self.keys);
        match self.keying.inserts {
            true => Tiling {
                items,
                per_tile: items.max(1),
            },
            false => Tiling::new(items, 8),
        }
    }

    /// Draws the first weights of the slots that were just taken.
    #[inline(always)]
    fn draw<T: Element>(&self, frame: &Frame, index: KeyIndex, first: usize) {
        let (table, width) = (
            frame.span::<T>(&self.table),
            frame.size(self.table.shape[1]),
        );
        let pitch = frame.size(self.table.strides[0]);
        let factor = self
            .scale
            .as_ref()
            .map_or(1.0, |scale| frame.span::<f64>(scale).get(0).recip());
        let draws = Draws::new(frame.inputs.seed).named(&self.keying.table);
        let rows = self.spread.held(first..index.taken());
        if self.keying.init == Init::Zeros && width == 1 {
            return rows.for_each(|held| table.set(held * pitch, T::default()));
        }
        for held in rows {
            let slot = self.spread.whole_row(held);
            let row = table.part(held * pitch, width).into_mut_slice();
            self.keying
                .init
                .draw(draws.keyed(index.key(slot) as u64), 0, row, factor);
        }
    }
}

impl VectorKernel for Slots {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let range = self.tiling(frame).range(tile);
        let keys = &frame.flat::<i64>(&self.keys).as_slice()[range.clone()];
        let slots = frame
            .flat::<i64>(&self.result)
            .part(range.start, range.len())
            .into_mut_slice();
        let index = KeyIndex::new(frame.bytes(&self.index));
        let sightings = self
            .sightings
            .as_ref()
            .map(|view| Sightings(frame.flat(view)));
        let Keying {
            padding,
            inserts,
            admit_after,
            ..
        } = self.keying;
        let first_new = index.taken();
        index.find_all(keys, slots, |key| {
            inserts
                && Some(key) != padding
                && sightings.is_none_or(|seen| seen.count(key) >= admit_after)
        });
        if let Some(padding) = padding {
            // Another lookup may have given it a row.
            for (slot, key) in slots.iter_mut().zip(keys) {
                *slot = if *key == padding { NO_SLOT } else { *slot };
            }
        }
        match self.table.dtype {
            _ if !inserts => {}
            DType::F16 => self.draw::<f16>(frame, index, first_new),
            DType::BF16 => self.draw::<bf16>(frame, index, first_new),
            DType::F32 => self.draw::<f32>(frame, index, first_new),
            _ => self.draw::<f64>(frame, index, first_new),
        }
        Ok(())
    }
}

pub(super) struct Sight {
    sightings: View,
    /// Each lookup's keys, slots and padding.
    lookups: Vec<([View; 2], Option<i64>)>,
}

impl Sight {
    pub(super) fn new(context: &Context, node: &Node, paddings: &[Option<i64>]) -> Self {
        let pairs = node.inputs[1..]
            .as_chunks()
            .0
            .iter()
            .map(|pair| pair.map(|value| context.view(value)));
        Self {
            sightings: context.view(node.inputs[0]),
            lookups: pairs.zip(paddings.iter().copied()).collect(),
        }
    }
}

impl Kernel for Sight {
    fn run(&self, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let sightings = Sightings(frame.flat(&self.sightings));
        for (views, padding) in &self.lookups {
            let [keys, slots] = views
                .each_ref()
                .map(|view| Span::as_slice(frame.flat::<i64>(view)));
            for (key, slot) in keys.iter().zip(slots) {
                if *slot == NO_SLOT && Some(*key) != *padding {
                    sightings.add(*key);
                }
            }
        }
        Ok(())
    }
}
