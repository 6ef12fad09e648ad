//! Attention with several heads.

use crate::Variable;
use crate::graph::layer::{Heads, Layer};

/// For each head, `softmax(queries * keysᵀ / sqrt(its width)) * values`, without storing the scores.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Attention<'g> {
    heads: Heads,
    present: Option<Variable<'g>>,
}

impl<'g> Attention<'g> {
    /// Each head takes an equal part of the last axis. Every query sees every key.
    pub fn new(heads: usize) -> Self {
        Self {
            heads: Heads {
                count: heads,
                causal: false,
                packed: false,
            },
            present: None,
        }
    }

    /// Hides from each query the keys that come after it.
    pub fn causal(mut self) -> Self {
        self.heads.causal = true;
        self
    }

    /// Hides the keys at which `present`, shaped `[batch, keys]`, is zero.
    pub fn padding(mut self, present: Variable<'g>) -> Self {
        (self.present, self.heads.packed) = (Some(present), false);
        self
    }

    /// In place of padding, for sequences that lie end to end. One starts at each zero of `positions`, shaped
    /// `[batch, keys]`, and a query sees only its own.
    pub fn packed(mut self, positions: Variable<'g>) -> Self {
        (self.present, self.heads.packed) = (Some(positions), true);
        self
    }

    /// Each argument is `[batch, length, width]`. The result has the queries' length and the values' width.
    #[track_caller]
    pub fn forward(
        self,
        queries: Variable<'g>,
        keys: Variable<'g>,
        values: Variable<'g>,
    ) -> Variable<'g> {
        let (heads, is_padded) = (self.heads, self.present.is_some());
        let (y, present) = self.apply([queries, keys, values]);
        y.with_gradient(
            [queries, keys, values, present],
            move |[q, k, v, present], _, upstream| {
                let [q, k, v] = gradients(heads, upstream, [q, k, v], is_padded.then_some(present));
                [q, k, v, present]
            },
        )
    }

    /// The same, for queries, keys and values that lie side by side along the last axis.
    #[track_caller]
    pub fn forward_joined(self, joined: Variable<'g>) -> Variable<'g> {
        let (heads, is_padded) = (self.heads, self.present.is_some());
        let Some(width) = joined.dim(-1).as_constant().filter(|width| width % 3 == 0) else {
            let rule = "the last axis must have three equal parts";
            return joined.graph().refuse("attention", &[joined], rule);
        };
        let (y, present) = self.apply(thirds(joined, width / 3));
        // The slices' own rule would pad each gradient with zeros, and add the three.
        y.with_gradient([joined, present], move |[joined, present], _, upstream| {
            let parts = gradients(
                heads,
                upstream,
                thirds(joined, width / 3),
                is_padded.then_some(present),
            );
            [Variable::concat(&parts, -1), present]
        })
    }

    /// Also gives the mask, or a stand-in for it, with no gradient.
    #[track_caller]
    fn apply(self, parts: [Variable<'g>; 3]) -> (Variable<'g>, Variable<'g>) {
        let present = self.present.map(|present| present.cast(parts[0].dtype()));
        let inputs: Vec<_> = parts.into_iter().chain(present).collect();
        let [y] = parts[0]
            .graph()
            .layer(Layer::Attention(self.heads), &inputs);
        (y, present.unwrap_or(y).detach())
    }
}

fn thirds(joined: Variable<'_>, width: usize) -> [Variable<'_>; 3] {
    [0, 1, 2].map(|part| joined.slice(-1, part * width..(part + 1) * width))
}

fn gradients<'g>(
    heads: Heads,
    upstream: Variable<'g>,
    parts: [Variable<'g>; 3],
    present: Option<Variable<'g>>,
) -> [Variable<'g>; 3] {
    let inputs: Vec<_> = [upstream].into_iter().chain(parts).chain(present).collect();
    upstream
        .graph()
        .layer(Layer::AttentionGradient(heads), &inputs)
}
