use proptest::prelude::*;
use proptest::sample::select;
use scull::harness::Input;
use scull::nn::{self, Attention, Lora, Scope};
use scull::optim::{Adam, Sgd};
use scull::{DType, Error, Graph, Init, Tensor, Trainer, Variable, evaluate, feed, gradients};

use crate::common::{all_weights, assert_close, cases, doubles, ids, wave};
use crate::layered;
use crate::operators::{check_all, edge, integers};

/// Irregular lengths of real tokens, and none at all in the second example.
fn presence(batch: usize, keys: usize) -> Input {
    let is_real = |index: usize| index / keys != 1 && index % keys <= keys * 2 / 3 + index / keys;
    Input::fixed(Tensor::from_fn([batch, keys], |index| f32::from(is_real(index))).unwrap())
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn activations(n in edge(300)) {
        check_all(&[Input::values([n]).between(-6.0, 6.0)], &[
            ("gelu", |x| x[0].gelu()),
            ("gelu_tanh", |x| x[0].gelu_tanh()),
            ("silu", |x| x[0].silu()),
        ]);
    }

    #[test]
    fn norms(rows in edge(9), width in select(vec![3, 16, 17, 130])) {
        let x = Input::values([2, rows, width]).symbol(1, "rows").between(1.0, 3.0);
        check_all(&[x, Input::values([width]), Input::values([width])], &[
            ("layer", |x| nn::layer_norm(x[0], x[1], x[2], 1e-5)),
            ("rms", |x| nn::rms_norm(x[0], x[1], 1e-5) + x[2]),
        ]);
    }

    #[test]
    fn batched_products(batch in 0..4usize, m in edge(20), k in edge(130), n in edge(70)) {
        let inputs = [
            Input::values([batch, 2, m, k]).symbol(0, "batch").symbol(2, "m"),
            Input::values([batch, 1, n, k]).symbol(0, "batch"),
        ];
        check_all(&inputs, &[("broadcast", |x| x[0].batched_matmul(x[1].transpose(2, 3)))]);
    }

    #[test]
    fn attention(batch in 0..4usize, queries in edge(130), keys in edge(70), size in select(vec![1, 5, 16])) {
        let sequence = |length, name, width| Input::values([batch, length, width]).symbol(0, "batch").symbol(1, name);
        let [q, k] = [(queries, "queries"), (keys, "keys")].map(|(length, name)| sequence(length, name, 2 * size));
        let v = sequence(keys, "keys", 6);
        check_all(&[q, k, v, presence(batch, keys).symbol(0, "batch").symbol(1, "keys")], &[
            ("plain", |x| Attention::new(2).forward(x[0], x[1], x[2])),
            ("padded", |x| Attention::new(2).padding(x[3]).forward(x[0], x[1], x[2])),
        ]);
        let present = presence(batch, queries).symbol(0, "batch").symbol(1, "queries");
        check_all(&[sequence(queries, "queries", 6 * size), present], &[
            ("causal", |x| Attention::new(2).causal().forward_joined(x[0])),
            ("both", |x| Attention::new(2).causal().padding(x[1]).forward_joined(x[0])),
        ]);
    }
}

#[test]
fn projected_loss() {
    // The last has several chunks, and its bound has one more than it fills.
    for (rows, width, classes) in [
        (0, 3, 4),
        (1, 1, 1),
        (7, 17, 65),
        (70, 300, 9),
        (511, 2, 4100),
    ] {
        let mut targets = ids(rows, classes, 0);
        targets
            .iter_mut()
            .skip(2)
            .step_by(3)
            .for_each(|class| *class = nn::IGNORED);
        let inputs = [
            Input::values([rows, width]).symbol(0, "rows"),
            Input::values([classes, width]),
            integers(&[rows], &targets).symbol(0, "rows"),
        ];
        check_all(
            &inputs,
            &[("scaled", |x| {
                nn::projected_softmax_loss(x[0], x[1], x[2]) * 300.0
            })],
        );
    }
}

