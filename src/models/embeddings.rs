//! What a model has learned of each value of one column.

use std::collections::HashMap;

use super::network::{FIELD_VECTORS, FIELD_WEIGHTS, KEYED, KEYED_SCALE};
use super::{Model, Result};
use crate::data::{Address, Category};

/// What a model has learned of one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    /// What it adds to the score: one for each class of a multi-class label, and otherwise one.
    pub weights: Vec<f32>,
    /// Its vector. A linear model has none.
    pub vector: Vec<f32>,
}

/// A copy of one column's rows.
pub struct Embeddings<'a> {
    category: Category<'a>,
    /// The lengths of an embedding's two parts.
    pub widths: [usize; 2],
    weights: Vec<f32>,
    vectors: Vec<f32>,
    keyed: Vec<f32>,
    slots: HashMap<i64, usize>,
}

impl Model {
    /// The embeddings of a column of categories or ids.
    pub fn embeddings(&self, column: &str) -> Result<Embeddings<'_>> {
        let names = self.weights.names();
        let tensor = |name: &str| {
            names
                .iter()
                .any(|own| own == name)
                .then(|| self.weights.get(name))
                .transpose()
        };
        let floats = |name| tensor(name)?.map_or(Ok(Vec::new()), |tensor| tensor.to_vec());
        let keys =
            tensor(&format!("{KEYED}.keys"))?.map_or(Ok(Vec::new()), |keys| keys.to_vec())?;
        Ok(Embeddings {
            category: self.encoder().category(column)?,
            widths: [self.design.head.scores(), self.design.architecture.width()],
            weights: floats(FIELD_WEIGHTS)?,
            vectors: floats(FIELD_VECTORS)?,
            keyed: floats(KEYED)?,
            slots: keys.into_iter().zip(0..).collect(),
        })
    }
}

impl<'a> Embeddings<'a> {
    /// The column, which can list its values unless it is keyed.
    pub fn category(&self) -> &Category<'a> {
        &self.category
    }

    /// The embedding of `value`, if training saw it.
    pub fn get(&self, value: &str) -> Option<Embedding> {
        let [scores, width] = self.widths;
        let row = |table: &[f32], row: usize, width: usize| table[row * width..][..width].to_vec();
        Some(match self.category.address(value)? {
            Address::Id(id) => Embedding {
                weights: row(&self.weights, id as usize, scores),
                vector: row(&self.vectors, id as usize, width),
            },
            Address::Key(key) => {
                let mut vector = row(&self.keyed, *self.slots.get(&key)?, width + scores);
                let weights = vector.split_off(width);
                vector.iter_mut().for_each(|x| *x *= KEYED_SCALE);
                Embedding { weights, vector }
            }
        })
    }
}
