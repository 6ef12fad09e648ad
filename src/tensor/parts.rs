//! An array of any layout, as the dense tensors that a copy moves.

use crate::Array;

/// An array that [`copy_sync`](crate::copy_sync) and [`copy_async`](crate::copy_async) can carry.
pub trait Copyable: Array + Send + 'static {}

impl<A: Array + Send + 'static> Copyable for A {}