#[test]
fn activations_are_accurate() {
    let g = Graph::with_dtype(DType::F64);
    let points: Vec<f64> = (-1500..=1500).map(|x| f64::from(x) / 100.0).collect();
    let x = g.constant(Tensor::new([points.len()], &points).unwrap());
    let check = |y: Variable, share: fn(f64) -> f64, tolerance: f64| {
        for (x, y) in points.iter().zip(doubles(&evaluate(y, &[]).unwrap())) {
            assert!(
                (y - x * share(*x)).abs() <= tolerance * x.abs(),
                "{y} at {x}"
            );
        }
    };
    check(x.gelu(), |x| 0.5 * libm::erfc(-x / 2f64.sqrt()), 2e-7);
    check(x.silu(), |x| 1.0 / (1.0 + (-x).exp()), 1e-15);
    let by_tanh = |x: f64| {
        0.5 + 0.5 * (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()
    };
    check(x.gelu_tanh(), by_tanh, 1e-15);

    let g = Graph::new();
    let x = g.constant(Tensor::new([2], &[-1e30f32, 1e30]).unwrap());
    for y in [x.gelu(), x.gelu_tanh(), x.silu()] {
        assert_eq!(
            evaluate(y, &[]).unwrap().to_vec::<f32>().unwrap(),
            [0.0, 1e30]
        );
        assert_eq!(
            doubles(&evaluate(gradients(y.sum(), &[x])[0], &[]).unwrap()),
            [0.0, 1.0]
        );
    }
}

fn assert_same(actual: Variable, expected: Variable) {
    let [actual, expected] = [actual, expected].map(|x| doubles(&evaluate(x, &[]).unwrap()));
    assert_close(&actual, &expected, 1e-5);
}

#[test]
fn layers_equal_their_formulas() {
    let g = Graph::new();
    let [q, k, v] = ["q", "k", "v"].map(|name| g.parameter(name, [2, 5, 12], Init::Normal(1.0)));
    let [qs, ks, vs] = [q, k, v].map(|x| x.reshape([2, 5, 3, 4]).transpose(1, 2));
    let position = g.positions(5).cast(DType::F32);
    let future = position.unsqueeze(1).less(position);
    let scores = qs.batched_matmul(ks.transpose(2, 3)) / 2.0 - future * 1e9;
    let mixed = nn::softmax(scores).batched_matmul(vs).transpose(1, 2);
    assert_same(
        Attention::new(3).causal().forward(q, k, v),
        mixed.reshape([2, 5, 12]),
    );

    let table = g.parameter("table", [7, 12], Init::Normal(1.0));
    let classes = [[3, 0, 6, 1, 1], [nn::IGNORED; 5]];
    let classes = g.constant(Tensor::new([2, 5], classes.as_flattened()).unwrap());
    let logits = q.slice(0, 0..1).matmul(table.transpose(0, 1));
    let plain = nn::softmax_loss(logits, classes.slice(0, 0..1)).mean();
    assert_same(nn::projected_softmax_loss(q, table, classes), plain);

    let x = g.constant(Tensor::new([2], &[1.0f32, 7.0]).unwrap());
    let net = Scope::new(&g);
    assert_same(net.layer_norm("layer", x, 16.0), (x - 4.0) / 5.0);
    assert_same(net.rms_norm("rms", x, 11.0), x / 6.0);
}

#[test]
fn padding_changes_no_bit() {
    let attend = |length: usize| {
        let g = Graph::new();
        let joined = g.constant(Tensor::new([1, length, 24], &wave(length * 24, 0)).unwrap());
        let present = g.positions(length).cast(DType::F32).less(19.0).unsqueeze(0);
        let y = Attention::new(2).padding(present).forward_joined(joined);
        evaluate(y.slice(1, 0..19), &[]).unwrap()
    };
    assert!(attend(19) == attend(20) && attend(19) == attend(150));
}

#[test]
fn packed_sequences_stay_apart() {
    let lengths = [3, 1, 60, 70, 5];
    let positions: Vec<i64> = lengths
        .iter()
        .flat_map(|length| 0..*length as i64)
        .collect();
    let (g, count) = (Graph::new(), positions.len());
    let joined = g.parameter("joined", [1, count, 12], Init::Normal(1.0));
    for attention in [Attention::new(2), Attention::new(2).causal()] {
        let mut end = 0;
        let alone = lengths.map(|length| {
            end += length;
            attention.forward_joined(joined.slice(1, end - length..end))
        });
        let packed = attention.packed(g.constant(Tensor::new([1, count], &positions).unwrap()));
        assert!(
            evaluate(packed.forward_joined(joined), &[]).unwrap()
                == evaluate(Variable::concat(&alone, 1), &[]).unwrap()
        );
    }
    // The second row starts in the middle of a sequence.
    let positions = [&positions[..], &positions[10..], &positions[..10]].concat();
    check_all(
        &[
            Input::values([2, count, 12]),
            integers(&[2, count], &positions),
        ],
        &[
            ("packed", |x| {
                Attention::new(2).packed(x[1]).forward_joined(x[0])
            }),
            ("causal", |x| {
                Attention::new(2).causal().packed(x[1]).forward_joined(x[0])
            }),
        ],
    );
}

#[test]
fn large_intermediates_never_exist() {
    let mebibytes = |length: usize, [classes, width]: [usize; 2], frozen: bool| {
        let g = Graph::new();
        let tokens = g.input("tokens", DType::I64, [1, length]);
        let words = g.parameter("words", [classes, width], Init::Zeros);
        let joined = Scope::new(&g).linear("qkv", words.lookup(tokens), 3 * width);
        let loss =
            nn::projected_softmax_loss(Attention::new(4).forward_joined(joined), words, tokens);
        let builder = Trainer::builder(loss, Sgd::new(0.1)).threads(1);
        let plan = builder.freeze(frozen.then_some(words)).plan().unwrap();
        (plan.activations + plan.scratch) >> 20
    };
    // One head's scores are 256 MiB, and so are the logits.
    assert!(mebibytes(8192, [8192, 16], false) < 24);
    // The table is 64 MiB.
    assert!((64..70).contains(&mebibytes(8, [65536, 256], false)));
    assert!(mebibytes(8, [65536, 256], true) < 6);
}

#[test]
fn bad_input_is_named() {
    let g = Graph::new();
    let (loss, mut batch) = layered::transformer(&g);
    let mut trainer = Trainer::new(loss, Sgd::new(0.1)).unwrap();
    let before = all_weights(&trainer);
    for class in [300, -1] {
        batch[1].1.as_mut_slice::<i64>().unwrap()[279] = class;
        let error = trainer.step(&layered::feeds(&batch)).unwrap_err();
        assert!(
            matches!(&error, Error::Batch(text) if text.contains(&format!("class {class} "))),
            "{error}"
        );
    }
    assert!(all_weights(&trainer) == before);

    let mistakes: [(&str, layered::Layer); 10] = [
        ("heads must divide", |x| Attention::new(5).forward(x, x, x)),
        ("heads must divide", |x| Attention::new(0).forward(x, x, x)),
        ("as many queries as keys", |x| {
            Attention::new(2).causal().forward(x.slice(1, 0..2), x, x)
        }),
        ("[batch, keys]", |x| {
            Attention::new(2).padding(x).forward(x, x, x)
        }),
        ("[batch, length, width]", |x| {
            Attention::new(2).forward(x.flatten(), x, x)
        }),
        ("three equal parts", |x| Attention::new(2).forward_joined(x)),
        ("left columns", |x| x.batched_matmul(x)),
        ("each class", |x| {
            nn::projected_softmax_loss(x, x.sum_axis(0), x.cast(DType::I64))
        }),
        ("one number for each", |x| nn::layer_norm(x, x, x, 1e-5)),
        ("another shape", |x| {
            Scope::new(x.graph()).weight("x", [1], Init::Zeros)
        }),
    ];
    for (rule, build) in mistakes {
        let g = Graph::new();
        build(g.parameter("x", [2, 3, 8], Init::Zeros));
        let error = g.verify().unwrap_err().to_string();
        assert!(error.contains(rule) && error.contains(file!()), "{error}");
    }
}

#[test]
fn lora_trains_only_its_own() {
    fn model<'g>(net: &Scope<'g>, x: Variable<'g>) -> Variable<'g> {
        (0..16).fold(x, |x, layer| {
            x + net.at(layer).linear("dense", x.tanh(), 256)
        })
    }
    let data = wave(4 * 256, 0);
    let feeds = [feed("x", &data)];
    for base in [DType::F32, DType::F16, DType::BF16] {
        let (g, plain) = (Graph::new(), Graph::new());
        let net = Scope::new(&g).lora(Lora {
            base,
            ..Lora::new(4)
        });
        let y = model(&net, g.input("x", DType::F32, [4, 256]));
        let expected = model(&Scope::new(&plain), plain.input("x", DType::F32, [4, 256]));
        let [first, expected] = [y, expected].map(|y| doubles(&evaluate(y, &feeds).unwrap()));
        assert_close(
            &first,
            &expected,
            if base == DType::F32 { 0.0 } else { 0.05 },
        );

        let mut trainer = Trainer::new(y.square().mean(), Adam::new(0.001)).unwrap();
        let before = all_weights(&trainer);
        let losses = [0; 5].map(|_| trainer.step(&feeds).unwrap());
        assert!(losses[4] < losses[0]);
        for (name, before) in trainer.weights().names().iter().zip(before) {
            assert_eq!(
                trainer.weights().get(name).unwrap() != before,
                name.contains("lora"),
                "{name}"
            );
        }
        let (plan, matrix) = (trainer.plan(), 256 * 256);
        assert!(plan.weights < 18 * matrix * base.size() && plan.activations < 3 * matrix * 4);
    }
    check_all(
        &[Input::values([4, 5])],
        &[("lora", |x| {
            let lora = Lora {
                base: DType::BF16,
                ..Lora::new(2)
            };
            Scope::new(x[0].graph()).lora(lora).linear("dense", x[0], 3)
        })],
    );
}

#[test]
fn settings_change_no_bit() {
    layered::assert_settings_change_no_bit(layered::transformer);
}

#[test]
fn layers_follow_shards() {
    for problem in [layered::transformer, layered::convolutional] {
        let g = Graph::new();
        let (loss, batch) = problem(&g);
        let examples = g.find(batch[0].0).unwrap().dim(0);
        let [(whole, expected), (cut, losses)] = [1, 3].map(|shards| {
            let builder = Trainer::builder(loss, Sgd::new(0.01));
            let mut trainer = builder
                .parallel(scull::Parallel::new(examples, shards))
                .build()
                .unwrap();
            let count = |name| trainer.text().matches(name).count();
            let layers = ["= attention", "= projected_loss", "= conv2d", "_pool2d"].map(count);
            (
                layers,
                [0; 3].map(|_| trainer.step(&layered::feeds(&batch)).unwrap()),
            )
        });
        assert_eq!(cut, whole.map(|count| 3 * count));
        assert_close(&losses, &expected, 1e-4);
    }
}
