//! What goes to a GPU before each step, and comes back after it.

use bytemuck::{Pod, Zeroable};

use crate::kernels::StepInputs;

/// A fault names its launch in 16 bits, and all ones is no fault.
pub(crate) const MOST_LAUNCHES: usize = 0xffff;

/// Mirrors `Step` in `step.cuh`. Each symbol's size follows it, as a `u64`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    fault: [[u64; 4]; 3],
    seed: u64,
    step: u64,
    part: u64,
    rate_factor: f64,
    batch_weight: f64,
}

impl Header {
    pub(crate) fn new(inputs: StepInputs) -> Self {
        Self {
            fault: [[u64::MAX; 4]; 3],
            seed: inputs.seed,
            step: inputs.step,
            part: inputs.part as u64,
            rate_factor: inputs.rate_factor,
            batch_weight: inputs.batch_weight,
        }
    }

    /// The first launch that refused, and the details that it gave.
    pub(crate) fn fault(&self) -> Option<(usize, [i64; 3])> {
        let launch = (self.fault[0][0] >> 48) as usize;
        let join = |words: [u64; 4]| {
            words
                .iter()
                .rfold(0, |high, word| high << 16 | (word & 0xffff)) as i64
        };
        (launch < MOST_LAUNCHES).then(|| (launch, self.fault.map(join)))
    }
}
