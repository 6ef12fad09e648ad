//! The closed set of primitives.

use std::sync::Arc;

use super::exchange::{Exchange, Routing};
use super::formula::Formula;
use super::layer::Layer;
use super::scalar::{Binary, Unary};
use super::{Dim, Init, Operator, Type, Variable};
use crate::device::Spread;
use crate::{DType, Tensor};

#[derive(Clone)]
pub(crate) enum Op {
    Source(Source, Type),

    Unary(Unary),
    Binary(Binary),
    /// Element-wise operations on its inputs, made by fusion.
    Fused(Formula),
    /// The same with sums and maxima along the last axis. A result has the inputs' shape, or one
    /// element for each of its rows.
    FusedRows(Formula),
    /// Sums each row of a matrix. It lives only until an optimizer's formula is traced.
    RowSum,

    Reshape(Vec<Dim>),
    Permute(Vec<usize>),
    Slice {
        axis: usize,
        start: Dim,
        length: Dim,
    },
    Broadcast(Vec<Dim>),

    Cast(DType),
    /// The same elements, contiguous and in memory of their own.
    Copy,
    Concat(usize),
    Reduce(Reduction, usize),
    /// The same for a formula of its inputs, in this shape. The formula's result is never stored.
    ReduceFused(Reduction, usize, Formula, Vec<Dim>),
    /// Left, right, then the further arguments of a formula whose first argument is the product.
    MatMul(Option<Formula>),
    /// Integers as floats, if each is one of so many classes.
    Class(Dim, DType),
    Layer(Layer),

    /// Table, ids, then offsets and weights if the form has them.
    Bag(BagForm),
    /// Ids and offsets to the bag that each id is in.
    BagOf,
    /// The sorted row of each entry of a sparse matrix, to where each of so many rows starts.
    Offsets(Dim),
    /// Keys to slots. Takes the keys, the table's index, the table, its sightings if it has a
    /// threshold, and its scale if it has one.
    Slots(Keying),
    /// Counts the keys that got no slot and are not their lookup's padding. Takes the sightings, then
    /// each lookup's keys and slots.
    Sight(Vec<Option<i64>>),
    /// Each lookup's ids, and offsets if it has them, to the distinct rows and an index of their uses.
    Group(Grouping),
    /// A group's two results, then for each lookup: the gradient of its result, the bag of each id
    /// if it is ragged, and its weights if it has them. It names a sum, and computes nothing.
    SelectedRows(Grouping),
    /// Selected rows to one summed slice for each of so many distinct rows.
    Merge(Dim),
    /// Selected rows to the squared norm of each of so many distinct rows.
    SquaredRows(Dim),
    ToDense,

    /// Ids, and offsets if they have them, to what a rank needs to use a table whose rows are dealt out.
    Route(Routing),
    /// Sends each parcel, then its counts if it has them, and gives what all ranks sent, in their order.
    Exchange(Exchange),
    Output(usize),
    /// Fails the step unless its input, which has this name, is finite.
    Check(&'static str),
    /// The targets, then the further arguments of the formula, which has a result for each target.
    Assign(Formula, Reach),
    /// An assignment fused with the product that is its gradient. That is the formula's first
    /// argument, and the product's left and right are the last inputs.
    AssignProduct(Formula),

    /// Its first input, whose gradient goes by a rule to the other inputs.
    WithGradient(GradientRule),
    /// Its first input in training, and its second in prediction.
    WhenTraining,
    Custom(Arc<dyn Operator>),
}

/// Takes the inputs, the result and the result's gradient, and gives the inputs' gradients.
pub(crate) type GradientRule = Arc<
    dyn for<'g> Fn(&[Variable<'g>], Variable<'g>, Variable<'g>) -> Vec<Variable<'g>> + Send + Sync,
>;

