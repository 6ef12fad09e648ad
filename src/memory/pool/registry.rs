//! The pool's names, and the source in which each one lies.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Spec;
use super::lifespan::Uses;
use crate::error::ensure;
use crate::{Error, Result};

/// Every entry lies wholly inside its source, and has its type.
#[derive(Debug, Default)]
pub(super) struct Registry {
    pub entries: BTreeMap<String, Entry>,
    /// One that was re-parented stays here with no orders, so that the others keep their numbers.
    pub sources: Vec<Source>,
}

/// A source, or a view of one.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub spec: Spec,
    pub source: usize,
    /// In elements, from the start of the source.
    pub offset: usize,
    /// The tensors that were re-parented into this one, by their offsets in it. They never overlap.
    pub parts: BTreeMap<usize, String>,
    /// The tensor that this one is such a part of, and its offset there.
    pub whole: Option<(String, usize)>,
}

impl Entry {
    pub fn new(spec: Spec, source: usize, offset: usize) -> Self {
        Self {
            spec,
            source,
            offset,
            parts: BTreeMap::new(),
            whole: None,
        }
    }

    /// Its bytes, given where its source starts.
    pub fn bytes_from(&self, base: usize) -> Range<usize> {
        let start = base + self.offset * self.spec.dtype.size();
        start..start + self.spec.bytes()
    }
}

#[derive(Debug)]
pub(super) struct Source {
    pub name: String,
    pub uses: Uses,
    /// The other entries that lie in it.
    pub views: Vec<String>,
}

impl Source {
    /// A managed tensor can never be handed to the caller.
    pub fn check_extension(&self, more: &Uses) -> Result<()> {
        ensure!(
            more.is_managed() || !self.uses.is_managed(),
            "\"{}\" is managed, so no part of it can be unmanaged",
            self.name
        );
        Ok(())
    }
}

impl Registry {
    pub fn find(&self, name: &str) -> Result<(&Entry, &Source)> {
        let unknown = || Error::Invalid(format!("the pool has no tensor \"{name}\""));
        let entry = self.entries.get(name).ok_or_else(unknown)?;
        Ok((entry, &self.sources[entry.source]))
    }

    pub fn entry_mut(&mut self, name: &str) -> &mut Entry {
        self.entries.get_mut(name).expect("it is listed")
    }

    pub fn spec_of(&self, source: &Source) -> &Spec {
        &self.entries[&source.name].spec
    }

    pub fn check_new(&self, name: &str, spec: &Spec) -> Result<()> {
        ensure!(!name.is_empty(), "a tensor needs a name");
        ensure!(
            !self.entries.contains_key(name),
            "the pool already has a tensor \"{name}\""
        );
        spec.check(name)
    }

    /// Checks that a part of this `spec` can lie at `offset` in `whole`, beside its other parts.
    pub fn check_part(&self, name: &str, spec: &Spec, whole: &str, offset: usize) -> Result<()> {
        let Entry {
            spec: outer, parts, ..
        } = &self.entries[whole];
        spec.check_inside(name, offset, whole, outer.count())?;
        let last_before_end = parts
            .range(..offset + spec.count())
            .rfind(|(_, other)| *other != name);
        if let Some((start, other)) = last_before_end {
            ensure!(
                start + self.entries[other].spec.count() <= offset,
                "\"{name}\" would overlap \"{other}\" in \"{whole}\""
            );
        }
        Ok(())
    }

    pub fn check_view(&self, name: &str, view: &Entry) -> Result<()> {
        let source = &self.sources[view.source];
        view.spec.check_inside(
            name,
            view.offset,
            &source.name,
            self.spec_of(source).count(),
        )
    }
}
