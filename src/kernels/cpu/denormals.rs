//! Makes denormal numbers count as zero. Optimizer state decays into them, and they are slow.
#![allow(unsafe_code)]

/// While it lives, this thread flushes denormals. Dropping it restores the earlier setting.
pub(crate) struct FlushDenormals(Control);

impl FlushDenormals {
    pub(crate) fn new() -> Self {
        let earlier = read();
        write(earlier | FLUSH);
        Self(earlier)
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        write(self.0);
    }
}

use register::{Control, FLUSH, read, write};

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod register {
    use std::arch::asm;

    pub(super) type Control = u32;
    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    pub(super) const FLUSH: Control = 1 << 15 | 1 << 6;

    pub(super) fn read() -> Control {
        let mut control = 0;
        // SAFETY: stores four bytes in `control`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut control, options(nostack)) };
        control
    }

    pub(super) fn write(control: Control) {
        // SAFETY: differs from what `read` gave only in the flush bits, which cannot cause a trap.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const control, options(nostack)) };
    }
}

#[cfg(all(target_arch = "aarch64", not(miri)))]
mod register {
    use std::arch::asm;

    pub(super) type Control = u64;
    /// FPCR's flush-to-zero bit.
    pub(super) const FLUSH: Control = 1 << 24;

    pub(super) fn read() -> Control {
        let control;
        // SAFETY: reads a register that user code may read.
        unsafe { asm!("mrs {}, fpcr", out(reg) control, options(nostack)) };
        control
    }

    pub(super) fn write(control: Control) {
        // SAFETY: differs from what `read` gave only in the flush bit, which cannot cause a trap.
        unsafe { asm!("msr fpcr, {}", in(reg) control, options(nostack)) };
    }
}

#[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod register {
    pub(super) type Control = u8;
    pub(super) const FLUSH: Control = 0;

    pub(super) fn read() -> Control {
        0
    }

    pub(super) fn write(_: Control) {}
}
