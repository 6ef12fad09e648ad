//! Reading and writing a pool's tensors.

use std::ops::Range;

use super::registry::Registry;
use super::{Home, Placement, TensorPool};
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
    /// All memory but the written tensor's, each piece with the byte of its home at which it starts.
    pieces: Vec<(Home, usize, &'p [u8])>,
}

impl<'p> Rest<'p> {
    /// A tensor's elements, unless they overlap those being written.
    pub fn get<T: Element>(&self, name: &str) -> Result<&'p [T]> {
        let pieces = |home| self.pieces.iter().filter(move |piece| piece.0 == home);
        let exists = |home| pieces(home).next().is_some();
        let (home, range) = self.locator.locate::<T>(name, exists)?;
        let bytes = pieces(home).find_map(|&(_, start, piece)| {
            piece.get(range.start.checked_sub(start)?..range.end - start)
        });
        let overlap = || Error::Invalid(format!("\"{name}\" overlaps the tensor being written"));
        elements(name, bytes.ok_or_else(overlap)?)
    }
}

impl TensorPool<'_> {
    fn locate<T: Element>(&self, name: &str) -> Result<(Home, Range<usize>)> {
        let exists = |home| self.memories.contains_key(&home);
        Locator::new(&self.registry, self.plan.as_ref()).locate::<T>(name, exists)
    }

    /// A tensor's elements. Outside the orders at which it is alive, they may be another's.
    pub fn get<T: Element>(&self, name: &str) -> Result<&[T]> {
        let (home, range) = self.locate::<T>(name)?;
        elements(name, &self.memories[&home].bytes()[range])
    }

    /// A tensor's elements, for writing.
    pub fn get_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        Ok(self.split(name)?.0)
    }

    /// One tensor to write, and the others to read meanwhile.
    pub fn split<T: Element>(&mut self, name: &str) -> Result<(&mut [T], Rest<'_>)> {
        let (target, range) = self.locate::<T>(name)?;
        let (mut written, mut pieces) = (&mut [][..], Vec::new());
        for (&home, memory) in &mut self.memories {
            if home != target {
                pieces.push((home, 0, memory.bytes()));
                continue;
            }
            let (before, rest) = memory.bytes_mut(name)?.split_at_mut(range.start);
            let (bytes, after) = rest.split_at_mut(range.len());
            pieces.extend([(home, 0, &*before), (home, range.end, &*after)]);
            written = bytes;
        }
        if T::DTYPE == DType::Bool {
            // The last user of these bytes may have left values that are not bools.
            written.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        let locator = Locator::new(&self.registry, self.plan.as_ref());
        let written = Span::writable(written).cast().into_mut_slice();
        Ok((written, Rest { locator, pieces }))
    }
}
