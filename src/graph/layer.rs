//! The primitives of transformers and convolutional networks, and their rules.
//!
//! Each is applied by one function, which also gives it its gradient.

use super::ir::{Node, Value};
use super::op::Op;
use super::rules::{Rule, broadcast, require, same_dtype};
use super::window::Sweep;
use super::{Dim, Graph, Type, Variable};
use crate::DType;

/// A class that a projected loss skips. It is the one that PyTorch's data sets use.
pub const IGNORED: i64 = -100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    /// The integers below a size.
    Positions(Dim),
    BatchedMatMul,
    /// Queries, keys, values, and which keys are present if some are not.
    Attention(Heads),
    /// The result's gradient and then the same, to the gradients of queries, keys and values.
    AttentionGradient(Heads),
    /// Rows, a table, and each row's class and share. Gives each row's loss, the gradients of their
    /// weighted sum for the rows and for the table, and room for the logits of `chunk` rows. A gradient
    /// that is not wanted is empty.
    ProjectedLoss {
        chunk: usize,
        gradients: [bool; 2],
    },
    /// Images and a weight, in so many groups.
    Convolution(Sweep, usize),
    /// The result's gradient and the weight.
    ImageGradient(Sweep, usize),
    /// The result's gradient and the images, to so many partial sums.
    WeightGradient(Sweep, usize, usize),
    /// By maximum it also gives which element of the window won.
    Pool(Sweep, Pooled),
    /// The result's gradient, and the winners if there are any.
    PoolGradient(Sweep, Pooled),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heads {
    pub count: usize,
    pub causal: bool,
    /// Whether the last input is positions, and not which keys are present.
    pub packed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pooled {
    Max,
    Mean,
}

impl Layer {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Positions(_) => "positions",
            Self::BatchedMatMul => "batched_matmul",
            Self::Attention(_) => "attention",
            Self::AttentionGradient(_) => "attention_gradient",
            Self::ProjectedLoss { .. } => "projected_loss",
            Self::Convolution(..) => "conv2d",
            Self::ImageGradient(..) => "conv2d_image_gradient",
            Self::WeightGradient(..) => "conv2d_weight_gradient",
            Self::Pool(_, Pooled::Max) => "max_pool2d",
            Self::Pool(_, Pooled::Mean) => "mean_pool2d",
            Self::PoolGradient(_, Pooled::Max) => "max_pool2d_gradient",
            Self::PoolGradient(_, Pooled::Mean) => "mean_pool2d_gradient",
        }
    }

    /// The name, and what the types do not show.
    pub(super) fn text(self) -> String {
        let name = self.name();
        match self {
            Self::Positions(_) | Self::BatchedMatMul | Self::ProjectedLoss { .. } => name.into(),
            Self::Attention(heads) | Self::AttentionGradient(heads) => {
                let causal = if heads.causal { " causal" } else { "" };
                let packed = if heads.packed { " packed" } else { "" };
                format!("{name} {} heads{causal}{packed}", heads.count)
            }
            Self::Convolution(sweep, groups)
            | Self::ImageGradient(sweep, groups)
            | Self::WeightGradient(sweep, groups, _) => format!("{name} {sweep} groups {groups}"),
            Self::Pool(sweep, _) | Self::PoolGradient(sweep, _) => format!("{name} {sweep}"),
        }
    }

    /// Whether its kernels read an input through any strides.
    pub(crate) fn reads_strided(self, position: usize) -> bool {
        match self {
            Self::BatchedMatMul => true,
            Self::Attention(_) => position < 3,
            Self::AttentionGradient(_) => position < 4,
            _ => false,
        }
    }

    /// The images, the weight and the outputs of a convolution's node, or their gradients.
    pub(crate) fn convolved(self, node: &Node) -> [Value; 3] {
        let (first, second, result) = (node.inputs[0], node.inputs[1], node.results[0]);
        match self {
            Self::ImageGradient(..) => [result, second, first],
            Self::WeightGradient(..) => [second, result, first],
            _ => [first, second, result],
        }
    }

    /// The same, without the work for results that nothing reads.
    pub(crate) fn narrowed(self, is_read: impl Fn(usize) -> bool) -> Self {
        match self {
            Self::ProjectedLoss { chunk, .. } => Self::ProjectedLoss {
                chunk,
                gradients: [is_read(1), is_read(2)],
            },
            other => other,
        }
    }

    /// The functions that apply the primitives over images have checked their sizes.
    pub(super) fn types(self, x: &[&Type]) -> Rule<Vec<Type>> {
        let shaped = |shape: &[Dim]| Type::dense(x[0].dtype, shape);
        let images = |[height, width]: [usize; 2], channels| {
            shaped(&[x[0].shape[0], height.into(), width.into(), channels])
        };
        Ok(match self {
            Self::Positions(count) => vec![Type::dense(DType::I64, [count])],
            Self::BatchedMatMul => vec![batched_matmul(x)?],
            Self::Attention(heads) => vec![attention(heads, x)?],
            Self::AttentionGradient(_) => x[1..4].iter().copied().cloned().collect(),
            Self::ProjectedLoss { chunk, gradients } => {
                same_dtype(&x[..2])?;
                require(x[2].dtype == DType::I64, "the classes must be integers")?;
                let gradient = |of: usize| match gradients[of] {
                    true => x[of].clone(),
                    false => shaped(&[Dim::ZERO]),
                };
                let logits = shaped(&[chunk.into(), x[1].shape[0]]);
                vec![shaped(&x[2].shape), gradient(0), gradient(1), logits]
            }
            Self::Convolution(sweep, _) => {
                same_dtype(x)?;
                vec![images(sweep.stops, x[1].shape[3])]
            }
            Self::ImageGradient(sweep, groups) => vec![images(sweep.image, x[1].shape[2] * groups)],
            Self::WeightGradient(sweep, groups, sums) => {
                let [height, width] = sweep.window.size;
                let [outputs, inputs] = [0, 1].map(|input| x[input].shape[3].factor());
                vec![Type::dense(
                    x[0].dtype,
                    [sums, height, width, inputs / groups, outputs],
                )]
            }
            Self::Pool(sweep, pooled) => {
                let result = images(sweep.stops, x[0].shape[3]);
                let winners = (pooled == Pooled::Max).then(|| result.clone());
                [result].into_iter().chain(winners).collect()
            }
            Self::PoolGradient(sweep, _) => vec![images(sweep.image, x[0].shape[3])],
        })
    }
}

