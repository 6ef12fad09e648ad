//! A model's weights, shared between threads.

use std::path::Path;
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::store::Store;
use crate::compile::WeightMap;
use crate::error::ensure;
use crate::formats::{Archive, Stored, write_archive};
use crate::{Error, Graph, Result, Settings, Tensor};

/// The parameters and state of a graph. Clones share them.
///
/// A training step holds them alone, so a reader on another thread sees whole steps.
#[derive(Clone)]
pub struct Weights(Arc<RwLock<Store>>);

impl Weights {
    /// The first values of the graph's weights.
    pub fn new(graph: &Graph, seed: u64) -> Result<Self> {
        let mut store = Self::zeroed(graph)?;
        store.initialize(&graph.ir(), seed, Settings::default().threads);
        Ok(Self::holding(store))
    }

    /// The graph's weights, with values from a file.
    pub fn from_archive(graph: &Graph, archive: &Archive) -> Result<Self> {
        let weights = Self::holding(Self::zeroed(graph)?);
        weights.load(archive)?;
        Ok(weights)
    }

    pub(super) fn holding(store: Store) -> Self {
        Self(Arc::new(RwLock::new(store)))
    }

    fn zeroed(graph: &Graph) -> Result<Store> {
        graph.verify()?;
        Store::zeroed(WeightMap::new(&graph.ir(), &[]))
    }

    pub(super) fn read(&self) -> Result<RwLockReadGuard<'_, Store>> {
        self.0
            .read()
            .ok()
            .filter(|store| !store.damaged)
            .ok_or(Error::Poisoned)
    }

    pub(super) fn write(&self) -> Result<RwLockWriteGuard<'_, Store>> {
        self.0
            .write()
            .ok()
            .filter(|store| !store.damaged)
            .ok_or(Error::Poisoned)
    }

    /// The names of the parameters and state, sorted.
    pub fn names(&self) -> Vec<String> {
        let store = self
            .0
            .read()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        store.visible().map(|(name, _)| name.into()).collect()
    }

    /// A copy of one weight.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.read()?.entry(name)?.to_tensor()
    }

    /// Overwrites one weight. Floats of another width are cast.
    pub fn set(&self, name: &str, value: &Tensor) -> Result<()> {
        self.set_all(&[(name, value)])
    }

    /// Overwrites every parameter and state with the tensor of its name. On an error none changes.
    pub fn load(&self, archive: &Archive) -> Result<()> {
        let names = self.names();
        let values = names.iter().map(|name| match archive.tensors.get(name) {
            Some(tensor) => Ok((name.as_str(), tensor)),
            None => Err(Error::Invalid(format!("the file has no tensor \"{name}\""))),
        });
        self.set_all(&values.collect::<Result<Vec<_>>>()?)
    }

    fn set_all(&self, values: &[(&str, &Tensor)]) -> Result<()> {
        let mut store = self.write()?;
        for (name, value) in values {
            let entry = store.entry(name)?;
            let (wanted, given) = (entry.dtype(), value.dtype());
            ensure!(
                entry.shape() == value.shape()
                    && (wanted == given || (wanted.is_float() && given.is_float())),
                "\"{name}\" is {wanted}{:?}, but was given {given}{:?}",
                entry.shape(),
                value.shape()
            );
        }
        values
            .iter()
            .for_each(|(name, value)| store.write(name, value));
        Ok(())
    }

    /// Writes the parameters and state as a safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, &Archive::default())
    }

    /// The same, with metadata and further tensors.
    pub fn save_with(&self, path: impl AsRef<Path>, extra: &Archive) -> Result<()> {
        let store = self.read()?;
        let entries: Vec<_> = store.visible().collect();
        let tensors = entries
            .iter()
            .map(|(name, entry)| (*name, entry as &dyn Stored));
        write_archive(path.as_ref(), extra, tensors.collect())
    }
}
