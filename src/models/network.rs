//! The graph from a batch to its scores.
//!
//! Model files hold these parameters by name. So the maths of an existing architecture never
//! changes, though its first values and the default widths may.

use serde::{Deserialize, Serialize};

use super::batch::Inputs;
use super::model::Design;
use crate::data::Layout;
use crate::{Bags, Graph, Init, Keyed, Variable};

pub(super) const BIAS: &str = "bias";
pub(super) const FIELD_WEIGHTS: &str = "linear.fields";
pub(super) const FIELD_VECTORS: &str = "vectors.fields";
/// A key's row is its vector and then its weights, so that one probe finds both.
pub(super) const KEYED: &str = "keyed";
/// One optimizer serves that row. Reading the vector at this scale makes its steps larger.
pub(super) const KEYED_SCALE: f32 = 2.0;

/// What a model adds to its linear part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Family {
    /// Each value has a weight, and the weights add up.
    Linear,
    /// A factorization machine: also learns what each pair of values means together.
    Fm,
    /// Also a neural network over all columns.
    #[default]
    Deep,
}

/// A family with its widths, as a model file records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "lowercase")]
pub(super) enum Architecture {
    Linear,
    Fm {
        width: usize,
    },
    Deep {
        width: usize,
        text_width: usize,
        hidden: Vec<usize>,
    },
}

impl Architecture {
    pub fn new(family: Family, layout: &Layout) -> Self {
        let has_pairs = layout.fields.len() + layout.keys + layout.texts.len() > 1;
        match family {
            Family::Fm if has_pairs => Self::Fm { width: 8 },
            Family::Fm | Family::Linear => Self::Linear,
            Family::Deep => Self::Deep {
                width: 4,
                text_width: 16,
                hidden: vec![32],
            },
        }
    }

    /// Whether the widths, as a file gives them, are small enough to compute sizes with.
    pub fn is_plausible(&self) -> bool {
        let fits = |width: &usize| (1..=1 << 16).contains(width);
        match self {
            Self::Linear => true,
            Self::Fm { width } => fits(width),
            Self::Deep {
                width,
                text_width,
                hidden,
            } => hidden.iter().chain([width, text_width]).all(fits),
        }
    }

    /// The length of a value's vector.
    pub fn width(&self) -> usize {
        match self {
            Self::Linear => 0,
            Self::Fm { width } | Self::Deep { width, .. } => *width,
        }
    }
}

/// Parameters of one role are trained alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    FieldWeights,
    FieldVectors,
    Keyed,
    TextWeights,
    TextVectors,
    Dense,
}

pub(super) struct Network<'g> {
    /// `[rows, scores]`
    pub scores: Variable<'g>,
    /// Each key's slot in the keyed table.
    pub slots: Option<Variable<'g>>,
    pub parameters: Vec<(Role, Variable<'g>)>,
}

impl<'g> Network<'g> {
    pub fn new(g: &'g Graph, inputs: &Inputs<'g>, design: &Design) -> Self {
        let mut builder = Builder {
            g,
            inputs,
            layout: design.encoder.layout(),
            scores: design.head.scores(),
            width: design.architecture.width(),
            vectors: Vec::new(),
            slots: None,
            parameters: Vec::new(),
        };
        let linear = builder.linear(design.keys);
        let scores = match &design.architecture {
            Architecture::Linear => linear,
            Architecture::Fm { .. } => linear + builder.pairs(),
            Architecture::Deep {
                text_width, hidden, ..
            } => linear + builder.deep(*text_width, hidden),
        };
        Self {
            scores,
            slots: builder.slots,
            parameters: builder.parameters,
        }
    }
}

