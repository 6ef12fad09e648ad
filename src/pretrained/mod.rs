#![allow(missing_docs, unused_variables)]
use std::path::Path;

use crate::nn::Scope;
use crate::{Result, Variable, Weights};

pub struct Pretrained;
impl Pretrained {
    pub fn from_folder(folder: impl AsRef<Path>) -> Result<Self> {
        todo!()
    }
    pub fn from_hub(name: &str) -> Result<Self> {
        todo!()
    }
    pub fn folder(&self) -> &Path {
        todo!()
    }
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        todo!()
    }
    pub fn load(&self, weights: &Weights) -> Result<()> {
        todo!()
    }
    pub fn save(&self, weights: &Weights, folder: impl AsRef<Path>) -> Result<()> {
        todo!()
    }
}
pub struct Tokenizer;
impl Tokenizer {
    pub fn encode(&self, text: &str) -> Result<Vec<i64>> {
        todo!()
    }
    pub fn encode_within(&self, text: &str, limit: usize) -> Result<(Vec<i64>, bool)> {
        todo!()
    }
    pub fn decode(&self, tokens: &[i64]) -> Result<String> {
        todo!()
    }
}
pub struct Gpt2 {
    pub layers: usize,
    pub width: usize,
    pub dropout: f64,
}
impl Gpt2 {
    pub fn of(base: &Pretrained) -> Result<Self> {
        todo!()
    }
    pub fn logits<'g>(&self, net: &Scope<'g>, tokens: Variable<'g>) -> Variable<'g> {
        todo!()
    }
    pub fn loss<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        next: Variable<'g>,
    ) -> Variable<'g> {
        todo!()
    }
}
pub struct Bert {
    pub layers: usize,
    pub dropout: f64,
}
impl Bert {
    pub fn of(base: &Pretrained) -> Result<Self> {
        todo!()
    }
    pub fn forward<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        present: Variable<'g>,
    ) -> Variable<'g> {
        todo!()
    }
}
pub struct ResNet;
impl ResNet {
    pub fn of(base: &Pretrained) -> Result<Self> {
        todo!()
    }
    pub fn logits<'g>(&self, net: &Scope<'g>, images: Variable<'g>) -> Variable<'g> {
        todo!()
    }
}
