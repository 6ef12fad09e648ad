//! Turns a keyed table's keys into slots.

use pulp::Simd;

use super::instruction_set::VectorKernel;
use crate::device::{Span, Spread};
use crate::graph::ir::Node;
use crate::graph::op::Keying;
use crate::kernels::frame::Tiling;
use crate::kernels::{Context, Frame, Kernel, Lowered, Scratch, View};
use crate::tensor::keys::{KeyIndex, NO_SLOT, Sightings, ones};
use crate::tensor::random::Draws;
use crate::{DType, Element, Init, Result, bf16, f16};

/// Keys that have no slot are gathered this many at a time.
const MISSES_AT_ONCE: usize = 2048;

/// Any worker can find keys, but one inserts them, so that slots follow the batch. That probes twice
/// for a new key. So a worker does both in one pass if it is alone, or if others have other tables.
pub(super) fn lower(context: &Context, node: &Node, keying: &Keying) -> Lowered {
    let (lookup, set) = (
        || Slots::new(context, node, keying),
        context.instruction_set,
    );
    let grows_another = |other: &Node| other.op.inserts() && other.inputs[1] != node.inputs[1];
    let has_find = !keying.inserts || !context.ir.nodes.iter().any(grows_another);
    let find = has_find.then(|| Find(lookup()).on(set));
    let insert = keying.inserts.then(|| {
        Insert {
            lookup: lookup(),
            has_find,
        }
        .on(set)
    });
    Lowered {
        stages: find.into_iter().chain(insert).collect(),
        workspace: 0,
    }
}

struct Find(Slots);

struct Insert {
    lookup: Slots,
    has_find: bool,
}

struct Slots {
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
    fn new(context: &Context, node: &Node, keying: &Keying) -> Self {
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

    /// Writes the slot of each of `keys`, as [`KeyIndex::find_all`] does. Padding has none.
    #[inline(always)]
    fn find(
        &self,
        index: KeyIndex,
        keys: &[i64],
        slots: &mut [i64],
        is_admitted: impl Fn(i64) -> bool,
    ) {
        let padding = self.keying.padding;
        index.find_all(keys, slots, |key| Some(key) != padding && is_admitted(key));
        if let Some(padding) = padding {
            // Another lookup may have given it a row.
            for (slot, key) in slots.iter_mut().zip(keys) {
                *slot = if *key == padding { NO_SLOT } else { *slot };
            }
        }
    }

    /// The same for only those keys that have been found to have no slot.
    #[inline(always)]
    fn find_misses(
        &self,
        index: KeyIndex,
        keys: &[i64],
        slots: &mut [i64],
        is_admitted: impl Fn(i64) -> bool,
    ) {
        let [mut missed, mut taken] = [[0; MISSES_AT_ONCE]; 2];
        let mut positions = [0; MISSES_AT_ONCE];
        for (keys, slots) in keys
            .chunks(MISSES_AT_ONCE)
            .zip(slots.chunks_mut(MISSES_AT_ONCE))
        {
            let mut count = 0;
            for (slots, first) in slots.chunks(64).zip((0..).step_by(64)) {
                let is_missed = |later: u64, slot: &i64| later << 1 | u64::from(*slot == NO_SLOT);
                for at in ones(slots.iter().rfold(0, is_missed)) {
                    (positions[count], missed[count]) = (first + at, keys[first + at]);
                    count += 1;
                }
            }
            self.find(index, &missed[..count], &mut taken, &is_admitted);
            for (position, slot) in positions[..count].iter().zip(&taken) {
                slots[*position] = *slot;
            }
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

impl Find {
    fn tiling(&self, frame: &Frame) -> Tiling {
        let is_needed = frame.is_shared || !self.0.keying.inserts;
        Tiling::new(usize::from(is_needed) * frame.count(&self.0.keys), 8)
    }
}

impl VectorKernel for Find {
    fn tiles(&self, frame: &Frame) -> usize {
        self.tiling(frame).tiles()
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let (Self(lookup), range) = (self, self.tiling(frame).range(tile));
        let [keys, slots] = [&lookup.keys, &lookup.result]
            .map(|view| frame.flat::<i64>(view).part(range.start, range.len()));
        let index = KeyIndex::new(frame.bytes(&lookup.index));
        lookup.find(index, keys.as_slice(), slots.into_mut_slice(), |_| false);
        Ok(())
    }
}

impl VectorKernel for Insert {
    fn tiles(&self, _: &Frame) -> usize {
        1
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, _: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let lookup = &self.lookup;
        let keys = frame.flat::<i64>(&lookup.keys).as_slice();
        let slots = frame.flat::<i64>(&lookup.result).into_mut_slice();
        let index = KeyIndex::new(frame.bytes(&lookup.index));
        let sightings = lookup
            .sightings
            .as_ref()
            .map(|view| Sightings(frame.flat(view)));
        let is_admitted =
            |key| sightings.is_none_or(|seen| seen.count(key) >= lookup.keying.admit_after);
        let first_new = index.taken();
        match self.has_find && frame.is_shared {
            true => lookup.find_misses(index, keys, slots, is_admitted),
            false => lookup.find(index, keys, slots, is_admitted),
        }
        match lookup.table.dtype {
            DType::F16 => lookup.draw::<f16>(frame, index, first_new),
            DType::BF16 => lookup.draw::<bf16>(frame, index, first_new),
            DType::F32 => lookup.draw::<f32>(frame, index, first_new),
            _ => lookup.draw::<f64>(frame, index, first_new),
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
