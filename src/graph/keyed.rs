//! Tables whose rows are found by key.

use std::collections::BTreeMap;

use super::op::{Keying, Op, Role, Weight};
use super::{Bags, Graph, Init, Type, Variable};
use crate::DType;
use crate::tensor::keys::{KeyIndex, MAX_CAPACITY, NO_SLOT, Sightings};

/// What [`Graph::keyed_table`] is to make.
#[derive(Clone, Debug)]
#[must_use]
pub struct Keyed {
    capacity: usize,
    width: usize,
    init: Init,
    admit_after: u8,
    dtype: Option<DType>,
}

impl Keyed {
    /// Up to `capacity` rows of `width` numbers, each drawn from `init` when its key is first seen.
    pub fn new(capacity: usize, width: usize, init: Init) -> Self {
        Self {
            capacity,
            width,
            init,
            admit_after: 0,
            dtype: None,
        }
    }

    /// Gives a key its row only once earlier steps have seen it this many times.
    pub fn admit_after(self, sightings: u8) -> Self {
        Self {
            admit_after: sightings,
            ..self
        }
    }

    /// Stores the rows as this type, as [`Graph::parameter_as`] does.
    pub fn stored_as(self, dtype: DType) -> Self {
        Self {
            dtype: Some(dtype),
            ..self
        }
    }
}

/// A table in which any 64-bit key can get a row. A key that has none is skipped, like padding.
#[derive(Clone, Debug)]
pub struct KeyedTable<'g> {
    rows: Variable<'g>,
    index: Variable<'g>,
    sightings: Option<Variable<'g>>,
    keying: Keying,
}

impl Graph {
    /// A parameter `name` whose rows are given to keys as training meets them.
    #[track_caller]
    pub fn keyed_table(&self, name: &str, table: Keyed) -> KeyedTable<'_> {
        let Keyed {
            capacity,
            width,
            init,
            admit_after,
            dtype,
        } = table;
        let dtype = dtype.unwrap_or(self.dtype());
        let is_drawn = match init {
            Init::Zeros => true,
            Init::Constant(scale) | Init::Uniform(scale) | Init::Normal(scale) => scale.is_finite(),
            Init::Tensor(_) => false,
        };
        if !is_drawn || !dtype.is_float() {
            self.refuse(
                "keyed_table",
                &[],
                "its rows must be floats, drawn with a finite scale and not from a tensor",
            );
        }
        if capacity > MAX_CAPACITY {
            self.refuse("keyed_table", &[], "its capacity must be below 2^32");
        }
        let words = Type::dense(DType::I64, [KeyIndex::words(capacity)]);
        KeyedTable {
            rows: self.parameter_as(dtype, name, [capacity, width], Init::Zeros),
            index: self.weight(Weight::serving(name, ".keys", Role::Keys, 0.0), words),
            sightings: (admit_after > 0).then(|| {
                let counters = Type::dense(DType::U8, [Sightings::bytes(capacity)]);
                self.weight(
                    Weight::new(
                        &format!("{name}/(sightings)"),
                        Role::OptimizerState,
                        Init::Zeros,
                    ),
                    counters,
                )
            }),
            keying: Keying {
                table: name.into(),
                init,
                admit_after,
                padding: None,
                inserts: false,
            },
        }
    }

    /// Lets the lookups that `loss` depends on insert keys, in the tables that are `trained`.
    pub(crate) fn let_insert(&self, loss: Variable, trained: impl Fn(&str) -> bool) {
        let needed = self
            .ir()
            .needed_by(|node| node.results.first() == loss.value.as_ref());
        let mut sighted: BTreeMap<String, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for (node, needed) in self.ir.borrow_mut().nodes.iter_mut().zip(needed) {
            let Op::Slots(keying) = &mut node.op else {
                continue;
            };
            keying.inserts = needed && trained(&keying.table);
            if keying.inserts && keying.admit_after > 0 {
                let new = || (Vec::new(), vec![node.inputs[3]]);
                let (paddings, inputs) = sighted.entry(keying.table.clone()).or_insert_with(new);
                paddings.push(keying.padding);
                inputs.extend([node.inputs[0], node.results[0]]);
            }
        }
        for (paddings, inputs) in sighted.into_values() {
            self.push(
                Op::Sight(paddings),
                &Vec::from_iter(inputs.into_iter().map(|value| self.variable(value))),
            );
        }
    }
}

impl<'g> KeyedTable<'g> {
    /// The rows, by slot, for choosing their optimizer or freezing them.
    pub fn parameter(&self) -> Variable<'g> {
        self.rows
    }

    /// Each key's slot, or -1 if it has none.
    #[track_caller]
    pub fn slots(&self, keys: Variable<'g>) -> Variable<'g> {
        self.by_slot(Bags::single(keys)).ids
    }

    /// The row of each key.
    #[track_caller]
    pub fn lookup(&self, keys: Variable<'g>) -> Variable<'g> {
        self.bag_sum(Bags::single(keys))
    }

    /// As [`Variable::bag_sum`], with keys for ids.
    #[track_caller]
    pub fn bag_sum(&self, bags: Bags<'g>) -> Variable<'g> {
        self.rows.bag_sum(self.by_slot(bags))
    }

    /// As [`Variable::bag_mean`], with keys for ids.
    #[track_caller]
    pub fn bag_mean(&self, bags: Bags<'g>) -> Variable<'g> {
        self.rows.bag_mean(self.by_slot(bags))
    }

    #[track_caller]
    fn by_slot(&self, bags: Bags<'g>) -> Bags<'g> {
        let op = Op::Slots(Keying {
            padding: bags.padding,
            ..self.keying.clone()
        });
        let inputs = [
            Some(bags.ids),
            Some(self.index),
            Some(self.rows),
            self.sightings,
        ];
        let ids = self
            .rows
            .graph
            .apply(op, &Vec::from_iter(inputs.into_iter().flatten()));
        Bags {
            ids,
            ..bags.padding(NO_SLOT)
        }
    }
}
