//! The label and the encoder as a model file holds them.
//!
//! This is a released format. Its names and types stay as they are, whatever becomes of the
//! structures in memory.

use serde::{Deserialize, Serialize};
use serde_json::json;
use string_interner::DefaultStringInterner;

use super::bins::Bins;
use super::encoder::{ColumnEncoder, Values};
use super::text::TextWeights;
use super::vocabulary::{Keying, Vocabulary};
use super::{DateOrder, Decimal, Encoder, Kind, Target, Task};
use crate::formats::Archive;
use crate::{Element, Result, Tensor};

#[derive(Serialize, Deserialize)]
struct StoredLabel {
    name: String,
    task: Task,
    classes: Vec<String>,
    keeps_case: bool,
    weight: Option<String>,
    decimal: Option<Decimal>,
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    name: String,
    kind: Kind,
    keeps_case: bool,
    is_keyed: bool,
    date_order: Option<DateOrder>,
    decimal: Option<Decimal>,
}

impl Target {
    /// Adds the label to `archive`.
    pub fn store(&self, archive: &mut Archive) {
        archive.metadata["label"] = json!(StoredLabel {
            name: self.name.clone(),
            task: self.task,
            classes: self.classes.clone(),
            keeps_case: self.vocabulary.keeps_case,
            weight: self.weight.clone(),
            decimal: self.decimal,
        });
    }

    /// The label that `archive` holds, if it is whole.
    pub fn restore(archive: &Archive) -> Option<Self> {
        let stored = StoredLabel::deserialize(&archive.metadata["label"]).ok()?;
        let count_fits = match stored.task {
            Task::Binary => stored.classes.len() == 2,
            Task::Multiclass => stored.classes.len() >= 2,
            Task::Regression => stored.classes.is_empty(),
        };
        let classes = stored.classes.iter().map(String::as_str);
        count_fits.then_some(Self {
            vocabulary: Vocabulary::new(classes, stored.keeps_case),
            name: stored.name,
            task: stored.task,
            classes: stored.classes,
            weight: stored.weight,
            decimal: stored.decimal,
        })
    }
}

impl Encoder {
    /// Adds the encoder to `archive`.
    pub fn store(&self, archive: &mut Archive) -> Result<()> {
        let columns = self.columns.iter().enumerate();
        let stored = columns.map(|(index, column)| Slot(index).store(column, archive));
        archive.metadata["columns"] = json!(stored.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// The encoder that `archive` holds, if it is whole.
    pub fn restore(archive: &Archive) -> Option<Self> {
        let stored = Vec::<StoredColumn>::deserialize(&archive.metadata["columns"]).ok()?;
        let columns = stored.into_iter().enumerate();
        let restored = columns.map(|(index, column)| Slot(index).restore(column, archive));
        Self::new(restored.collect::<Option<_>>()?).ok()
    }
}

/// A column's position, which names its tensors.
struct Slot(usize);

impl Slot {
    fn store(&self, column: &ColumnEncoder, archive: &mut Archive) -> Result<StoredColumn> {
        if let Some(bins) = &column.bins {
            self.put(archive, "edges", bins.bins.iter().map(|bin| bin.0))?;
            self.put(archive, "ranks", bins.bins.iter().map(|bin| bin.1))?;
            self.put(archive, "moments", [bins.mean, bins.deviation])?;
        }
        if let Some(Values::Listed(vocabulary)) = &column.values {
            let keys = || vocabulary.keys.iter().map(|(_, key)| key);
            self.put(archive, "keys", keys().flat_map(str::bytes))?;
            self.put(archive, "key_lengths", keys().map(|key| key.len() as i32))?;
        }
        if let Some(TextWeights { seen, .. }) = &column.text {
            self.put(archive, "buckets", seen.iter().map(|seen| seen.0 as i32))?;
            self.put(archive, "idf", seen.iter().map(|seen| seen.1))?;
        }
        Ok(StoredColumn {
            name: column.name.clone(),
            kind: column.kind,
            keeps_case: column.values.as_ref().is_some_and(|values| match values {
                Values::Listed(vocabulary) => vocabulary.keeps_case,
                Values::Keyed(keying) => keying.keeps_case,
            }),
            is_keyed: column.is_keyed(),
            date_order: column.date_order,
            decimal: column.decimal,
        })
    }

    fn restore(&self, stored: StoredColumn, archive: &Archive) -> Option<ColumnEncoder> {
        let mut column = ColumnEncoder {
            name: stored.name,
            kind: stored.kind,
            bins: None,
            date_order: stored.date_order,
            decimal: stored.decimal,
            values: None,
            text: None,
        };
        if stored.kind.has_bins() {
            let [mean, deviation] = self.get(archive, "moments")?.try_into().ok()?;
            let bins = self.pairs(archive, "edges", "ranks")?.collect();
            column.bins = Some(Bins::new(bins, mean, deviation));
        }
        let keeps_case = stored.keeps_case;
        if stored.kind.has_values() && stored.is_keyed {
            column.values = Some(Values::Keyed(Keying::new(&column.name, keeps_case)));
        } else if stored.kind.has_values() {
            let mut rest = str::from_utf8(self.get(archive, "keys")?).ok()?;
            let mut keys = DefaultStringInterner::new();
            for &length in self.get::<i32>(archive, "key_lengths")? {
                let (key, after) = rest.split_at_checked(length.try_into().ok()?)?;
                keys.get_or_intern(key);
                rest = after;
            }
            column.values = Some(Values::Listed(Vocabulary { keys, keeps_case }));
        }
        if stored.kind.has_bags() {
            let seen = self.pairs::<i32, f32>(archive, "buckets", "idf")?;
            let seen = seen.map(|(bucket, idf)| (bucket as u32, idf));
            column.text = Some(TextWeights::new(stored.kind, seen.collect()));
        }
        Some(column)
    }

    fn name(&self, part: &str) -> String {
        format!("columns.{}.{part}", self.0)
    }

    fn put<T: Element>(
        &self,
        archive: &mut Archive,
        part: &str,
        values: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        let values: Vec<T> = values.into_iter().collect();
        let tensor = Tensor::new([values.len()], &values)?;
        archive.tensors.insert(self.name(part), tensor);
        Ok(())
    }

    fn get<'a, T: Element>(&self, archive: &'a Archive, part: &str) -> Option<&'a [T]> {
        archive.tensors.get(&self.name(part))?.as_slice().ok()
    }

    fn pairs<A: Element, B: Element>(
        &self,
        archive: &Archive,
        first: &str,
        second: &str,
    ) -> Option<impl Iterator<Item = (A, B)>> {
        let (a, b) = (self.get(archive, first)?, self.get(archive, second)?);
        (a.len() == b.len()).then(|| a.iter().copied().zip(b.iter().copied()))
    }
}