/// A value with no inputs.
#[derive(Clone)]
pub(crate) enum Source {
    Input(String),
    Weight(Weight),
    Constant(Tensor),
    Scalar(f64),
    Size(Dim),
    /// The number of the training step, from 1.
    Step,
    RateFactor,
    /// The weight of a batch that is being accumulated.
    BatchWeight,
    /// Uniform in `[0, 1)`, keyed by seed, step, this stream and the element, which count from this one.
    Noise(u64, Dim),
    /// Stands for an argument while a formula is traced.
    Placeholder,
}

/// A value that lasts from step to step.
#[derive(Clone)]
pub(crate) struct Weight {
    pub name: String,
    pub init: Init,
    pub role: Role,
    /// The parameter that it serves, for keys, a scale, and state that has a part for each row.
    pub of: Option<String>,
    /// Set by sharding, which also gives the weight the shape that it has on this rank.
    pub spread: Spread,
}

impl Weight {
    pub(crate) fn new(name: &str, role: Role, init: Init) -> Self {
        Self {
            name: name.into(),
            init,
            role,
            of: None,
            spread: Spread::Everywhere,
        }
    }

    /// One that serves `parameter`, and is named after it.
    pub(crate) fn serving(parameter: &str, suffix: &str, role: Role, initial: f64) -> Self {
        Self {
            of: Some(parameter.into()),
            ..Self::new(
                &format!("{parameter}{suffix}"),
                role,
                Init::Constant(initial),
            )
        }
    }

    pub(crate) fn scale(table: &str) -> Self {
        Self::serving(table, "/(scale)", Role::Scale, 1.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Parameter,
    State,
    /// A keyed table's index. It is seen as the list of keys.
    Keys,
    OptimizerState,
    /// The number that a table's stored elements are multiplied by.
    Scale,
    /// Gradients that wait for an update.
    Pending,
}

impl Role {
    /// Whether it is part of the model, and not just of its training.
    pub(crate) fn is_visible(self) -> bool {
        matches!(self, Self::Parameter | Self::State | Self::Keys)
    }
}

/// One lookup in a keyed table.
#[derive(Clone, Debug)]
pub(crate) struct Keying {
    pub table: String,
    pub init: Init,
    pub admit_after: u8,
    pub padding: Option<i64>,
    pub inserts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Max,
}

impl Reduction {
    /// The most contiguous terms that the CPU reduces in one go. More are cut into such chunks.
    pub(crate) const RUN_CHUNK: usize = 8192;
}

/// Which rows of a table an optimizer visits, when the gradient is rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Only the rows that the batch looked up. The others keep their weights and state.
    TouchedRows,
    /// Every row, with a zero gradient for those that the batch did not look up.
    AllRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pooling {
    /// Each id is a bag.
    Single,
    /// The last axis of the ids is a bag.
    Fixed,
    /// Offsets say where each bag starts.
    Ragged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BagForm {
    pub pooling: Pooling,
    pub weighted: bool,
    pub padding: Option<i64>,
}

impl BagForm {
    /// Takes from `inputs` what this form has of: a first input, one for ragged bags, and weights.
    pub(crate) fn take<T>(self, inputs: &mut impl Iterator<Item = T>) -> (T, Option<T>, Option<T>) {
        let first = inputs
            .next()
            .expect("the builder gives each form its inputs");
        let mut next_if = |present: bool| present.then(|| inputs.next()).flatten();
        (
            first,
            next_if(self.pooling == Pooling::Ragged),
            next_if(self.weighted),
        )
    }

    pub(crate) fn unweighted(self) -> Self {
        Self {
            weighted: false,
            ..self
        }
    }
}

/// The lookups of one table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grouping {
    /// Each lookup's form, and the shape of its ids.
    pub lookups: Vec<(BagForm, Vec<Dim>)>,
    /// The most ids that they can have in all.
    pub capacity: usize,
    pub height: Dim,
    /// A symbol that the group sets while the step runs.
    pub distinct: Dim,
    /// How errors name the table.
    pub table: String,
}

impl Op {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Source(source, _) => match source {
                Source::Input(_) => "input",
                Source::Weight(weight) if weight.role == Role::Parameter => "parameter",
                Source::Weight(_) => "state",
                Source::Constant(_) | Source::Scalar(_) => "constant",
                Source::Size(_) => "size",
                Source::Step => "step",
                Source::RateFactor => "rate_factor",
                Source::BatchWeight => "batch_weight",
                Source::Noise(..) => "noise",
                Source::Placeholder => "placeholder",
            },
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Fused(_) => "fused",
            Self::FusedRows(_) => "fused_rows",
            Self::RowSum => "row_sum",
            Self::Reshape(_) => "reshape",
            Self::Permute(_) => "permute",
            Self::Slice { .. } => "slice",
            Self::Broadcast(_) => "broadcast",
            Self::Cast(_) => "cast",
            Self::Copy => "copy",
            Self::Concat(_) => "concat",
            Self::Reduce(Reduction::Sum, _) | Self::ReduceFused(Reduction::Sum, ..) => "sum",
            Self::Reduce(Reduction::Max, _) | Self::ReduceFused(Reduction::Max, ..) => "max",
            Self::MatMul(_) => "matmul",
            Self::Class(..) => "class",
            Self::Layer(layer) => layer.name(),
            Self::Bag(_) => "bag",
            Self::BagOf => "bag_of",
            Self::Offsets(_) => "offsets",
            Self::Slots(_) => "slots",
            Self::Sight(_) => "sight",
            Self::SquaredRows(_) => "squared_rows",
            Self::Group(_) => "group",
            Self::SelectedRows(_) => "selected_rows",
            Self::Merge(_) => "merge",
            Self::ToDense => "to_dense",
            Self::Route(_) => "route",
            Self::Exchange(_) => "exchange",
            Self::Output(_) => "output",
            Self::Check(_) => "check",
            Self::Assign(..) => "assign",
            Self::AssignProduct(_) => "assign_product",
            Self::WithGradient(_) => "with_gradient",
            Self::WhenTraining => "when_training",
            Self::Custom(operator) => operator.name(),
        }
    }