struct Builder<'a, 'g> {
    g: &'g Graph,
    inputs: &'a Inputs<'g>,
    layout: Layout,
    scores: usize,
    width: usize,
    /// Those of the keys and of the fields, each shaped `[rows, columns, width]`.
    vectors: Vec<Variable<'g>>,
    slots: Option<Variable<'g>>,
    parameters: Vec<(Role, Variable<'g>)>,
}

impl<'g> Builder<'_, 'g> {
    fn linear(&mut self, capacity: usize) -> Variable<'g> {
        let width = self.scores;
        let bias = self.parameter(Role::Dense, BIAS, [1, width], Init::Zeros);
        let fields = self.fields(Role::FieldWeights, FIELD_WEIGHTS, width, Init::Zeros);
        let keys = self.inputs.keys.map(|keys| self.keyed(keys, capacity));
        let numbers = self.inputs.numbers.map(|numbers| {
            let shape = [self.layout.numbers, width];
            numbers.matmul(self.parameter(Role::Dense, "linear.numbers", shape, Init::Zeros))
        });
        let texts = self.texts(Role::TextWeights, "linear", width, Init::Zeros);
        let terms = [
            fields.map(|(table, ids)| table.bag_sum(Bags::fixed(ids))),
            keys,
            numbers,
        ];
        terms
            .into_iter()
            .flatten()
            .chain(texts)
            .fold(bias, |sum, term| sum + term)
    }

    /// Returns the sum of the keys' weights, and keeps their vectors.
    fn keyed(&mut self, keys: Variable<'g>, capacity: usize) -> Variable<'g> {
        let (width, whole) = (self.width, self.width + self.scores);
        let init = if width == 0 {
            Init::Zeros
        } else {
            Init::Uniform(0.02)
        };
        let table = self
            .g
            .keyed_table(KEYED, Keyed::new(capacity.max(1), whole, init));
        self.parameters.push((Role::Keyed, table.parameter()));
        self.slots = Some(table.slots(keys));
        if width == 0 {
            return table.bag_sum(Bags::fixed(keys));
        }
        let rows = table.lookup(keys);
        self.vectors
            .push(rows.slice(2, 0..width) * f64::from(KEYED_SCALE));
        rows.slice(2, width..whole).sum_axis(1)
    }

    /// The sum of all pairs' products is half of (the sum squared, less the sum of squares).
    fn pairs(&mut self) -> Variable<'g> {
        let texts = self
            .embed(self.width)
            .into_iter()
            .map(|text| text.unsqueeze(1));
        let vectors = Variable::concat(
            &Vec::from_iter(self.vectors.iter().copied().chain(texts)),
            1,
        );
        let pairs = (vectors.sum_axis(1).square() - vectors.square().sum_axis(1)) * 0.5;
        pairs.matmul(self.parameter(
            Role::Dense,
            "output",
            [self.width, self.scores],
            Init::Normal(1.0),
        ))
    }

    fn deep(&mut self, text_width: usize, hidden: &[usize]) -> Variable<'g> {
        let texts = self.embed(text_width);
        let Layout {
            fields,
            keys,
            numbers,
            ..
        } = &self.layout;
        let mut inputs = (fields.len() + keys) * self.width + numbers + texts.len() * text_width;
        let flat = |vectors: &Variable<'g>| {
            let columns = vectors.dim(1).as_constant().unwrap_or(0);
            vectors.reshape((self.inputs.rows, columns * self.width))
        };
        let parts = self
            .vectors
            .iter()
            .map(flat)
            .chain(self.inputs.numbers)
            .chain(texts);
        let mut x = Variable::concat(&Vec::from_iter(parts), 1);
        for (layer, &outputs) in hidden.iter().enumerate() {
            let mut parameter = |part, height| {
                let init = Init::Uniform((inputs as f64).sqrt().recip());
                self.parameter(
                    Role::Dense,
                    &format!("hidden.{layer}.{part}"),
                    [height, outputs],
                    init,
                )
            };
            x = (x.matmul(parameter("weight", inputs)) + parameter("bias", 1)).relu();
            inputs = outputs;
        }
        // From zero, the network would never find columns that matter only together.
        x.matmul(self.parameter(
            Role::Dense,
            "output",
            [inputs, self.scores],
            Init::Normal(0.1),
        ))
    }

    /// Keeps the fields' vectors, and returns the texts'.
    fn embed(&mut self, text_width: usize) -> Vec<Variable<'g>> {
        let init = Init::Normal(0.05);
        let fields = self.fields(Role::FieldVectors, FIELD_VECTORS, self.width, init.clone());
        self.vectors
            .extend(fields.map(|(table, ids)| table.lookup(ids)));
        self.texts(Role::TextVectors, "vectors", text_width, init)
    }

    /// A table with a row for each id, and the batch's ids.
    fn fields(
        &mut self,
        role: Role,
        name: &str,
        width: usize,
        init: Init,
    ) -> Option<(Variable<'g>, Variable<'g>)> {
        let ids = self.inputs.ids?;
        Some((
            self.parameter(role, name, [self.layout.rows(), width], init),
            ids,
        ))
    }

    /// `[rows, width]` for each text or list column.
    fn texts(&mut self, role: Role, name: &str, width: usize, init: Init) -> Vec<Variable<'g>> {
        let sums = self.inputs.texts.iter().enumerate().map(|(index, &bags)| {
            let shape = [self.layout.texts[index].max(1), width];
            self.parameter(role, &format!("{name}.text.{index}"), shape, init.clone())
                .bag_sum(bags)
        });
        sums.collect()
    }

    fn parameter(&mut self, role: Role, name: &str, shape: [usize; 2], init: Init) -> Variable<'g> {
        let parameter = self.g.parameter(name, shape, init);
        self.parameters.push((role, parameter));
        parameter
    }
}
