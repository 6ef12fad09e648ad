//! Arrays at a place, and the two copies between places.

use super::Copyable;
use crate::{Error, Pending, Place, Result, Stream, Tensor};

/// Room at one place for one array, dense or sparse. Both ends of a copy are one.
#[derive(Debug)]
pub struct Placed<A> {
    place: Place,
    array: Option<A>,
}

impl<A: Copyable> From<A> for Placed<A> {
    fn from(array: A) -> Self {
        Self {
            place: array.place(),
            array: Some(array),
        }
    }
}

fn empty() -> Error {
    Error::Invalid("nothing has been copied to this place yet".into())
}

impl<A: Copyable> Placed<A> {
    /// Empty room, for a copy to fill.
    pub fn new(place: Place) -> Self {
        Self { place, array: None }
    }

    /// Where the room is.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The array.
    pub fn get(&self) -> Result<&A> {
        self.array.as_ref().ok_or_else(empty)
    }

    /// The array, for writing.
    pub fn get_mut(&mut self) -> Result<&mut A> {
        self.array.as_mut().ok_or_else(empty)
    }

    /// The array, without its room.
    pub fn into_inner(self) -> Result<A> {
        self.array.ok_or_else(empty)
    }
}

/// Gives `target` the shape, type and elements of `source`, and returns when they have arrived.
///
/// The target keeps its place, and its memory too if that is of the right size and not shared.
pub fn copy_sync<A: Copyable>(source: &Placed<A>, target: &mut Placed<A>) -> Result<()> {
    let source = source.get()?;
    let old = target.array.take().map(|old| old.parts()).transpose()?;
    let mut old = old.into_iter().flatten();
    let parts = source.parts()?.into_iter().map(|part| {
        let mut room = Tensor::reusing(old.next(), part.dtype(), part.shape())?;
        part.copy_into(&mut room)?;
        Ok(room)
    });
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    target.array = Some(A::join(source.shape(), &parts)?);
    Ok(())
}

/// Queues the same copy on `stream`, and returns at once. Waiting gives back the source and the target.
pub fn copy_async<A: Copyable>(
    source: Placed<A>,
    mut target: Placed<A>,
    stream: &Stream,
) -> Pending<Result<(Placed<A>, Placed<A>)>> {
    stream.run(move || copy_sync(&source, &mut target).map(|()| (source, target)))
}
