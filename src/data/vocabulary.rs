//! Numbering a category's values, so that spellings of one value share a number.

use string_interner::{DefaultStringInterner, Symbol};

use super::cell::{is_missing, normalize, whole_digits};

/// With more values than this that differ only in case, the case is no slip but part of the value.
const MAX_CASE_SLIPS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Vocabulary {
    pub keys: DefaultStringInterner,
    pub keeps_case: bool,
}

impl Vocabulary {
    /// Numbers distinct `values` in order of first appearance, leaving out the missing ones.
    pub fn fit<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Self {
        let values = values.filter(|value| !is_missing(value));
        let folded = Self::new(values.clone(), false);
        if values.clone().count() - folded.len() <= MAX_CASE_SLIPS {
            return folded;
        }
        let cased = Self::new(values, true);
        if cased.len() - folded.len() > MAX_CASE_SLIPS {
            cased
        } else {
            folded
        }
    }

    /// The same values, numbered in the order of `values`.
    pub fn reordered<'a>(&self, values: impl Iterator<Item = &'a str>) -> Self {
        Self::new(values, self.keeps_case)
    }

    /// Numbers `values` in their order.
    pub fn new<'a>(values: impl Iterator<Item = &'a str>, keeps_case: bool) -> Self {
        let (mut keys, mut buffer) = (DefaultStringInterner::new(), String::new());
        for value in values {
            keys.get_or_intern(key(value, keeps_case, &mut buffer));
        }
        Self { keys, keeps_case }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The number of `value`. `buffer` is scratch space that saves an allocation.
    pub fn find(&self, value: &str, buffer: &mut String) -> Option<u32> {
        let symbol = self.keys.get(key(value, self.keeps_case, buffer))?;
        Some(symbol.to_usize() as u32)
    }
}

fn key<'a>(value: &str, keeps_case: bool, buffer: &'a mut String) -> &'a str {
    normalize(value, keeps_case, buffer);
    whole_digits(buffer).unwrap_or(buffer)
}
