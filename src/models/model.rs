//! A trained model.

use super::batch::Batch;
use super::head::Head;
use super::network::{Architecture, Network};
use super::{Result, Scorer};
use crate::data::{Encoder, Examples, Target};
use crate::formats::Archive;
use crate::{Graph, Predictor, Settings, Weights};

const SCORED_AT_ONCE: usize = 512;

/// All that prediction needs. Threads can share one model, each with a [`Scorer`] of its own.
pub struct Model {
    pub(super) design: Design,
    pub(super) weights: Weights,
}

/// A model apart from its weights.
#[derive(Clone)]
pub(super) struct Design {
    pub target: Target,
    pub encoder: Encoder,
    pub head: Head,
    pub architecture: Architecture,
    /// The capacity of the keyed table.
    pub keys: usize,
}

impl Model {
    /// The label that the model predicts.
    pub fn target(&self) -> &Target {
        &self.design.target
    }

    /// What turns rows into examples. It names the columns that prediction reads.
    pub fn encoder(&self) -> &Encoder {
        &self.design.encoder
    }

    /// The columns that [`Scorer::evaluate`] needs: the encoder's and the label.
    pub fn columns(&self) -> Vec<&str> {
        self.design.columns()
    }

    /// The standard deviation of a numeric label in training.
    pub fn label_deviation(&self) -> f64 {
        self.design.head.deviation
    }

    /// Compiles the model to run on `threads` threads. Scorers share the model's weights.
    pub fn scorer(&self, threads: usize) -> Result<Scorer> {
        let settings = Settings {
            threads,
            ..Settings::default()
        };
        let batch = self.design.batch(SCORED_AT_ONCE, None);
        Scorer::new(&self.design, batch, |outputs| {
            Predictor::with_settings(outputs, &self.weights, &settings)
        })
    }
}

impl Design {
    pub fn columns(&self) -> Vec<&str> {
        [self.encoder.columns(), vec![self.target.name()]].concat()
    }

    pub fn batch(&self, rows: usize, known: Option<&Examples>) -> Batch {
        Batch::new(&self.encoder.layout(), rows, known)
    }

    pub fn network<'g>(&self, g: &'g Graph, batch: &Batch) -> Network<'g> {
        Network::new(g, &batch.inputs(g), self)
    }
}

/// Plain copies of `weights`, free of any optimizer's state.
pub(super) fn copy_out(weights: &Weights) -> Result<Archive> {
    let mut archive = Archive::default();
    for name in weights.names() {
        let tensor = weights.get(&name)?;
        archive.tensors.insert(name, tensor);
    }
    Ok(archive)
}
