//! A trained model.

use super::batch::Batch;
use super::head::Head;
use super::network::{Architecture, Network};
use super::{Dataset, Result, Scorer};
use crate::data::{Encoder, Table, Target};
use crate::formats::Archive;
use crate::{Graph, Predictor, Settings, Variable, Weights};

const SCORED_AT_ONCE: usize = 512;

/// All that prediction needs. Threads can share one model, each with a [`Scorer`] of its own.
pub struct Model {
    pub(super) design: Design,
    pub(super) weights: Weights,
}

/// A model apart from its weights.
pub(super) struct Design {
    pub target: Target,
    pub encoder: Encoder,
    pub head: Head,
    pub architecture: Architecture,
}

impl Model {
    pub(super) fn new(design: Design, weights: &Archive) -> Result<Self> {
        let g = Graph::new();
        design.scoring_graph(&g);
        let weights = Weights::from_archive(&g, weights)?;
        Ok(Self { design, weights })
    }

    /// The label that the model predicts.
    pub fn target(&self) -> &Target {
        &self.design.target
    }

    /// What turns a table into examples for [`Scorer::predict`].
    pub fn encoder(&self) -> &Encoder {
        &self.design.encoder
    }

    /// The columns that [`Model::dataset`] reads: the encoder's and the label.
    pub fn columns(&self) -> Vec<&str> {
        self.design.columns()
    }

    /// The standard deviation of a numeric label in training.
    pub fn label_deviation(&self) -> f64 {
        self.design.head.deviation
    }

    /// Encodes a labelled table for [`Scorer::evaluate`].
    pub fn dataset(&self, table: &Table) -> Result<Dataset> {
        self.design.dataset(table)
    }

    /// Compiles the model to run on `threads` threads. Scorers share the model's weights.
    pub fn scorer(&self, threads: usize) -> Result<Scorer> {
        let g = Graph::new();
        let (batch, output) = self.design.scoring_graph(&g);
        let settings = Settings {
            threads,
            ..Settings::default()
        };
        let predictor = Predictor::with_settings([output], &self.weights, &settings)?;
        Ok(Scorer::new(predictor, batch, self.design.head))
    }
}

impl Design {
    pub fn columns(&self) -> Vec<&str> {
        [self.encoder.columns(), vec![self.target.name()]].concat()
    }

    pub fn dataset(&self, table: &Table) -> Result<Dataset> {
        Dataset::encode(table, &self.encoder, &self.target)
    }

    pub fn network<'g>(&self, g: &'g Graph, batch: &Batch) -> Network<'g> {
        let layout = self.encoder.layout();
        Network::new(
            g,
            batch.inputs(g),
            &layout,
            &self.architecture,
            self.head.scores(),
        )
    }

    fn scoring_graph<'g>(&self, g: &'g Graph) -> (Batch, Variable<'g>) {
        let batch = Batch::new(&self.encoder.layout(), SCORED_AT_ONCE, None);
        let output = self.head.output(self.network(g, &batch).scores);
        (batch, output)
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
