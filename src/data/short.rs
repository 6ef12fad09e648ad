//! A cell of up to eight bytes, held in one word.
//!
//! Most cells of a log are a small integer or a short id. Their lengths are unpredictable, so a
//! loop over their bytes mostly waits on wrong guesses of where it ends. These tests have no loop.
//! They only ever say that a cell needs none of the general rules.

const ONES: u64 = u64::MAX / 0xff;
const TOPS: u64 = ONES << 7;

#[derive(Clone, Copy)]
pub(super) struct Short {
    /// The first byte is the lowest, and zeros follow the last.
    pub word: u64,
    pub length: usize,
}

impl Short {
    /// The first `length` bytes of `text`, if they are ASCII and eight can be read at once.
    #[inline]
    pub fn new(text: &[u8], length: usize) -> Option<Self> {
        let all = u64::from_le_bytes(*text.first_chunk().filter(|_| (1..=8).contains(&length))?);
        let word = all & u64::MAX >> (64 - 8 * length);
        (word & TOPS == 0).then_some(Self { word, length })
    }

    /// Its value, if it is only digits.
    #[inline]
    pub fn integer(self) -> Option<f64> {
        // With the last digit in the top byte, neighbours join into 2, 4 and then 8 digits.
        let digits = (self.word & (ONES * 0xf)) << (64 - 8 * self.length);
        let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        let value = (fours.wrapping_mul(10_000) + (fours >> 32)) as u32;
        (self.between(b'0', b'9') == self.all()).then_some(value.into())
    }

    /// Whether it is surely a value in its normal spelling: small letters and digits that are
    /// neither a word for missing, such as `nan`, nor a number with zeros in front.
    #[inline]
    pub fn is_normal(self) -> bool {
        let (letters, first) = (self.between(b'a', b'z'), self.word as u8);
        let may_be_missing = (first == b'n') & (letters == self.all());
        let is_padded = (first == b'0') & (letters == 0) & (self.length > 1);
        (letters | self.between(b'0', b'9') == self.all()) & !may_be_missing & !is_padded
    }

    /// The top bit of each byte that lies from `low` to `high`.
    #[inline]
    fn between(self, low: u8, high: u8) -> u64 {
        let at_least = |byte: u8| self.word + ONES * u64::from(0x80 - byte);
        at_least(low) & !at_least(high + 1) & TOPS
    }

    #[inline]
    fn all(self) -> u64 {
        TOPS >> (64 - 8 * self.length)
    }
}
