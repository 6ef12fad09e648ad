//! The copy of a model's weights on a GPU, and which side of each block is the newer.

use super::store::{Store, is_small, scale_in};
use crate::device::cuda::{Device, Memory};
use crate::device::{Buffer, Span};
use crate::error::ensure;
use crate::graph::op::Role;
use crate::tensor::keys::{TAKEN, USED};
use crate::{Place, Result};

pub(super) struct Mirror {
    device: Device,
    /// They never move, since compiled programs hold their addresses.
    blocks: Vec<Memory>,
    /// For each block, the only place that has its latest bytes, or `None` if both do.
    latest: Vec<Option<Place>>,
}

impl Mirror {
    fn new(number: usize, blocks: &[Buffer]) -> Result<Self> {
        let device = Device::open(number)?;
        Ok(Self {
            device,
            blocks: blocks
                .iter()
                .map(|block| Memory::on(device, block.len()))
                .collect::<Result<_>>()?,
            latest: vec![Some(Place::Cpu); blocks.len()],
        })
    }

    /// Makes main memory the only place that has one block's latest bytes.
    pub(super) fn hand_back(&mut self, block: usize, host: &mut Buffer) -> Result<()> {
        if self.has_latest(block) {
            self.device
                .copy(self.blocks[block].span(), Span::writable(host))?;
        }
        self.latest[block] = Some(Place::Cpu);
        Ok(())
    }

    fn has_latest(&self, block: usize) -> bool {
        self.latest[block] == Some(self.device.gpu.place)
    }
}

impl Store {
    /// Whether all blocks are up to date at `place`.
    pub(super) fn is_at(&self, place: Place) -> bool {
        self.mirror.as_ref().map_or(place == Place::Cpu, |mirror| {
            [Place::Cpu, mirror.device.gpu.place].contains(&place)
                && mirror
                    .latest
                    .iter()
                    .flatten()
                    .all(|latest| *latest == place)
        })
    }

    /// Copies the blocks that are out of date at `place`.
    pub(super) fn bring_to(&mut self, place: Place) -> Result<()> {
        let mirror = match (&mut self.mirror, place) {
            (Some(mirror), _) => mirror,
            (none, Place::Cuda(number)) => none.insert(Mirror::new(number, &self.blocks)?),
            _ => return Ok(()),
        };
        let gpu = mirror.device.gpu.place;
        ensure!(
            [Place::Cpu, gpu].contains(&place),
            "these weights are on {gpu}; load a copy of them for {place}"
        );
        for ((host, memory), latest) in self
            .blocks
            .iter_mut()
            .zip(&mirror.blocks)
            .zip(&mut mirror.latest)
        {
            match *latest {
                Some(latest) if latest == place => continue,
                Some(Place::Cpu) => mirror.device.copy(Span::read_only(host), memory.span())?,
                Some(_) => mirror.device.copy(memory.span(), Span::writable(host))?,
                None => {}
            }
            *latest = None;
        }
        Ok(())
    }

    /// The same, for blocks that are about to be changed there.
    pub(super) fn move_to(&mut self, place: Place) -> Result<()> {
        self.bring_to(place)?;
        self.mirror
            .iter_mut()
            .for_each(|mirror| mirror.latest.fill(Some(place)));
        Ok(())
    }

    /// The blocks at `place`, to which they have been brought.
    pub(super) fn blocks_at(&self, place: Place) -> impl Iterator<Item = Span<'_, u8>> {
        let mirror = self.mirror.as_ref().filter(|_| place != Place::Cpu);
        let blocks = self.blocks.iter().enumerate();
        blocks.map(move |(index, host)| {
            mirror.map_or_else(
                || Span::read_only(host),
                |mirror| mirror.blocks[index].span(),
            )
        })
    }

    /// The same, for writing.
    pub(super) fn blocks_at_mut(&mut self, place: Place) -> impl Iterator<Item = Span<'_, u8>> {
        let mirror = self.mirror.as_ref().filter(|_| place != Place::Cpu);
        let blocks = self.blocks.iter_mut().enumerate();
        blocks.map(move |(index, host)| {
            mirror.map_or_else(
                || Span::writable(host),
                |mirror| mirror.blocks[index].span(),
            )
        })
    }

    /// Overwrites part of a block that has been moved, wherever that is.
    pub(super) fn write_bytes(&mut self, block: usize, start: usize, bytes: &[u8]) -> Result<()> {
        match self
            .mirror
            .as_ref()
            .filter(|mirror| mirror.has_latest(block))
        {
            Some(mirror) => mirror.device.copy(
                Span::read_only(bytes),
                mirror.blocks[block].span().part(start, bytes.len()),
            )?,
            None => self.blocks[block][start..][..bytes.len()].copy_from_slice(bytes),
        }
        Ok(())
    }

    /// Sets every byte of such a block.
    pub(super) fn fill_block(&mut self, block: usize, byte: u8) -> Result<()> {
        match self
            .mirror
            .as_ref()
            .filter(|mirror| mirror.has_latest(block))
        {
            Some(mirror) => mirror.device.fill(mirror.blocks[block].span(), byte)?,
            None => self.blocks[block].fill(byte),
        }
        Ok(())
    }

    /// Does what a step at `place` leaves to be done. Taking back keys and folding a scale are rare,
    /// so a GPU leaves them to main memory.
    pub(super) fn finish_step_at(&mut self, place: Place, succeeded: bool) -> Result<()> {
        if let Some(mirror) = self.mirror.as_ref().filter(|_| place != Place::Cpu) {
            let mut needs_host = false;
            for table in self
                .map
                .placements
                .values()
                .filter(|placement| placement.role == Role::Parameter)
            {
                if let Some(block) = table.keys {
                    let [taken, used] =
                        [TAKEN, USED].map(|word| mirror.blocks[block].span().part(8 * word, 8));
                    needs_host |= !succeeded;
                    if succeeded {
                        mirror.device.copy(taken, used)?;
                    }
                }
                if let Some(block) = table.scale {
                    mirror.device.copy(
                        mirror.blocks[block].span(),
                        Span::writable(&mut self.blocks[block]),
                    )?;
                    needs_host |= is_small(*scale_in(&mut self.blocks[block]), table.dtype);
                }
            }
            if !needs_host {
                return Ok(());
            }
            self.move_to(Place::Cpu)?;
        }
        self.finish_step(succeeded);
        Ok(())
    }
}
