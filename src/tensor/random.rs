//! Random numbers with no state: each is a hash of its key and its index, so neither the order of
//! the draws nor the thread that makes them can matter.

/// Names one endless sequence of draws.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draws(u64);

/// SplitMix64's increment and finalizer (Steele, Lea and Flood, 2014).
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
pub(crate) fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl Draws {
    pub(crate) fn new(seed: u64) -> Self {
        Self(mix(seed))
    }

    /// An unrelated sequence for each `key`.
    #[inline(always)]
    pub(crate) fn keyed(self, key: u64) -> Self {
        Self(mix(self.bits(key) ^ INCREMENT))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        name.bytes().map(u64::from).fold(self, Self::keyed)
    }

    #[inline(always)]
    pub(crate) fn bits(self, index: u64) -> u64 {
        mix(self.0.wrapping_add(index.wrapping_mul(INCREMENT)))
    }

    /// In `[0, 1)`, with 24 bits, so that `f32` and `f64` models draw the same numbers.
    #[inline(always)]
    pub(crate) fn uniform(self, index: u64) -> f32 {
        unit(self.bits(index) >> 40)
    }

    /// Two independent standard normal draws, by the Box-Muller transform.
    #[inline]
    pub(crate) fn normal_pair(self, index: u64) -> [f32; 2] {
        let bits = self.bits(index);
        let radius = (-2.0 * libm::logf(1.0 - unit(bits >> 40))).sqrt();
        let (sine, cosine) = libm::sincosf(std::f32::consts::TAU * unit(bits & 0xff_ffff));
        [radius * cosine, radius * sine]
    }
}

#[inline(always)]
fn unit(bits: u64) -> f32 {
    bits as i32 as f32 / (1 << 24) as f32
}
