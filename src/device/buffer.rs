//! Zeroed, aligned memory whose allocation can fail without ending the process.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut, Range};
use std::slice;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use memmap2::{MmapMut, MmapRaw};

use super::cuda;
use crate::{Error, Place, Result};

/// A cache line, which is also the widest vector.
pub(crate) const ALIGNMENT: usize = 64;

const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

enum Memory {
    Heap(Vec<Line>),
    /// Shared only with [`Pages`], which never reads or writes it.
    Mapped(Arc<MmapRaw>),
    Pinned(cuda::Memory),
}

pub(crate) struct Buffer {
    memory: Memory,
    length: usize,
}

impl Buffer {
    /// `place` is in main memory.
    pub(crate) fn zeroed_at(place: Place, length: usize) -> Result<Self> {
        if place != Place::Pinned {
            return Self::zeroed(length);
        }
        let memory = Memory::Pinned(cuda::Memory::pinned(cuda::Device::open(0)?, length)?);
        Ok(Self { memory, length })
    }

    pub(crate) fn place(&self) -> Place {
        match self.memory {
            Memory::Pinned(_) => Place::Pinned,
            _ => Place::Cpu,
        }
    }

    pub(crate) fn zeroed(length: usize) -> Result<Self> {
        let memory = if length < HUGE_PAGE {
            let lines = bytemuck::try_zeroed_vec(length.div_ceil(ALIGNMENT));
            lines.ok().map(Memory::Heap)
        } else {
            map(length).map(|pages| Memory::Mapped(Arc::new(pages.into())))
        };
        let memory = memory.ok_or(Error::OutOfMemory { bytes: length })?;
        Ok(Self { memory, length })
    }

    /// Those of these `bytes` that it has, if the system supplies them only on first use.
    pub(crate) fn pages(&self, bytes: Range<usize>) -> Option<Pages> {
        let Memory::Mapped(pages) = &self.memory else {
            return None;
        };
        let bytes = bytes.start..bytes.end.min(self.length);
        (!bytes.is_empty()).then(|| Pages(pages.clone(), bytes))
    }
}

/// Part of a buffer, which another thread can ask the system for while the buffer is in use.
pub(crate) struct Pages(Arc<MmapRaw>, Range<usize>);

impl Pages {
    /// This changes no byte. If the system refuses, the first write is merely slower.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub(crate) fn fetch(&self) {
        let Self(_pages, _bytes) = self;
        #[cfg(target_os = "linux")]
        let _ = _pages.advise_range(memmap2::Advice::PopulateWrite, _bytes.start, _bytes.len());
    }
}

fn map(length: usize) -> Option<MmapMut> {
    let pages = MmapMut::map_anon(length).ok()?;
    // Only advice: a system without huge pages refuses it, and is merely slower.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Some(pages)
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap(lines) => &bytemuck::cast_slice(lines)[..self.length],
            // SAFETY: the mapping is this long and starts as zeros, and only this buffer lends it.
            Memory::Mapped(pages) => unsafe { slice::from_raw_parts(pages.as_ptr(), self.length) },
            Memory::Pinned(memory) => memory.span().as_slice(),
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap(lines) => &mut bytemuck::cast_slice_mut(lines)[..self.length],
            // SAFETY: as for `deref`.
            Memory::Mapped(pages) => unsafe {
                slice::from_raw_parts_mut(pages.as_mut_ptr(), self.length)
            },
            Memory::Pinned(memory) => memory.span().into_mut_slice(),
        }
    }
}
