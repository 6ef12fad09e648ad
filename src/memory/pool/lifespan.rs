//! How long a tensor must keep its value.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

/// An order that keeps a tensor alive past all others, as gradient clipping needs.
pub const AFTER_ALL: usize = usize::MAX;

/// How long a tensor must keep its value. Up to `Iteration`, its orders alone decide when that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifespan {
    /// The caller provides its memory. The pool never allocates it, and nothing extends this.
    Unmanaged,
    /// Within the forward pass.
    Forward,
    /// Within the backward pass.
    Backward,
    /// Across both passes.
    Iteration,
    /// From step to step, so at every order.
    Epoch,
    /// As long as the model, so at every order.
    Max,
}

/// When a source is used, directly or through its views.
#[derive(Clone, Debug)]
pub(super) struct Uses {
    pub orders: BTreeSet<usize>,
    pub lifespan: Lifespan,
}

impl Uses {
    pub fn new(orders: &[usize], lifespan: Lifespan) -> Self {
        let orders = orders.iter().copied().collect();
        Self { orders, lifespan }
    }

    pub fn is_managed(&self) -> bool {
        self.lifespan != Lifespan::Unmanaged
    }

    pub fn add(&mut self, more: Self) {
        use Lifespan::{Backward, Forward, Iteration, Unmanaged};
        self.orders.extend(more.orders);
        self.lifespan = match (self.lifespan, more.lifespan) {
            (Unmanaged, _) => Unmanaged,
            (Forward, Backward) | (Backward, Forward) => Iteration,
            (old, new) => old.max(new),
        };
    }

    /// The orders at which it needs bytes, if it does when only `window` runs.
    pub fn alive(&self, window: &RangeInclusive<usize>) -> Option<Range<usize>> {
        if !self.is_managed() || self.orders.is_empty() {
            return None;
        }
        if self.lifespan >= Lifespan::Epoch {
            return Some(0..usize::MAX);
        }
        let mut inside = self.orders.range(window.clone());
        let first = inside.next()?;
        let last = self.orders.get(&AFTER_ALL).or(inside.next_back());
        // A half-open range cannot hold the largest order, which therefore joins the one before.
        let [first, last] = [first, last.unwrap_or(first)].map(|&order| order.min(AFTER_ALL - 1));
        Some(first..last + 1)
    }
}
