//! Limits on work, counted so that a plan never depends on the clock.

/// Looking at this many sections or blocks takes about as long as the rest of a node.
pub(super) const LOOKS_PER_NODE: usize = 256;

/// Why a method found no plan.
#[derive(Debug)]
pub(super) enum Failure {
    Impossible,
    GaveUp,
}

/// The work that may still be done.
pub(super) struct Budget {
    looks: usize,
}

impl Budget {
    pub fn of(nodes: usize) -> Self {
        let looks = nodes.saturating_mul(LOOKS_PER_NODE);
        Self { looks }
    }

    /// Lets `work` spend up to one part in `share`.
    pub fn lend<T>(&mut self, share: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let lent = self.looks / share;
        let mut loan = Self { looks: lent };
        let result = work(&mut loan);
        self.looks -= lent - loan.looks;
        result
    }

    pub fn covers(&self, looks: usize) -> bool {
        looks <= self.looks
    }

    pub fn spend(&mut self, looks: usize) -> Result<(), Failure> {
        self.looks = self.looks.checked_sub(looks).ok_or(Failure::GaveUp)?;
        Ok(())
    }
}
