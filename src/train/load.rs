//! Overwrites weights. Everything is checked before anything changes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::store::{Store, index_in, map_elements, scale_in, write};
use crate::error::ensure;
use crate::formats::ArchiveReader;
use crate::graph::op::Role;
use crate::{DType, Error, Result, Tensor};

/// Named tensors, in memory or in a file.
pub(super) trait Tensors {
    fn describe(&self, name: &str) -> Option<(DType, &[usize])>;
    /// A tensor that it has, or only these rows of it.
    fn read(&mut self, name: &str, rows: Option<Range<usize>>) -> Result<Tensor>;
}

impl Tensors for &BTreeMap<String, Tensor> {
    fn describe(&self, name: &str) -> Option<(DType, &[usize])> {
        self.get(name)
            .map(|tensor| (tensor.dtype(), tensor.shape()))
    }

    fn read(&mut self, name: &str, rows: Option<Range<usize>>) -> Result<Tensor> {
        rows.map_or(Ok(self[name].clone()), |rows| self[name].slice(0, rows))
    }
}

impl Tensors for ArchiveReader {
    fn describe(&self, name: &str) -> Option<(DType, &[usize])> {
        self.contents
            .get(name)
            .map(|(dtype, shape, _)| (*dtype, &shape[..]))
    }

    fn read(&mut self, name: &str, rows: Option<Range<usize>>) -> Result<Tensor> {
        ArchiveReader::read(self, name, rows)
    }
}

fn describe<'a>(source: &'a dyn Tensors, name: &str) -> Result<(DType, &'a [usize])> {
    source
        .describe(name)
        .ok_or_else(|| Error::Invalid(format!("the file has no tensor \"{name}\"")))
}

impl Store {
    /// `names` are sorted, so a table comes before its scale and its state.
    pub(super) fn load(&mut self, names: &[String], source: &mut dyn Tensors) -> Result<()> {
        // The new keys, by the block of their index.
        let (mut keys, mut plain) = (BTreeMap::new(), Vec::new());
        for name in names {
            match self.placement(name)? {
                index if index.role == Role::Keys => {
                    _ = keys.insert(index.block, self.read_keys(name, names, source)?)
                }
                _ => plain.push(name),
            }
        }
        for name in &plain {
            let placement = self.placement(name)?;
            let new_keys = placement.keys.and_then(|block| keys.get(&block));
            let rows = new_keys.map(Tensor::count).or(self.used_rows(placement));
            let shape = rows.map_or(placement.whole_shape.clone(), |rows| {
                placement.rows(0..rows).whole_shape
            });
            let (wanted, (given, given_shape)) = (placement.dtype, describe(source, name)?);
            ensure!(
                shape == given_shape
                    && (wanted == given || (wanted.is_float() && given.is_float())),
                "\"{name}\" is {wanted}{shape:?}, but was given {given}{given_shape:?}"
            );
        }

        self.damaged = true;
        for (block, keys) in keys {
            self.replace_keys(block, keys.as_slice()?);
        }
        plain
            .into_iter()
            .try_for_each(|name| self.overwrite(name, source))?;
        self.damaged = false;
        Ok(())
    }

    fn read_keys(&self, name: &str, names: &[String], source: &mut dyn Tensors) -> Result<Tensor> {
        let table = self
            .placement(name)?
            .of
            .as_ref()
            .expect("keys serve a table");
        ensure!(
            names.contains(table),
            "\"{name}\" can only be loaded together with \"{table}\""
        );
        let (capacity, (dtype, shape)) = (
            self.placement(table)?.whole_shape[0],
            describe(source, name)?,
        );
        ensure!(
            dtype == DType::I64 && matches!(shape, [count] if *count <= capacity),
            "\"{name}\" is a list of at most {capacity} i64 keys, but was given {dtype}{shape:?}"
        );
        let keys = source.read(name, None)?.contiguous()?;
        let mut sorted = keys.to_vec::<i64>()?;
        sorted.sort_unstable();
        ensure!(
            sorted.is_sorted_by(|a, b| a < b),
            "\"{name}\" lists a key twice"
        );
        Ok(keys)
    }

    /// The old keys' rows and optimizer state are cleared, since their slots go to other keys.
    fn replace_keys(&mut self, block: usize, keys: &[i64]) {
        let used = index_in(&mut self.blocks[block]).used();
        for placement in self.map.placements.values() {
            if placement.keys == Some(block) && placement.role != Role::Keys {
                map_elements(
                    &mut self.blocks,
                    placement,
                    0..placement.rows(0..used).count(),
                    |_| placement.initial,
                );
            }
        }
        let index = index_in(&mut self.blocks[block]);
        index.truncate(0);
        index.insert_all(keys);
        index.keep_taken();
    }

    /// In pieces, so that loading from a file needs no second copy of a table.
    fn overwrite(&mut self, name: &str, source: &mut dyn Tensors) -> Result<()> {
        const PIECE: usize = 1 << 18;
        let placement = &self.map.placements[name];
        if let Some(block) = placement.scale {
            *scale_in(&mut self.blocks[block]) = 1.0;
        }
        let Some(&rows) = describe(source, name)?.1.first() else {
            return write(&mut self.blocks, placement, 0, &source.read(name, None)?);
        };
        let per_piece = PIECE.checked_div(placement.width()).unwrap_or(rows).max(1);
        (0..rows).step_by(per_piece).try_for_each(|first| {
            write(
                &mut self.blocks,
                placement,
                first,
                &source.read(name, Some(first..rows.min(first + per_piece)))?,
            )
        })
    }
}
