//! Reading and writing a pool's tensors.

use std::ops::Range;

use super::registry::Registry;
use super::storage::Memory;
use super::{Home, Lifespan, Placement, TensorPool};
use crate::device::Span;
use crate::error::ensure;
use crate::{DType, Element, Error, Result};

/// Finds tensors, while the memories that hold them are borrowed apart.
struct Locator<'p> {
    registry: &'p Registry,
    bases: &'p [Option<usize>],
}

impl<'p> Locator<'p> {
    fn new(registry: &'p Registry, plan: Option<&'p Placement>) -> Self {
        let bases = plan.map_or(&[][..], |plan| &plan.bases);
        Self { registry, bases }
    }

    /// A tensor's home, which must be one that `exists`, and its bytes there.
    fn locate<T: Element>(
        &self,
        name: &str,
        exists: impl Fn(Home) -> bool,
    ) -> Result<(Home, Range<usize>)> {
        let (entry, source) = self.registry.find(name)?;
        entry.spec.check_type(name, T::DTYPE)?;
        if !source.uses.is_managed() {
            let home = Home::Lent(entry.source);
            ensure!(
                exists(home),
                "the placeholder \"{}\" is not filled",
                source.name
            );
            return Ok((home, entry.bytes_from(0)));
        }
        ensure!(exists(Home::Arena), "\"{name}\" is not allocated");
        let unused = || {
            Error::Invalid(format!(
                "\"{name}\" has no memory, because no planned order uses it"
            ))
        };
        let base = self.bases[entry.source].ok_or_else(unused)?;
        Ok((Home::Arena, entry.bytes_from(base)))
    }
}

fn elements<'p, T: Element>(name: &str, bytes: &'p [u8]) -> Result<&'p [T]> {
    // Only a bool has bit patterns that are not values.
    let stale = |_| {
        Error::Invalid(format!(
            "\"{name}\" has not been written since its bytes were reused"
        ))
    };
    bytemuck::checked::try_cast_slice(bytes).map_err(stale)
}

/// The tensors that can be read while another is written. See [`TensorPool::split`].
pub struct Rest<'p> {
    locator: Locator<'p>,
    /// The homes before that of the written tensor, and those after it.
    homes: [&'p [Option<Memory<'p>>]; 2],
    /// The bytes of its own home before and after it, each with the byte at which they start.
    around: [(usize, &'p [u8]); 2],
}

impl<'p> Rest<'p> {
    /// What can be read of a home, in the same form.
    fn pieces(&self, home: Home) -> Option<[(usize, &'p [u8]); 2]> {
        let [before, after] = self.homes;
        let memory = match home.number().checked_sub(before.len()) {
            None => &before[home.number()],
            Some(0) => return Some(self.around),
            Some(beyond) => after.get(beyond - 1)?,
        };
        Some([(0, memory.as_ref()?.bytes()); 2])
    }

    /// A tensor's elements, unless they overlap those being written.
    pub fn get<T: Element>(&self, name: &str) -> Result<&'p [T]> {
        let (home, range) = self
            .locator
            .locate::<T>(name, |home| self.pieces(home).is_some())?;
        let bytes = self
            .pieces(home)
            .into_iter()
            .flatten()
            .find_map(|(start, piece)| {
                piece.get(range.start.checked_sub(start)?..range.end - start)
            });
        let overlap = || Error::Invalid(format!("\"{name}\" overlaps the tensor being written"));
        elements(name, bytes.ok_or_else(overlap)?)
    }
}

impl TensorPool<'_> {
    fn locate<T: Element>(&self, name: &str) -> Result<(Home, Range<usize>)> {
        let exists = |home| self.memories.has(home);
        Locator::new(&self.registry, self.plan.as_ref()).locate::<T>(name, exists)
    }

    /// A tensor's elements. Outside the orders at which it is alive, they may be another's.
    pub fn get<T: Element>(&self, name: &str) -> Result<&[T]> {
        let (home, range) = self.locate::<T>(name)?;
        elements(
            name,
            &self.memories.get(home).expect("it was located").bytes()[range],
        )
    }

    /// A tensor's elements, for writing.
    pub fn get_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        Ok(self.split(name)?.0)
    }

    /// One tensor to write, and the others to read meanwhile.
    pub fn split<T: Element>(&mut self, name: &str) -> Result<(&mut [T], Rest<'_>)> {
        let (target, range) = self.locate::<T>(name)?;
        let (earlier, rest) = self.memories.0.split_at_mut(target.number());
        let [Some(memory), later @ ..] = rest else {
            unreachable!("it was located");
        };
        let (before, rest) = memory.bytes_mut(name)?.split_at_mut(range.start);
        let (written, after) = rest.split_at_mut(range.len());
        if T::DTYPE == DType::Bool && self.registry.find(name)?.1.uses.lifespan < Lifespan::Epoch {
            // The last user of these bytes may have left values that are not bools.
            written.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        let locator = Locator::new(&self.registry, self.plan.as_ref());
        let written = Span::writable(written).cast().into_mut_slice();
        Ok((
            written,
            Rest {
                locator,
                homes: [earlier, later],
                around: [(0, before), (range.end, after)],
            },
        ))
    }
}
