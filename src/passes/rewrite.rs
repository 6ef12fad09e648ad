//! Builds a new graph from an old one, node by node.

use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::Op;
use crate::{Error, Result};

pub(super) struct Rewrite {
    pub new: Ir,
    /// What each old value has become.
    replacements: Vec<Option<Value>>,
}

impl Rewrite {
    pub(super) fn of(old: &Ir) -> Self {
        Self {
            new: old.emptied(),
            replacements: vec![None; old.value_count()],
        }
    }

    pub(super) fn get(&self, old: Value) -> Value {
        self.replacements[old.index()].expect("values are defined before they are used")
    }

    pub(super) fn get_all(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|value| self.get(*value)).collect()
    }

    pub(super) fn replace(&mut self, old: &[Value], new: &[Value]) {
        for (old, new) in old.iter().zip(new) {
            self.replacements[old.index()] = Some(*new);
        }
    }

    /// Adds a node on behalf of `origin`. Its inputs are new values.
    pub(super) fn add(&mut self, origin: &Node, op: Op, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let results = self
            .new
            .push(op, inputs, origin.location)
            .map_err(|mistake| Error::Mistake(mistake.into()))?
            .to_vec();
        self.last().shard = origin.shard;
        Ok(results)
    }

    /// The node that was just added.
    pub(super) fn last(&mut self) -> &mut Node {
        self.new.nodes.last_mut().expect("a node was added")
    }

    /// Adds a node that takes the place of `old`.
    pub(super) fn emit(&mut self, old: &Node, op: Op, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let results = self.add(old, op, inputs)?;
        self.replace(&old.results, &results);
        Ok(results)
    }

    pub(super) fn keep(&mut self, old: &Node) -> Result<Vec<Value>> {
        self.emit(old, old.op.clone(), self.get_all(&old.inputs))
    }

    pub(super) fn finish(self) -> Result<Ir> {
        // Adding a node applies its rule, so only a pass that edits nodes afterwards could fail this.
        if cfg!(debug_assertions) {
            self.new.verify()?;
        }
        Ok(self.new)
    }
}
