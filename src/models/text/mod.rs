#![allow(missing_docs, unused_variables)]
use super::{Evaluation, Progress, Recipe, Result};
use crate::data::{Corpus, Schema, Target};
use crate::pretrained::Pretrained;
pub struct TextTraining;
impl TextTraining {
    pub fn new(corpus: Corpus, schema: &Schema, base: Pretrained, recipe: Recipe) -> Result<Self> {
        todo!()
    }
    pub fn run(self, progress: impl FnMut(Progress)) -> Result<(TextModel, Option<Evaluation>)> {
        todo!()
    }
}
pub struct TextModel;
impl TextModel {
    pub fn target(&self) -> &Target {
        todo!()
    }
    pub fn text_columns(&self) -> Vec<&str> {
        todo!()
    }
}
