//! Small models that use every layer, with tiles enough for several threads.

use scull::nn::{self, Attention, Scope, Window};
use scull::optim::AdamW;
use scull::{DType, Graph, Init, Settings, Tensor, Trainer, Variable};

use crate::common::{all_weights, ids, wave};

/// A loss, and a batch for it.
pub type Problem<'g> = (Variable<'g>, Vec<(&'static str, Tensor)>);

pub type Layer = for<'g> fn(Variable<'g>) -> Variable<'g>;

pub fn transformer(g: &Graph) -> Problem<'_> {
    let (batch, length) = (g.symbol("batch", 5), g.symbol("length", 80));
    let [tokens, next] = ["tokens", "next"].map(|name| g.input(name, DType::I64, [batch, length]));
    let net = Scope::new(g);
    let words = net.weight("words", [300, 48], Init::Normal(0.1));
    let places = net.weight("places", [80, 48], Init::Normal(0.1));
    let mut x = words.lookup(tokens) + places.lookup(g.positions(length));
    for block in 0..4 {
        let net = net.at(block);
        let joined = net.linear("qkv", net.layer_norm("before", x, 1e-5), 3 * 48);
        x = x + Attention::new(3).causal().forward_joined(joined);
        let hidden = net.linear("up", net.rms_norm("between", x, 1e-5), 200);
        x = x + nn::dropout(net.linear("down", hidden.gelu(), 48), 0.1);
    }
    let drawn = |phase| Tensor::new([4, 70], &ids(280, 300, phase)).unwrap();
    (
        nn::projected_softmax_loss(x, words, next),
        vec![("tokens", drawn(0)), ("next", drawn(1))],
    )
}

pub fn convolutional(g: &Graph) -> Problem<'_> {
    let batch = g.symbol("batch", 12);
    let (net, same) = (Scope::new(g), Window::new(3).padding(1));
    let images = g.input("images", DType::F32, (batch, 20, 20, 3));
    let mut x = nn::max_pool2d(net.conv2d("stem", images, 24, same), same.stride(2));
    for block in 0..6 {
        let net = net.at(block);
        x = (x + net.batch_norm("norm", net.conv2d("conv", x, 24, same))).relu();
    }
    let pooled = nn::mean_pool2d(x, Window::new(10)).reshape((batch, 24));
    let class = g.input("class", DType::I64, [batch]);
    (
        nn::softmax_loss(net.linear("head", pooled, 5), class).mean(),
        vec![
            (
                "images",
                Tensor::new([9, 20, 20, 3], &wave(10_800, 0)).unwrap(),
            ),
            ("class", Tensor::new([9], &ids(9, 5, 0)).unwrap()),
        ],
    )
}

pub fn feeds<'a>(batch: &'a [(&str, Tensor)]) -> Vec<scull::Feed<'a>> {
    let feeds = batch.iter().map(|(name, data)| scull::feed(name, data));
    feeds.collect()
}

/// Trains a few steps under each kind of setting, and requires the same weights.
pub fn assert_settings_change_no_bit(problem: fn(&Graph) -> Problem<'_>) {
    let g = Graph::new();
    let (loss, batch) = problem(&g);
    let train = |settings: Settings| {
        let builder = Trainer::builder(loss, AdamW::new(0.01, 0.1)).settings(settings);
        let mut trainer = builder.build().unwrap();
        let losses = [0; 3].map(|_| trainer.step(&feeds(&batch)).unwrap());
        assert!(losses[2] < losses[0]);
        (trainer.plan().clone(), all_weights(&trainer))
    };
    let on = |threads| Settings {
        threads,
        ..Settings::default()
    };
    let (plan, expected) = train(on(1));
    assert!(train(on(3)).1 == expected);
    assert!(
        train(Settings {
            fuse: false,
            poison: true,
            ..on(1)
        })
        .1 == expected
    );
    let memory = Some((16 << 20) + plan.total() - plan.activations / 3);
    let (plan, weights) = train(Settings {
        memory,
        poison: true,
        ..on(1)
    });
    assert!(plan.extra_work > 0.0 && weights == expected);
}
