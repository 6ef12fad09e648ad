//! Networks whose tensors live in different patterns, for the planners' tests and their benchmark.

use std::sync::{Arc, Mutex};

use scull::memory::{Block, Planner};
use scull::optim::Adam;
use scull::{DType, Graph, Init, Settings, Trainer, Variable, nn};

/// Builds a network, and gives its loss.
pub type Network = fn(&Graph) -> Variable<'_>;

pub fn all() -> [(&'static str, Network); 8] {
    [
        ("funnel", |g| {
            loss(nn::mlp(input(g, 784), "layer", &[256, 128, 10]))
        }),
        ("deep", |g| {
            loss(nn::mlp(input(g, 512), "layer", &[512; 32]))
        }),
        ("tables", tables),
        ("4 residual blocks", |g| residual(g, 4)),
        ("96 residual blocks", |g| residual(g, 96)),
        ("hourglass", hourglass),
        ("densely connected", densely_connected),
        ("recurrent", recurrent),
    ]
}

/// The compiler's own planner, which also keeps the blocks that it was last given.
#[derive(Debug, Default)]
struct Recorder(Mutex<Vec<Block>>);

impl Planner for Recorder {
    fn place(&self, blocks: &[Block]) -> Vec<usize> {
        *self.0.lock().unwrap() = blocks.to_vec();
        Settings::default().planner.place(blocks)
    }
}

/// The blocks of the network's training step, and the size of their arena.
pub fn compile(network: Network) -> (Vec<Block>, usize) {
    let (g, recorder) = (Graph::new(), Arc::new(Recorder::default()));
    let settings = Settings {
        planner: recorder.clone(),
        ..Settings::default()
    };
    let builder = Trainer::builder(network(&g), Adam::new(0.01));
    let arena = builder.settings(settings).plan().unwrap().activations;
    (std::mem::take(&mut recorder.0.lock().unwrap()), arena)
}

const BATCH: usize = 1000;

fn input(g: &Graph, width: usize) -> Variable<'_> {
    g.input("x", DType::F32, [BATCH, width])
}

fn loss(logits: Variable<'_>) -> Variable<'_> {
    nn::softmax_loss(logits, logits.graph().input("class", DType::I64, [BATCH])).mean()
}

fn tables(g: &Graph) -> Variable<'_> {
    let field = |index: usize| {
        let shape = [1000 + 5000 * index, 4 << (index % 4)];
        let table = g.parameter(&format!("table{index}"), shape, Init::Zeros);
        table.lookup(g.input(&format!("ids{index}"), DType::I64, [BATCH]))
    };
    let fields: Vec<_> = (0..26).map(field).chain([input(g, 13)]).collect();
    loss(nn::mlp(Variable::concat(&fields, 1), "top", &[256, 128, 2]))
}

fn normalized(x: Variable<'_>) -> Variable<'_> {
    let centred = x - x.mean_axis(1).unsqueeze(1);
    centred / (centred.square().mean_axis(1).unsqueeze(1) + 1e-5).sqrt()
}

/// Each block mixes through a softmax, and then through a wide layer.
fn residual(g: &Graph, blocks: usize) -> Variable<'_> {
    let mut x = input(g, 256);
    for block in 0..blocks {
        let scores = nn::mlp(normalized(x), &format!("scores{block}"), &[640]);
        x = x + nn::mlp(nn::softmax(scores), &format!("mix{block}"), &[256]);
        let wide = nn::mlp(normalized(x), &format!("wide{block}"), &[1024, 256]);
        x = x + nn::dropout(wide, 0.1);
    }
    loss(nn::mlp(x, "head", &[2000]))
}

/// The way up reads every layer of the way down.
fn hourglass(g: &Graph) -> Variable<'_> {
    let (mut x, mut skips) = (input(g, 900), Vec::new());
    for width in [700, 500, 380, 250, 130, 70, 30] {
        x = nn::mlp(x, &format!("down{width}"), &[width, width]).tanh();
        skips.push((x, width));
    }
    for (skip, width) in skips.into_iter().rev() {
        let joined = Variable::concat(&[normalized(x), skip], 1);
        x = nn::mlp(joined, &format!("up{width}"), &[2 * width, width]).sigmoid();
    }
    loss(x)
}

fn densely_connected(g: &Graph) -> Variable<'_> {
    let mut layers = vec![input(g, 64)];
    for layer in 0..16 {
        let all = normalized(Variable::concat(&layers, 1));
        layers.push(nn::mlp(all, &format!("layer{layer}"), &[128, 32]));
    }
    loss(Variable::concat(&layers, 1))
}

/// An LSTM, unrolled over 24 steps.
fn recurrent(g: &Graph) -> Variable<'_> {
    let (x, gates) = (input(g, 25 * 96), nn::Linear::new(g, "gates", 192, 384));
    let part = |whole, index: usize| Variable::slice(whole, 1, 96 * index..96 * (index + 1));
    let (mut hidden, mut cell) = (part(x, 0), part(x, 0));
    for step in 1..25 {
        let all = gates.forward(Variable::concat(&[part(x, step), hidden], 1));
        cell = cell * part(all, 0).sigmoid() + part(all, 1).sigmoid() * part(all, 2).tanh();
        hidden = part(all, 3).sigmoid() * cell.tanh();
    }
    loss(hidden)
}
