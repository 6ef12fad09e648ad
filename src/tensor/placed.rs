//! Arrays at a place, and the two copies between places.

use super::Copyable;
use crate::{Pending, Place, Result, Stream};

/// Room at one place for one array.
pub struct Placed<A>(std::marker::PhantomData<A>);

impl<A: Copyable> From<A> for Placed<A> {
    fn from(_array: A) -> Self {
        todo!()
    }
}

impl<A: Copyable> Placed<A> {
    /// Empty room.
    pub fn new(_place: Place) -> Self {
        todo!()
    }

    /// Where the room is.
    pub fn place(&self) -> Place {
        todo!()
    }

    /// The array.
    pub fn get(&self) -> Result<&A> {
        todo!()
    }

    /// The array, without its room.
    pub fn into_inner(self) -> Result<A> {
        todo!()
    }
}

/// Copies, and returns when the data has arrived.
pub fn copy_sync<A: Copyable>(_source: &Placed<A>, _target: &mut Placed<A>) -> Result<()> {
    todo!()
}

/// Queues a copy on `stream`.
pub fn copy_async<A: Copyable>(
    _source: Placed<A>,
    _target: Placed<A>,
    _stream: &Stream,
) -> Pending<Result<(Placed<A>, Placed<A>)>> {
    todo!()
}
