//! A model's weights, shared between threads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, LockResult, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::entry::Reading;
use super::store::Store;
use crate::compile::WeightMap;
use crate::device::Pages;
use crate::formats::{Archive, ArchiveReader, Stored};
use crate::graph::op::Role;
use crate::{Error, Graph, Place, Result, Settings, Tensor};

/// The parameters and state of a graph. Clones share them.
///
/// A training step holds them alone, so a reader on another thread sees whole steps.
#[derive(Clone)]
pub struct Weights(Arc<RwLock<Store>>);

fn whole<G: Deref<Target = Store>>(locked: LockResult<G>) -> Result<G> {
    locked
        .ok()
        .filter(|store| !store.damaged)
        .ok_or(Error::Poisoned)
}

impl Weights {
    /// The first values of the graph's weights.
    pub fn new(graph: &Graph, seed: u64) -> Result<Self> {
        let mut store = Self::zeroed(graph)?;
        store.initialize(&graph.ir(), seed, Settings::default().threads)?;
        Ok(Self::holding(store))
    }

    /// The graph's weights, from a file that is read in pieces.
    pub fn from_file(graph: &Graph, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_reader(graph, &mut ArchiveReader::open(path)?).map_err(Error::in_file(path))
    }

    pub(crate) fn from_reader(graph: &Graph, file: &mut ArchiveReader) -> Result<Self> {
        let mut store = Self::zeroed(graph)?;
        store.load(&store.names(Role::is_visible), file)?;
        Ok(Self::holding(store))
    }

    /// The same, from tensors in memory.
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
        Store::zeroed(WeightMap::new(&graph.ir(), &[], None, Default::default()))
    }

    pub(super) fn read(&self) -> Result<RwLockReadGuard<'_, Store>> {
        self.read_at(Place::Cpu)
    }

    pub(super) fn write(&self) -> Result<RwLockWriteGuard<'_, Store>> {
        self.write_at(Place::Cpu)
    }

    /// The store, for all but its blocks, which may be out of date.
    pub(super) fn describe(&self) -> Result<RwLockReadGuard<'_, Store>> {
        whole(self.0.read())
    }

    /// The store, with its blocks up to date at `place`.
    pub(super) fn read_at(&self, place: Place) -> Result<RwLockReadGuard<'_, Store>> {
        if let Some(store) = Some(self.describe()?).filter(|store| store.is_at(place)) {
            return Ok(store);
        }
        let mut store = whole(self.0.write())?;
        store.bring_to(place)?;
        Ok(RwLockWriteGuard::downgrade(store))
    }

    pub(super) fn write_at(&self, place: Place) -> Result<RwLockWriteGuard<'_, Store>> {
        let mut store = whole(self.0.write())?;
        store.move_to(place)?;
        Ok(store)
    }

    /// As [`Store::free_pages`]. Weights that are on a GPU have none.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    pub(crate) fn free_pages(&self, count: usize) -> Vec<Pages> {
        let store = self.describe().ok().filter(|store| store.is_at(Place::Cpu));
        store
            .map(|store| store.free_pages(count))
            .unwrap_or_default()
    }

    /// The names of the parameters and state, sorted.
    pub fn names(&self) -> Vec<String> {
        let store = self
            .0
            .read()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        store.names(Role::is_visible)
    }

    /// A copy of one weight. Of a keyed table, it has the rows in use.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.read()?.entry(name, Reading::Settled)?.to_tensor()
    }

    /// The shape that [`Weights::get`] would give, without the copy.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        Ok(self.read()?.entry(name, Reading::Settled)?.shape().to_vec())
    }

    pub(crate) fn has_ranks(&self) -> Result<bool> {
        Ok(self.read()?.map.ranks.is_some())
    }

    /// A copy of some rows of a weight that no other rank has a part of.
    pub(crate) fn rows(&self, name: &str, rows: std::ops::Range<usize>) -> Result<Tensor> {
        self.read()?
            .entry(name, Reading::Settled)?
            .rows(rows)
            .to_tensor()
    }

    /// Overwrites one weight. Floats of another width are cast.
    pub fn set(&self, name: &str, value: &Tensor) -> Result<()> {
        self.write()?.load(
            &[name.into()],
            &mut &BTreeMap::from([(name.into(), value.clone())]),
        )
    }

    /// Overwrites every parameter and state with the tensor of its name. On an error none changes.
    pub fn load(&self, archive: &Archive) -> Result<()> {
        let names = self.names();
        self.write()?.load(&names, &mut &archive.tensors)
    }

    /// The same from a file, which is read in pieces. Returns its metadata and its other tensors.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Archive> {
        self.together(|| {
            let (names, mut file) = (self.names(), ArchiveReader::open(path.as_ref())?);
            self.load_from(&mut file, &names)
                .map_err(Error::in_file(path.as_ref()))
        })
    }

    /// Fails on all ranks if `call` does on any, as when one cannot read a file.
    pub(super) fn together<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let ranks = self.describe()?.map.ranks.clone();
        crate::device::together(ranks.as_ref(), call)
    }

    pub(crate) fn load_from(&self, file: &mut ArchiveReader, names: &[String]) -> Result<Archive> {
        let own = BTreeSet::from_iter(names.iter().map(String::as_str));
        let rest = file.read_all(|name| !own.contains(name))?;
        self.write()?.load(names, file)?;
        Ok(rest)
    }

    /// Writes the parameters and state as a safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, &Archive::default())
    }

    /// The same, with metadata and further tensors.
    pub fn save_with(&self, path: impl AsRef<Path>, extra: &Archive) -> Result<()> {
        let names = self.names();
        self.read()?
            .save(path.as_ref(), &names, Reading::Settled, extra)
    }
}
