//! What one cell gives to its example.

use super::cell::{Meaning, is_missing};
use super::decimal::{Decimal, Style};
use super::encoder::{ColumnEncoder, FIRST_BIN, FIRST_VALUE, MISSING, UNSEEN, Values};
use super::text::TextBuffers;
use super::{Bags, DateOrder, Kind, dates};

/// One column's share of one example. Each id counts from the start of its field.
pub(super) struct Share<'a> {
    pub ids: &'a mut [u32],
    pub keys: &'a mut [i64],
    pub numbers: &'a mut [f32],
    pub bags: Option<&'a mut Bags>,
}

#[derive(Default)]
pub(super) struct Buffers {
    plain: String,
    spelling: String,
    text: TextBuffers,
}

/// What became of one cell. The first two index a column's gaps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Missing,
    Unseen,
    Known,
}

impl ColumnEncoder {
    /// Fills all of `to`, unless the cell cannot be read.
    pub fn encode(
        &self,
        cell: &str,
        style: Style,
        date_order: Option<DateOrder>,
        buffers: &mut Buffers,
        to: Share,
    ) -> Option<Outcome> {
        if let Some((weights, bags)) = self.text.as_ref().zip(to.bags) {
            let is_known = weights.encode(cell, &mut buffers.text, bags);
            return Some(Outcome::of(cell, is_known));
        }

        let written = cell;
        let cell = match self.kind {
            Kind::Date => cell,
            // A name never depends on the rows around it.
            Kind::Category => {
                self.decimal
                    .unwrap_or(Decimal::Point)
                    .plain(cell, false, &mut buffers.plain)
            }
            _ => style
                .mark(cell)?
                .plain(cell, style.has_spaces, &mut buffers.plain),
        };
        let mut outcome = Outcome::Known;
        if let Some(bins) = &self.bins {
            let mut parts = [MISSING; 3];
            let number = match self.kind {
                Kind::Date if is_missing(cell) => None,
                Kind::Date => {
                    let time = dates::read(cell, date_order.or(self.date_order))?;
                    parts = dates::parts(time).map(|part| FIRST_BIN + part);
                    Some(dates::seconds(time))
                }
                _ => Some(Meaning::of(cell))
                    .filter(|&m| m != Meaning::Other)?
                    .number(),
            };
            let encoded = number.and_then(|number| bins.encode(number));
            to.ids[0] = encoded.map_or(MISSING, |(bin, _)| FIRST_BIN + bin);
            to.numbers.copy_from_slice(&encoded.unwrap_or_default().1);
            if self.kind == Kind::Date {
                to.ids[1..].copy_from_slice(&parts);
            }
            outcome = encoded.map_or(Outcome::Missing, |_| Outcome::Known);
        }
        match &self.values {
            Some(Values::Listed(vocabulary)) => {
                let mut found = vocabulary.find(cell, &mut buffers.spelling);
                if found.is_none()
                    && self.kind == Kind::Category
                    && written.contains(['.', ',', ' '])
                {
                    // A number that names a category may be written another way than in training.
                    found = [Decimal::Point, Decimal::Comma].iter().find_map(|mark| {
                        vocabulary.find(
                            mark.plain(written, true, &mut buffers.plain),
                            &mut buffers.spelling,
                        )
                    });
                }
                outcome = Outcome::of(written, found.is_some());
                let otherwise = if outcome == Outcome::Missing {
                    MISSING
                } else {
                    UNSEEN
                };
                to.ids[to.ids.len() - 1] = found.map_or(otherwise, |index| FIRST_VALUE + index);
            }
            Some(Values::Keyed(keying)) => {
                let is_missing = is_missing(cell);
                to.keys[0] = keying.key(if is_missing { "" } else { cell }, &mut buffers.spelling);
                outcome = if is_missing {
                    Outcome::Missing
                } else {
                    outcome
                };
            }
            None => {}
        }
        Some(outcome)
    }
}

impl Outcome {
    fn of(cell: &str, is_known: bool) -> Self {
        match is_known {
            true => Self::Known,
            false if is_missing(cell) => Self::Missing,
            false => Self::Unseen,
        }
    }
}
