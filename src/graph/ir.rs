//! The graph as data: nodes in an order in which every value is defined before it is used.

use std::panic::Location;

use super::Dim;
use super::op::{Op, Source, Weight};
use crate::{DType, Layout, Mistake};

/// What is known of a value before it is computed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// The type of the elements.
    pub dtype: DType,
    /// The size of each axis.
    pub shape: Vec<Dim>,
    /// How the elements are stored.
    pub layout: Layout,
}

impl Type {
    /// A dense value's type.
    pub fn dense(dtype: DType, shape: impl super::IntoShape) -> Self {
        Self {
            dtype,
            shape: shape.into_shape(),
            layout: Layout::Dense,
        }
    }

    pub(crate) fn count(&self) -> Dim {
        Dim::product(&self.shape)
    }
}

/// One result of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub op: Op,
    pub inputs: Vec<Value>,
    pub results: Vec<Value>,
    pub location: &'static Location<'static>,
    /// Whether it computes again what an earlier node did, and so cannot refuse a batch.
    pub is_repeat: bool,
    /// The shard that it works on, or 0. Earlier shards run first.
    pub shard: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Symbol {
    pub name: String,
    pub bound: usize,
    /// Whether a node sets it during the step. The others are read from the feeds.
    pub computed: bool,
    /// For a computed one that follows from the batch's size, before the step starts.
    pub part: Option<super::parts::Part>,
}

impl Symbol {
    /// Whether its size is unknown until a kernel has set it.
    pub(crate) fn is_set_by_kernel(&self) -> bool {
        self.computed && self.part.is_none()
    }
}

#[derive(Clone)]
pub(crate) struct Ir {
    /// Shared by the graphs that passes derive from one graph, as are the symbols.
    pub(super) id: u32,
    /// Entry 0 is the constant 1.
    pub symbols: Vec<Symbol>,
    pub nodes: Vec<Node>,
    /// Each value's node and type.
    values: Vec<(usize, Type)>,
}

impl Ir {
    pub(super) fn new(id: u32) -> Self {
        let one = Symbol {
            name: "1".into(),
            bound: 1,
            computed: false,
            part: None,
        };
        Self {
            id,
            symbols: vec![one],
            nodes: Vec::new(),
            values: Vec::new(),
        }
    }

    /// A graph with the same symbols and no nodes, for a pass to fill.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            symbols: self.symbols.clone(),
            ..Self::new(self.id)
        }
    }

    /// Adds a node, and returns its results.
    pub(crate) fn push(
        &mut self,
        op: Op,
        inputs: Vec<Value>,
        location: &'static Location<'static>,
    ) -> Result<&[Value], Mistake> {
        let types = self.result_types(&op, &inputs, location)?;
        let node = self.nodes.len();
        let results = types.into_iter().map(|ty| {
            self.values.push((node, ty));
            Value(self.values.len() as u32 - 1)
        });
        let results = results.collect();
        self.nodes.push(Node {
            op,
            inputs,
            results,
            location,
            is_repeat: false,
            shard: 0,
        });
        Ok(&self.nodes[node].results)
    }

    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn value(&self, index: usize) -> Value {
        assert!(index < self.values.len());
        Value(index as u32)
    }

    pub(crate) fn ty(&self, value: Value) -> &Type {
        &self.values[value.index()].1
    }

    pub(crate) fn producer_index(&self, value: Value) -> usize {
        self.values[value.index()].0
    }

    pub(crate) fn producer(&self, value: Value) -> &Node {
        &self.nodes[self.producer_index(value)]
    }

    /// The largest size that `dim` can have.
    pub(crate) fn bound(&self, dim: Dim) -> usize {
        dim.evaluate(|symbol| self.symbols[symbol].bound)
    }

    /// The most bytes that a dense value can have.
    pub(crate) fn bytes(&self, value: Value) -> usize {
        self.bound(self.ty(value).count()) * self.ty(value).dtype.size()
    }

    /// The bytes that a value takes in the arena. Views, feeds, weights and constants take none.
    pub(crate) fn arena_bytes(&self, value: Value) -> usize {
        match self.producer(value).op.is_computed() {
            true => self
                .bytes(value)
                .max(1)
                .next_multiple_of(crate::device::ALIGNMENT),
            false => 0,
        }
    }

    /// The values in the arena that a node reads, each once.
    pub(crate) fn arena_reads(&self, node: &Node) -> Vec<Value> {
        let mut reads: Vec<_> = self
            .reads(node)
            .filter(|value| self.producer(*value).op.is_computed())
            .collect();
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    pub(crate) fn weights(&self) -> impl Iterator<Item = (&Weight, Value)> {
        let nodes = self.nodes.iter();
        nodes.filter_map(|node| Some((node.op.weight()?, node.results[0])))
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&str, Value)> {
        self.nodes.iter().filter_map(|node| match &node.op {
            Op::Source(Source::Input(name), _) => Some((name.as_str(), node.results[0])),
            _ => None,
        })
    }

    /// The values whose memory is read when `value` is: itself, unless it is a view or rows.
    pub(crate) fn owners(&self, value: Value) -> Vec<Value> {
        let (mut owners, mut pending) = (Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            match self.producer(value) {
                node if node.op.is_alias() => pending.extend(&node.inputs),
                _ => owners.push(value),
            }
        }
        owners
    }

    /// The values whose memory a node reads when it runs.
    pub(crate) fn reads<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = Value> + 'a {
        let inputs = node.inputs.iter().filter(|_| !node.op.is_alias());
        inputs.flat_map(|input| self.owners(*input))
    }

    /// Whether an assignment treats each element alone: its inputs are dense and of one type, and it has
    /// no row sum and no state that a row shares.
    pub(crate) fn is_element_wise(&self, assignment: &Node) -> bool {
        let (Op::Assign(formula, _), inputs) = (&assignment.op, &assignment.inputs) else {
            return false;
        };
        let is_like_first = |value: &Value| self.ty(*value).shape == self.ty(inputs[0]).shape;
        !formula.has_fold()
            && inputs
                .iter()
                .map(|input| self.ty(*input))
                .all(|ty| ty.layout == Layout::Dense && ty.dtype == self.ty(inputs[0]).dtype)
            && inputs[..formula.results.len()].iter().all(is_like_first)
    }

    /// For each value, how many times it is an input.
    pub(crate) fn use_counts(&self) -> Vec<usize> {
        let mut uses = vec![0; self.value_count()];
        for input in self.nodes.iter().flat_map(|node| &node.inputs) {
            uses[input.index()] += 1;
        }
        uses
    }

    /// For each node, whether it is a root or one of them depends on it.
    pub(crate) fn needed_by(&self, is_root: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            needed[index] |= is_root(node);
            for input in &node.inputs {
                needed[self.producer_index(*input)] |= needed[index];
            }
        }
        needed
    }

    /// How errors name a table.
    pub(crate) fn table_label(&self, table: Value) -> String {
        let weight = self.producer(table).op.weight();
        weight.map_or("the table".into(), |weight| {
            format!("table \"{}\"", weight.name)
        })
    }
}
