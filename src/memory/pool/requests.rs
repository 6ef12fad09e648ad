//! Adding tensors to a pool, and changing them.

use super::lifespan::Uses;
use super::registry::{Entry, Source};
use super::{Home, Lifespan, Spec, TensorPool};
use crate::Result;
use crate::error::ensure;

impl TensorPool<'_> {
    /// Adds a source that is used at `orders`.
    pub fn request(
        &mut self,
        name: &str,
        spec: Spec,
        orders: &[usize],
        lifespan: Lifespan,
    ) -> Result<()> {
        self.registry.check_new(name, &spec)?;
        let uses = Uses::new(orders, lifespan);
        ensure!(
            uses.is_managed() || spec.init.is_none(),
            "\"{name}\" is a placeholder, so it cannot have an initializer"
        );
        self.begin_change(uses.is_managed())?;
        let entry = Entry::new(spec, self.registry.sources.len(), 0);
        self.registry.entries.insert(name.into(), entry);
        let name = name.into();
        self.registry.sources.push(Source {
            name,
            uses,
            views: Vec::new(),
        });
        Ok(())
    }

    /// Adds a source whose memory the caller will lend, by [`fill_placeholder`](Self::fill_placeholder).
    pub fn placeholder(&mut self, name: &str, spec: Spec) -> Result<()> {
        self.request(name, spec, &[], Lifespan::Unmanaged)
    }

    /// Names the elements from `offset` on in `parent`, and extends their source. If `parent` is
    /// itself a view, the new one may reach past its end, but not past the source's.
    pub fn view(
        &mut self,
        name: &str,
        shape: impl AsRef<[usize]>,
        parent: &str,
        offset: usize,
        orders: &[usize],
        lifespan: Lifespan,
    ) -> Result<()> {
        let (outer, _) = self.registry.find(parent)?;
        let view = Entry::new(
            Spec::new(outer.spec.dtype, shape),
            outer.source,
            outer.offset.saturating_add(offset),
        );
        self.registry.check_new(name, &view.spec)?;
        self.registry.check_view(name, &view)?;
        self.extend(parent, orders, lifespan)?;
        self.registry.sources[view.source].views.push(name.into());
        self.registry.entries.insert(name.into(), view);
        Ok(())
    }

    /// Adds orders and a lifespan to a tensor's source. A placeholder stays unmanaged.
    pub fn extend(&mut self, name: &str, orders: &[usize], lifespan: Lifespan) -> Result<()> {
        let (entry, source) = self.registry.find(name)?;
        let (index, more) = (entry.source, Uses::new(orders, lifespan));
        source.check_extension(&more)?;
        self.begin_change(source.uses.is_managed())?;
        self.registry.sources[index].uses.add(more);
        Ok(())
    }

    /// Shares a managed tensor: the first call requests it, and later ones, with an equal `spec`,
    /// extend it.
    pub fn request_or_extend(
        &mut self,
        name: &str,
        spec: Spec,
        orders: &[usize],
        lifespan: Lifespan,
    ) -> Result<()> {
        let found = self.registry.find(name).ok();
        ensure!(
            lifespan != Lifespan::Unmanaged
                && found.is_none_or(|(_, source)| source.uses.is_managed()),
            "\"{name}\" cannot be both a placeholder and shared by request_or_extend"
        );
        let Some((Entry { spec: old, .. }, _)) = found else {
            return self.request(name, spec, orders, lifespan);
        };
        ensure!(
            (old.dtype, &old.shape) == (spec.dtype, &spec.shape),
            "\"{name}\" is {old}, not {spec}"
        );
        ensure!(old.starts_like(&spec), "\"{name}\" has another initializer");
        self.extend(name, orders, lifespan)
    }

    /// Turns a tensor's source into a view at `offset` in the source `parent`, which takes over its
    /// orders, lifespan and views. This is how a concatenation avoids its copies. Parts cannot overlap.
    pub fn reparent(&mut self, name: &str, parent: &str, offset: usize) -> Result<()> {
        let (&Entry { source: from, .. }, old) = self.registry.find(name)?;
        let (&Entry { source: to, .. }, new) = self.registry.find(parent)?;
        ensure!(
            new.name == parent,
            "\"{parent}\" is a view, so it cannot be a parent"
        );
        ensure!(from != to, "\"{name}\" already lies in \"{parent}\"");
        let spec = self.registry.spec_of(old).clone();
        self.registry.spec_of(new).check_type(parent, spec.dtype)?;
        ensure!(
            spec.init.is_none(),
            "\"{}\" would lose its initializer",
            old.name
        );
        self.registry.check_part(&old.name, &spec, parent, offset)?;
        new.check_extension(&old.uses)?;
        self.check_unfilled(from)?;
        self.begin_change(old.uses.is_managed())?;

        let none = Uses::new(&[], Lifespan::Unmanaged);
        let uses = std::mem::replace(&mut self.registry.sources[from].uses, none);
        self.registry.sources[to].uses.add(uses);
        let mut moved = std::mem::take(&mut self.registry.sources[from].views);
        let part = self.registry.sources[from].name.clone();
        self.registry.entry_mut(&part).whole = Some((parent.into(), offset));
        self.registry
            .entry_mut(parent)
            .parts
            .insert(offset, part.clone());
        moved.push(part);
        for name in &moved {
            let entry = self.registry.entry_mut(name);
            (entry.source, entry.offset) = (to, entry.offset + offset);
        }
        self.registry.sources[to].views.append(&mut moved);
        Ok(())
    }

    /// Resizes the first axis of this tensor alone. So grow a source before its views, and shrink it
    /// after them.
    pub fn set_batch_size(&mut self, name: &str, size: usize) -> Result<()> {
        let (entry, source) = self.registry.find(name)?;
        ensure!(!entry.spec.shape.is_empty(), "\"{name}\" has no axis");
        if entry.spec.shape[0] == size {
            return Ok(());
        }
        let mut resized = entry.clone();
        resized.spec.shape[0] = size;
        resized.spec.check(name)?;
        if source.name == name {
            for view in &source.views {
                let Entry { spec, offset, .. } = &self.registry.entries[view];
                spec.check_inside(view, *offset, name, resized.spec.count())?;
            }
        } else {
            self.registry.check_view(name, &resized)?;
        }
        if let Some((whole, offset)) = &entry.whole {
            self.registry
                .check_part(name, &resized.spec, whole, *offset)?;
        }
        if let Some((offset, last)) = entry.parts.last_key_value() {
            let spec = &self.registry.entries[last].spec;
            spec.check_inside(last, *offset, name, resized.spec.count())?;
        }
        self.check_unfilled(entry.source)?;
        self.begin_change(source.uses.is_managed())?;
        self.registry.entries.insert(name.into(), resized);
        Ok(())
    }

    fn check_unfilled(&self, source: usize) -> Result<()> {
        ensure!(
            !self.memories.has(Home::Lent(source)),
            "\"{}\" is filled; clear it first",
            self.registry.sources[source].name
        );
        Ok(())
    }

    /// The last check of a change, and its first effect: the plan does not outlive what it planned.
    fn begin_change(&mut self, is_managed: bool) -> Result<()> {
        if is_managed {
            self.check_released()?;
            self.plan = None;
        }
        Ok(())
    }
}