    pub(crate) fn is_view(&self) -> bool {
        matches!(
            self,
            Self::Reshape(_) | Self::Permute(_) | Self::Slice { .. } | Self::Broadcast(_)
        )
    }

    /// Whether its result only refers to its inputs' memory.
    pub(crate) fn is_alias(&self) -> bool {
        self.is_view() || matches!(self, Self::SelectedRows(_))
    }

    /// Whether it does anything during a step.
    pub(crate) fn is_computed(&self) -> bool {
        use Source::{Constant, Input, Scalar, Weight};
        !self.is_alias()
            && !matches!(
                self,
                Self::Source(Input(_) | Weight(_) | Constant(_) | Scalar(_), _)
            )
    }

    /// Whether it runs even though nothing uses a result.
    pub(crate) fn is_effect(&self) -> bool {
        matches!(self, Self::Output(_) | Self::Check(_) | Self::Exchange(_)) || self.targets() > 0
    }

    /// Whether a bad batch can make it fail. All such nodes run before the first assignment.
    pub(crate) fn can_refuse(&self) -> bool {
        use Op::{Bag, BagOf, Check, Class, Custom, Exchange, Group, Offsets, Route};
        matches!(
            self,
            Class(..)
                | Bag(_)
                | BagOf
                | Offsets(_)
                | Group(_)
                | Check(_)
                | Custom(_)
                | Route(_)
                | Exchange(_)
        ) || matches!(self, Self::Layer(Layer::ProjectedLoss { .. }))
    }

    /// How many of its first inputs it overwrites.
    pub(crate) fn targets(&self) -> usize {
        match self {
            Self::Assign(formula, _) | Self::AssignProduct(formula) => formula.results.len(),
            Self::Sight(_) => 1,
            _ => 0,
        }
    }

    /// Whether it takes free slots of its second and third inputs, an index and a table.
    pub(crate) fn inserts(&self) -> bool {
        matches!(self, Self::Slots(keying) if keying.inserts)
    }

    pub(crate) fn weight(&self) -> Option<&Weight> {
        match self {
            Self::Source(Source::Weight(weight), _) => Some(weight),
            _ => None,
        }
    }
}