fn batched_matmul(x: &[&Type]) -> Rule<Type> {
    let ([left @ .., rows, depth], [right @ .., inner, columns]) =
        (&x[0].shape[..], &x[1].shape[..])
    else {
        return Err("each operand needs at least two axes".into());
    };
    require(depth == inner, "the left columns must equal the right rows")?;
    let shape = [broadcast(left, right)?, vec![*rows, *columns]].concat();
    Ok(Type::dense(same_dtype(x)?, shape))
}

fn attention(heads: Heads, x: &[&Type]) -> Rule<Type> {
    let shapes = [0, 1, 2].map(|input| &x[input].shape[..]);
    let [&[batch, queries, width], &[_, keys, _], &[_, _, mixed]] = shapes else {
        return Err("queries, keys and values are each [batch, length, width]".into());
    };
    require(
        shapes[1] == [batch, keys, width] && shapes[2] == [batch, keys, mixed],
        "the keys need the queries' batch and width, and the values' batch and length",
    )?;
    let divides = |width: Dim| {
        width
            .as_constant()
            .and_then(|width| width.checked_rem(heads.count))
            == Some(0)
    };
    require(
        divides(width) && divides(mixed),
        "the number of heads must divide the widths",
    )?;
    require(
        !(heads.causal || heads.packed) || queries == keys,
        "causal or packed attention needs as many queries as keys",
    )?;
    require(
        x.get(3)
            .is_none_or(|present| present.shape == [batch, keys]),
        "the padding mask, or the positions, must be [batch, keys]",
    )?;
    Ok(Type::dense(same_dtype(x)?, [batch, queries, mixed]))
}

impl Graph {
    /// The integers from 0 up to `count`, as `i64`.
    #[track_caller]
    pub fn positions(&self, count: impl Into<Dim>) -> Variable<'_> {
        self.apply(Op::Layer(Layer::Positions(count.into())), &[])
    }

    /// The first results of a layer's primitive.
    #[track_caller]
    pub(crate) fn layer<const N: usize>(
        &self,
        layer: Layer,
        inputs: &[Variable],
    ) -> [Variable<'_>; N] {
        let results = self.push(Op::Layer(layer), inputs);
        std::array::from_fn(|index| {
            results
                .as_ref()
                .map_or(self.stand_in(), |results| results[index])
        })
    }
}

impl Variable<'_> {
    /// Multiplies `[..., m, k]` by `[..., k, n]`, matrix by matrix. The leading axes broadcast.
    #[track_caller]
    pub fn batched_matmul(self, right: Self) -> Self {
        let [mut product] = self.graph.layer(Layer::BatchedMatMul, &[self, right]);
        // Products of vectors are too small to take one by one, so they are element-wise, and the
        // primitive has only checked their shapes.
        if product.value.is_some() {
            match [self.dim(-1), right.dim(-1)] {
                [Dim::ONE, _] => product = self * right,
                [_, Dim::ONE] if self.dim(-2) == Dim::ONE => {
                    product = (self * right.transpose(-2, -1)).sum_axis(-1).unsqueeze(-1)
                }
                _ => {}
            }
        }
        product.with_gradient([self, right], |[left, right], _, upstream| {
            [
                upstream.batched_matmul(right.transpose(-2, -1)),
                left.transpose(-2, -1).batched_matmul(upstream),
            ]
        })
    }
}
