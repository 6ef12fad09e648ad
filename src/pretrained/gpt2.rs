//! GPT-2 (Radford et al., 2019).

use crate::nn::{self, Attention, Scope};
use crate::{Init, Variable};

// ANCHOR: model
/// A language model that predicts each token from those before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpt2 {
    /// The number of tokens that it knows.
    pub vocabulary: usize,
    /// The longest sequence.
    pub positions: usize,
    /// The number of blocks.
    pub layers: usize,
    /// The numbers that stand for each token.
    pub width: usize,
    /// The heads of attention, which share the width.
    pub heads: usize,
    /// The rate of dropout.
    pub dropout: f64,
}

const EPSILON: f64 = 1e-5;

impl Gpt2 {
    /// From tokens shaped `[batch, length]` to `[batch, length, width]`.
    pub fn forward<'g>(&self, net: &Scope<'g>, tokens: Variable<'g>) -> Variable<'g> {
        let (words, net) = (self.words(net), net.at("transformer"));
        let places = net.weight(
            "wpe.weight",
            [self.positions, self.width],
            Init::Normal(0.01),
        );
        let positions = tokens.graph().positions(tokens.dim(-1));
        let dropout = |x| nn::dropout(x, self.dropout);
        let mut x = dropout(words.lookup(tokens) + places.lookup(positions));
        for layer in 0..self.layers {
            let net = net.at("h").at(layer);
            let normal = net.layer_norm("ln_1", x, EPSILON);
            let joined = net.linear("attn.c_attn", normal, 3 * self.width);
            let mixed = Attention::new(self.heads).causal().forward_joined(joined);
            x = x + dropout(net.linear("attn.c_proj", mixed, self.width));
            let normal = net.layer_norm("ln_2", x, EPSILON);
            let hidden = net.linear("mlp.c_fc", normal, 4 * self.width).gelu_tanh();
            x = x + dropout(net.linear("mlp.c_proj", hidden, self.width));
        }
        net.layer_norm("ln_f", x, EPSILON)
    }

    /// The mean cross-entropy of the tokens that come `next`, but for those that are [`nn::IGNORED`].
    pub fn loss<'g>(
        &self,
        net: &Scope<'g>,
        tokens: Variable<'g>,
        next: Variable<'g>,
    ) -> Variable<'g> {
        nn::projected_softmax_loss(self.forward(net, tokens), self.words(net), next)
    }

    /// A score for each token that could come next, shaped `[batch, length, vocabulary]`.
    pub fn logits<'g>(&self, net: &Scope<'g>, tokens: Variable<'g>) -> Variable<'g> {
        let x = self.forward(net, tokens);
        x.matmul(self.words(net).cast(x.dtype()).transpose(0, 1))
    }

    fn words<'g>(&self, net: &Scope<'g>) -> Variable<'g> {
        net.weight(
            "transformer.wte.weight",
            [self.vocabulary, self.width],
            Init::Normal(0.02),
        )
    }
}
// ANCHOR_END: model
