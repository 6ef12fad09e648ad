//! BERT (Devlin et al., 2018).

use serde::{Deserialize, Serialize};

use crate::nn::{self, Attention, Scope};
use crate::{Init, Variable};

/// An encoder in which each token sees the whole text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bert {
    /// The number of tokens that it knows.
    pub vocabulary: usize,
    /// The longest sequence.
    pub positions: usize,
    /// The kinds of segment. All tokens are given the first.
    pub segments: usize,
    /// The number of blocks.
    pub layers: usize,
    /// The numbers that stand for each token.
    pub width: usize,
    /// The width inside each block.
    pub hidden: usize,
    /// The heads of attention, which share the width.
    pub heads: usize,
    /// What layer norm adds to the variance.
    pub epsilon: f64,
    /// The rate of dropout.
    pub dropout: f64,
}

impl Bert {
    /// From tokens shaped `[batch, length]` to `[batch, length, width]`. `present` has the tokens' shape,
    /// and is 0 at padding and 1 elsewhere.
    pub fn forward<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        present: Variable<'g>,
    ) -> Variable<'g> {
        let positions = tokens.graph().positions(tokens.dim(-1));
        self.encode(
            net,
            tokens,
            positions,
            Attention::new(self.heads).padding(present),
        )
    }

    /// The same for texts that lie end to end, with each token's position in its own text.
    pub fn forward_packed<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        positions: Variable<'g>,
    ) -> Variable<'g> {
        self.encode(
            net,
            tokens,
            positions,
            Attention::new(self.heads).packed(positions),
        )
    }

    fn encode<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        positions: Variable<'g>,
        attention: Attention<'g>,
    ) -> Variable<'g> {
        let net = net.at("bert");
        let table = |name: &str, rows: usize| {
            let name = format!("embeddings.{name}_embeddings.weight");
            net.weight(&name, [rows, self.width], Init::Normal(0.02))
        };
        let words = table("word", self.vocabulary).lookup(tokens);
        // As in PyTorch, the row of token 0, which pads, is read but never learns.
        let learns = tokens.cast(words.dtype()).unsqueeze(-1);
        let x = words.with_gradient([words, learns], |[_, learns], _, upstream| {
            [upstream.mask(learns), learns]
        }) + table("token_type", self.segments).lookup(tokens.graph().positions(1))
            + table("position", self.positions).lookup(positions);
        let mut x = nn::dropout(
            net.layer_norm("embeddings.LayerNorm", x, self.epsilon),
            self.dropout,
        );
        for layer in 0..self.layers {
            let net = net.at("encoder.layer").at(layer);
            let [q, k, v] = ["query", "key", "value"]
                .map(|name| net.at("attention.self").linear(name, x, self.width));
            x = self.add(&net.at("attention.output"), x, attention.forward(q, k, v));
            let hidden = net.linear("intermediate.dense", x, self.hidden).gelu();
            x = self.add(&net.at("output"), x, hidden);
        }
        x
    }

    fn add<'g>(&self, net: &Scope<'g>, x: Variable<'g>, branch: Variable<'g>) -> Variable<'g> {
        let branch = nn::dropout(net.linear("dense", branch, self.width), self.dropout);
        net.layer_norm("LayerNorm", x + branch, self.epsilon)
    }
}
