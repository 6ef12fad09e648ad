//! A saved model of either kind, for `scull eval` and `scull predict`.

use std::path::Path;

use scull::data::{Reader, Table, Target};
use scull::models::{Error, Evaluation, Model, Prediction, Result, Scorer, TextModel, TextScorer};

pub enum Loaded {
    Table(Box<Model>),
    Text(Box<TextModel>),
}

pub enum Running<'m> {
    Table(Box<Scorer>),
    Text(Box<TextScorer<'m>>),
}

/// The same call on whichever kind it is.
macro_rules! either {
    ($value:expr, $inner:ident => $call:expr) => {
        match $value {
            Self::Table($inner) => $call,
            Self::Text($inner) => $call,
        }
    };
}

impl Loaded {
    pub fn load(path: &Path) -> Result<Self> {
        match Model::load(path) {
            Err(Error::FineTuned(_)) => Ok(Self::Text(TextModel::load(path)?.into())),
            model => Ok(Self::Table(model?.into())),
        }
    }

    pub fn target(&self) -> &Target {
        either!(self, model => model.target())
    }

    pub fn label_deviation(&self) -> f64 {
        either!(self, model => model.label_deviation())
    }

    /// The columns that prediction reads.
    pub fn inputs(&self) -> Vec<&str> {
        match self {
            Self::Table(model) => model.encoder().columns(),
            Self::Text(model) => model.text_columns(),
        }
    }

    /// Those, and the label.
    pub fn columns(&self) -> Vec<&str> {
        [self.inputs(), vec![self.target().name()]].concat()
    }

    pub fn scorer(&self, threads: usize) -> Result<Running<'_>> {
        Ok(match self {
            Self::Table(model) => Running::Table(model.scorer(threads)?.into()),
            Self::Text(model) => Running::Text(model.scorer(threads)?.into()),
        })
    }
}

impl Running<'_> {
    pub fn predict(&mut self, table: &Table, each: impl FnMut(usize, Prediction)) -> Result<()> {
        either!(self, scorer => scorer.predict(table, each))
    }

    pub fn evaluate(&mut self, reader: &mut Reader) -> Result<Evaluation> {
        either!(self, scorer => scorer.evaluate(reader.tables()))
    }

    /// Sentences on what the model could not read, in the rows so far.
    pub fn gaps(&self) -> Vec<String> {
        match self {
            Self::Table(scorer) => scorer.gaps().iter().map(ToString::to_string).collect(),
            Self::Text(scorer) => Vec::from_iter(scorer.truncation()),
        }
    }
}
