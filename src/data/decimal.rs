//! Numbers written with a decimal comma, or with marks between their thousands.

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The mark that a file's first cells show, and a note if that could surprise.
    pub fn infer<'a>(
        cells: impl Iterator<Item = &'a str>,
        separator: u8,
    ) -> (Self, Option<String>) {
        let (mut points, mut commas, mut ambiguous) = (0, 0, None);
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            match (Self::Point.split(cell), Self::Comma.split(cell)) {
                (Some(_), None) => points += 1,
                // Four groups with points between them are more often an address than a number.
                (None, Some(_)) if cell.matches('.').count() < 3 => commas += 1,
                (Some(_), Some(_)) => ambiguous = ambiguous.or(Some(cell)),
                _ => {}
            }
        }
        let is_comma = match (points, commas) {
            (0, 0) => separator == b';' && ambiguous.is_some_and(|cell| cell.contains(',')),
            _ if separator == b',' => points == 0,
            _ => commas > points,
        };
        if is_comma {
            return (
                Self::Comma,
                Some("numbers are read with a decimal comma".into()),
            );
        }
        let doubtful = |cell: &&str| points == 0 && (separator == b';' || cell.contains(','));
        let note = ambiguous.filter(doubtful).map(|cell| {
            let plain = cell.replace(',', "");
            format!("numbers are read with a decimal point, so {cell} is {plain}")
        });
        (Self::Point, note)
    }

    /// `cell` as Rust would write it, if it is a number with this mark; otherwise `cell` itself.
    #[inline]
    pub fn plain<'a>(self, cell: &'a str, buffer: &'a mut String) -> &'a str {
        let is_plain = |byte: u8| byte.is_ascii_digit() || (byte == b'.' && self == Self::Point);
        let may_be_number = cell.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+');
        if !may_be_number || cell.bytes().skip(1).all(is_plain) {
            return cell;
        }
        self.rewrite(cell, buffer)
    }

    fn rewrite<'a>(self, cell: &'a str, buffer: &'a mut String) -> &'a str {
        let Some((whole, fraction)) = self.split(cell) else {
            return cell;
        };
        buffer.clear();
        buffer.extend(whole.chars().filter(|&c| !self.groups(c)));
        if let Some(fraction) = fraction {
            buffer.push('.');
            buffer.push_str(fraction);
        }
        buffer
    }

    /// Whether `c` may stand between thousands. A plain space may not: it separates lists of ids.
    fn groups(self, c: char) -> bool {
        let other_mark = if self == Self::Point { ',' } else { '.' };
        c == other_mark || matches!(c, '\u{a0}' | '\u{202f}' | '\'')
    }

    /// The signed whole part and the fraction with its exponent, if `cell` is a number.
    fn split(self, cell: &str) -> Option<(&str, Option<&str>)> {
        let mut parts = cell.splitn(2, if self == Self::Point { '.' } else { ',' });
        let (whole, fraction) = (parts.next()?, parts.next());
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());

        let digits = whole.strip_prefix(['-', '+']).unwrap_or(whole);
        let mut groups = digits.split(|c| self.groups(c));
        let first = groups.next().filter(|first| is_digits(first))?;
        let may_lead = first.len() <= 3 && !first.starts_with('0');
        let whole_fits = groups.all(|group| may_lead && group.len() == 3 && is_digits(group));
        let fraction_fits = fraction.is_none_or(|fraction| match fraction.split_once(['e', 'E']) {
            Some((digits, exponent)) => is_digits(digits) && exponent.parse::<i16>().is_ok(),
            None => is_digits(fraction),
        });
        (whole_fits && fraction_fits).then_some((whole, fraction))
    }
}
