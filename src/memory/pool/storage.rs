//! The memory behind a pool: its arena, and the buffers that it is lent.

use bytemuck::Pod;

use super::{Placement, TensorPool};
use crate::device::Buffer;
use crate::error::ensure;
use crate::tensor::random::Draws;
use crate::{DType, Element, Error, Result};

#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    Arena,
    /// The buffer that fills the source with this number.
    Lent(usize),
}

impl Home {
    pub fn number(self) -> usize {
        match self {
            Self::Arena => 0,
            Self::Lent(source) => source + 1,
        }
    }
}

/// What each home holds, by its number.
#[derive(Debug, Default)]
pub(super) struct Memories<'a>(pub Vec<Option<Memory<'a>>>);

impl<'a> Memories<'a> {
    pub fn get(&self, home: Home) -> Option<&Memory<'a>> {
        self.0.get(home.number())?.as_ref()
    }

    pub fn has(&self, home: Home) -> bool {
        self.get(home).is_some()
    }

    /// Returns what was there.
    fn replace(&mut self, home: Home, memory: Option<Memory<'a>>) -> Option<Memory<'a>> {
        self.0
            .resize_with(self.0.len().max(home.number() + 1), || None);
        std::mem::replace(&mut self.0[home.number()], memory)
    }
}

pub(super) enum Memory<'a> {
    Owned(Buffer),
    Shared(&'a [u8]),
    Exclusive(&'a mut [u8]),
}

impl Memory<'_> {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Owned(buffer) => buffer,
            Self::Shared(bytes) => bytes,
            Self::Exclusive(bytes) => bytes,
        }
    }

    /// For writing the tensor `name`.
    pub fn bytes_mut(&mut self, name: &str) -> Result<&mut [u8]> {
        match self {
            Self::Owned(buffer) => Ok(buffer),
            Self::Exclusive(bytes) => Ok(bytes),
            Self::Shared(_) => Err(Error::Invalid(format!(
                "\"{name}\" was lent for reading; use fill_placeholder_mut"
            ))),
        }
    }
}

impl std::fmt::Debug for Memory<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?}", self.bytes().as_ptr_range())
    }
}

impl<'a> TensorPool<'a> {
    /// Allocates one zeroed arena for the plan, and runs the initializers.
    pub fn allocate(&mut self) -> Result<()> {
        self.check_released()?;
        let unplanned = || Error::Invalid("the pool has no plan; finalize it first".into());
        let Placement { bases, size } = self.plan.as_ref().ok_or_else(unplanned)?;
        let mut arena = Buffer::zeroed(*size)?;
        for (source, base) in self.registry.sources.iter().zip(bases) {
            if let Some(base) = *base {
                let draws = Draws::new(self.seed).named(&source.name);
                let spec = self.registry.spec_of(source);
                spec.initialize(&mut arena[base..], draws);
            }
        }
        self.memories
            .replace(Home::Arena, Some(Memory::Owned(arena)));
        Ok(())
    }

    /// Whether the arena exists.
    pub fn is_allocated(&self) -> bool {
        self.memories.has(Home::Arena)
    }

    /// Frees the arena, with every tensor's values, and unbinds the placeholders. The plan stays.
    pub fn release(&mut self) {
        self.memories.0.clear();
    }

    pub(super) fn check_released(&self) -> Result<()> {
        ensure!(
            !self.is_allocated(),
            "the pool is allocated; release it first"
        );
        Ok(())
    }

    /// Binds a placeholder and all its views to the start of `buffer`, without a copy. The name of
    /// a view stands for its source. An empty buffer unbinds them.
    pub fn fill_placeholder<T: Element>(&mut self, name: &str, buffer: &'a [T]) -> Result<()> {
        self.bind(name, T::DTYPE, Memory::Shared(bytemuck::cast_slice(buffer)))
    }

    /// Like [`fill_placeholder`](Self::fill_placeholder), for a tensor of numbers that will also be written.
    pub fn fill_placeholder_mut<T: Element + Pod>(
        &mut self,
        name: &str,
        buffer: &'a mut [T],
    ) -> Result<()> {
        let bytes = bytemuck::cast_slice_mut(buffer);
        self.bind(name, T::DTYPE, Memory::Exclusive(bytes))
    }

    fn bind(&mut self, name: &str, dtype: DType, memory: Memory<'a>) -> Result<()> {
        let (entry, source) = self.registry.find(name)?;
        let (home, name) = (Home::Lent(entry.source), &source.name);
        ensure!(
            !source.uses.is_managed(),
            "\"{name}\" is managed, so it cannot be filled"
        );
        entry.spec.check_type(name, dtype)?;
        let needed = self.registry.spec_of(source).count();
        let given = memory.bytes().len() / dtype.size();
        if given == 0 {
            self.memories.replace(home, None);
            return Ok(());
        }
        ensure!(
            given >= needed,
            "\"{name}\" needs {needed} elements, but the buffer has {given}"
        );
        self.memories.replace(home, Some(memory));
        Ok(())
    }

    /// Unbinds every placeholder and ends their borrows, so that the caller can refill or drop the
    /// buffers. The arena keeps its contents.
    pub fn clear_placeholders(mut self) -> TensorPool<'static> {
        let mut pool = TensorPool {
            registry: self.registry,
            plan: self.plan,
            ..TensorPool::with_seed(self.seed)
        };
        if let Some(Memory::Owned(arena)) = self.memories.replace(Home::Arena, None) {
            pool.memories
                .replace(Home::Arena, Some(Memory::Owned(arena)));
        }
        pool
    }
}
