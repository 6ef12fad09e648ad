//! The graph from a batch to its scores.
//!
//! Model files hold these parameters by name. So the maths of an existing architecture never
//! changes, though its first values and the default widths may.

use serde::{Deserialize, Serialize};

use super::batch::Inputs;
use crate::data::Layout;
use crate::{Graph, Init, Variable};

pub(super) const BIAS: &str = "bias";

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
        let has_pairs = layout.fields.len() + layout.texts.len() > 1;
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
}

/// Parameters of one role are trained alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    FieldWeights,
    FieldVectors,
    TextWeights,
    TextVectors,
    Dense,
}

pub(super) struct Network<'g> {
    /// `[rows, scores]`
    pub scores: Variable<'g>,
    pub ids: Option<Variable<'g>>,
    pub parameters: Vec<(Role, Variable<'g>)>,
    /// What the batch read from each table of fields, shaped `[rows, fields, width]`.
    pub lookups: Vec<(Role, Variable<'g>)>,
}

impl<'g> Network<'g> {
    pub fn new(
        g: &'g Graph,
        inputs: Inputs<'g>,
        layout: &Layout,
        architecture: &Architecture,
        scores: usize,
    ) -> Self {
        let mut builder = Builder {
            g,
            inputs: &inputs,
            layout,
            scores,
            parameters: Vec::new(),
            lookups: Vec::new(),
        };
        let linear = builder.linear();
        let scores = match architecture {
            Architecture::Linear => linear,
            Architecture::Fm { width } => linear + builder.pairs(*width),
            Architecture::Deep {
                width,
                text_width,
                hidden,
            } => linear + builder.deep(*width, *text_width, hidden),
        };
        Self {
            scores,
            ids: inputs.ids,
            parameters: builder.parameters,
            lookups: builder.lookups,
        }
    }
}

struct Builder<'a, 'g> {
    g: &'g Graph,
    inputs: &'a Inputs<'g>,
    layout: &'a Layout,
    scores: usize,
    parameters: Vec<(Role, Variable<'g>)>,
    lookups: Vec<(Role, Variable<'g>)>,
}

impl<'g> Builder<'_, 'g> {
    fn linear(&mut self) -> Variable<'g> {
        let width = self.scores;
        let mut sum = self.parameter(Role::Dense, BIAS, [1, width], Init::Zeros);
        if let Some(weights) = self.fields(Role::FieldWeights, "linear", width, Init::Zeros) {
            sum = sum + weights.sum_axis(1);
        }
        if let Some(numbers) = self.inputs.numbers {
            let shape = [self.layout.numbers, width];
            sum = sum
                + numbers.matmul(self.parameter(Role::Dense, "linear.numbers", shape, Init::Zeros));
        }
        let texts = self.texts(Role::TextWeights, "linear", width, Init::Zeros);
        texts.into_iter().fold(sum, |sum, text| sum + text)
    }

    /// The sum of all pairs' products is half of (the sum squared, less the sum of squares).
    fn pairs(&mut self, width: usize) -> Variable<'g> {
        let (fields, texts) = self.vectors(width, width);
        let texts = texts.into_iter().map(|text| text.unsqueeze(1));
        let vectors = Variable::concat(&fields.into_iter().chain(texts).collect::<Vec<_>>(), 1);
        let pairs = (vectors.sum_axis(1).square() - vectors.square().sum_axis(1)) * 0.5;
        let init = Init::Normal(1.0);
        pairs.matmul(self.parameter(Role::Dense, "output", [width, self.scores], init))
    }

    fn deep(&mut self, width: usize, text_width: usize, hidden: &[usize]) -> Variable<'g> {
        let (fields, texts) = self.vectors(width, text_width);
        let field_width = self.layout.fields.len() * width;
        let mut inputs = field_width + self.layout.numbers + texts.len() * text_width;
        let fields = fields.map(|vectors| vectors.reshape((self.inputs.rows, field_width)));
        let parts: Vec<_> = fields
            .into_iter()
            .chain(self.inputs.numbers)
            .chain(texts)
            .collect();
        let mut x = Variable::concat(&parts, 1);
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

    fn vectors(
        &mut self,
        width: usize,
        text_width: usize,
    ) -> (Option<Variable<'g>>, Vec<Variable<'g>>) {
        let init = Init::Normal(0.05);
        (
            self.fields(Role::FieldVectors, "vectors", width, init.clone()),
            self.texts(Role::TextVectors, "vectors", text_width, init),
        )
    }

    /// `[rows, fields, width]`
    fn fields(&mut self, role: Role, name: &str, width: usize, init: Init) -> Option<Variable<'g>> {
        let ids = self.inputs.ids?;
        let table = self.parameter(
            role,
            &format!("{name}.fields"),
            [self.layout.rows(), width],
            init,
        );
        let rows = table.lookup(ids);
        self.lookups.push((role, rows));
        Some(rows)
    }

    /// `[rows, width]` for each text column.
    fn texts(&mut self, role: Role, name: &str, width: usize, init: Init) -> Vec<Variable<'g>> {
        let columns = self.layout.texts.iter().zip(&self.inputs.texts).enumerate();
        let sums = columns.map(|(index, (&height, &bags))| {
            self.parameter(
                role,
                &format!("{name}.text.{index}"),
                [height, width],
                init.clone(),
            )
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
