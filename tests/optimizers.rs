use std::collections::BTreeMap;

use proptest::prelude::*;
use scull::formats::Archive;
use scull::optim::{
    Adagrad, Adam, AdamW, Decay, Ftrl, LazyAdam, Momentum, Optimizer, RmsProp, RowWiseAdagrad, Sgd,
    schedule,
};
use scull::{
    Bags, DType, Error, Graph, Init, Keyed, Predictor, Tensor, Trainer, TrainerBuilder, Variable,
    Weights, feed, nn,
};

use crate::common::{
    MixedBatch, all_weights, assert_close, cases, doubles, ids, mixed_model, wave,
};

fn optimizer(name: &str) -> Box<dyn Optimizer> {
    match name {
        "sgd" | "cosine" => Box::new(Sgd::new(0.1)),
        "momentum" => Box::new(Momentum::new(0.02, 0.9)),
        "nesterov" => Box::new(Momentum {
            nesterov: true,
            ..Momentum::new(0.02, 0.9)
        }),
        "adagrad" | "clipped" => Box::new(Adagrad::new(0.1)),
        "adagrad_l2" => Box::new(Adagrad::new(0.1).with_decay(Decay::L2(0.1))),
        "row_wise" => Box::new(RowWiseAdagrad::new(0.1)),
        "rmsprop" => Box::new(RmsProp::new(0.01)),
        "rmsprop_centered" => Box::new(RmsProp {
            centered: true,
            momentum: 0.5,
            ..RmsProp::new(0.01)
        }),
        "adam" => Box::new(Adam::new(0.05)),
        "adamw" => Box::new(AdamW::new(0.05, 0.1)),
        "lazy_adam" => Box::new(LazyAdam::new(0.05)),
        "ftrl" => Box::new(Ftrl {
            l1: 0.3,
            l2: 0.1,
            ..Ftrl::new(0.5)
        }),
        _ => panic!("no optimizer is called {name}"),
    }
}

fn table_of(trainer: &Trainer) -> Vec<f64> {
    doubles(&trainer.weights().get("table").unwrap())
}

/// The problem and the results that `data/optimizers/record_steps.py` wrote.
#[derive(serde::Deserialize)]
struct Recorded {
    table: Vec<f32>,
    ids: Vec<Vec<i64>>,
    targets: Vec<Vec<f32>>,
    results: BTreeMap<String, Vec<f64>>,
}

impl Recorded {
    fn read() -> Self {
        serde_json::from_slice(&std::fs::read("tests/data/optimizers/recorded.json").unwrap())
            .unwrap()
    }

    fn train(
        &self,
        optimizer: impl Optimizer,
        adjust: impl Fn(TrainerBuilder) -> TrainerBuilder,
    ) -> Vec<f64> {
        let g = Graph::new();
        let table = g.parameter(
            "table",
            [8, 4],
            Init::Tensor(Tensor::new([8, 4], &self.table).unwrap()),
        );
        let rows = table.lookup(g.input("ids", DType::I64, [4]));
        let loss = nn::squared_loss(rows, g.input("target", DType::F32, [4, 4])).sum() * 0.5;
        let mut trainer = adjust(Trainer::builder(loss, optimizer)).build().unwrap();
        for (ids, target) in self.ids.iter().zip(&self.targets) {
            trainer
                .step(&[feed("ids", ids), feed("target", target)])
                .unwrap();
        }
        table_of(&trainer)
    }
}

#[test]
fn match_other_frameworks() {
    let recorded = Recorded::read();
    assert_eq!((recorded.ids.len(), recorded.results.len()), (20, 14));
    for (name, expected) in &recorded.results {
        let actual = recorded.train(optimizer(name), |builder| match name.as_str() {
            "clipped" => builder.clip_norm(3.0),
            "cosine" => builder.schedule(schedule::cosine(20)),
            _ => builder,
        });
        let worst = actual
            .iter()
            .zip(expected)
            .map(|(a, e)| (a - e).abs())
            .fold(0.0, f64::max);
        assert!(worst <= 1e-5, "{name} is off by {worst}");
    }
}

#[test]
fn lazy_ones_match_a_loop() {
    // Each takes the step, a weight's gradient, the weight and its two states.
    type Rule = fn(i32, f64, &mut [f64; 3]);
    let adam: Rule = |step, g, [w, m, v]| {
        (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
        *w -= 0.05 * *m
            / (1.0 - 0.9f64.powi(step))
            / ((*v / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8);
    };
    let ftrl: Rule = |_, g, [w, n, z]| {
        let root = (*n + g * g).sqrt();
        (*z, *n) = (*z + g - *w * (root - n.sqrt()) / 0.5, *n + g * g);
        *w = if z.abs() > 0.3 {
            (0.3 * z.signum() - *z) / (root / 0.5 + 0.2)
        } else {
            0.0
        };
    };
    let decayed: Rule = |_, g, [w, ..]| *w = *w * (1.0 - 0.1 * 0.5) - 0.1 * g;
    let lazy_decay = Box::new(Sgd::new(0.1).with_decay(Decay::Lazy(0.5)));
    let recorded = Recorded::read();
    for (optimizer, rule) in [
        (optimizer("lazy_adam"), adam),
        (optimizer("ftrl"), ftrl),
        (lazy_decay, decayed),
    ] {
        let mut weights: Vec<_> = recorded
            .table
            .iter()
            .map(|w| [f64::from(*w), 0.0, 0.0])
            .collect();
        for (step, (ids, target)) in (1..).zip(recorded.ids.iter().zip(&recorded.targets)) {
            let mut gradients = BTreeMap::new();
            for (position, target) in target.iter().enumerate() {
                let at = ids[position / 4] as usize * 4 + position % 4;
                *gradients.entry(at).or_insert(0.0) += weights[at][0] - f64::from(*target);
            }
            gradients
                .into_iter()
                .for_each(|(at, gradient)| rule(step, gradient, &mut weights[at]));
        }
        let expected: Vec<_> = weights.iter().map(|weight| weight[0]).collect();
        assert_close(
            &recorded.train(optimizer, |builder| builder),
            &expected,
            1e-5,
        );
    }
}

#[derive(Clone, Copy, Debug)]
struct Problem {
    height: usize,
    width: usize,
    count: usize,
    tied: bool,
    clipped: bool,
}

impl Problem {
    /// Reads the table twice, once with id 0 as padding, by lookups or by products with one-hot rows.
    fn train(self, optimizer: impl Optimizer, sparse: bool) -> Vec<f64> {
        let Self {
            height,
            width,
            count,
            ..
        } = self;
        let g = Graph::with_dtype(DType::F64);
        let batch = g.symbol("batch", count);
        let table = g.parameter("table", [height, width], Init::Normal(1.0));
        let (single, pair) = (
            g.input("single", DType::I64, [batch]),
            g.input("pair", DType::I64, (batch, 2)),
        );
        let mut rows = if sparse {
            table.lookup(single) * table.bag_sum(Bags::fixed(pair).padding(0))
        } else {
            let counts = pair
                .one_hot(height)
                .mask(pair.cast(DType::F64).unsqueeze(-1))
                .sum_axis(1);
            single.one_hot(height).matmul(table) * counts.matmul(table)
        };
        if self.tied {
            rows = rows.matmul(table.transpose(0, 1));
        }
        let loss = (rows + g.parameter("bias", [], Init::Constant(0.3)))
            .tanh()
            .mean();
        let builder = Trainer::builder(loss, optimizer);
        let mut trainer = if self.clipped {
            builder.clip_norm(0.01)
        } else {
            builder
        }
        .build()
        .unwrap();
        for (step, count) in [count, 0, count / 2, count].into_iter().enumerate() {
            let (single, pair) = (ids(count, height, step), ids(2 * count, height, step + 9));
            trainer
                .step(&[feed("single", &single), feed("pair", &pair)])
                .unwrap();
        }
        all_weights(&trainer).iter().flat_map(doubles).collect()
    }
}

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn sparse_equals_dense(
        name in prop::sample::select(&["sgd", "momentum", "nesterov", "adagrad", "row_wise", "rmsprop", "rmsprop_centered", "adam"]),
        decay in prop::sample::select(&[Decay::None, Decay::Decoupled(0.7), Decay::L2(0.1)]),
        (height, width, count) in (1..90usize, prop_oneof![1 => Just(1), 3 => 1..40usize], 0..200usize),
        (tied, clipped) in (prop::bool::weighted(0.2), any::<bool>()),
    ) {
        let problem = Problem { height, width, count, tied, clipped };
        let [sparse, dense] = [true, false].map(|sparse| problem.train(optimizer(name).with_decay(decay), sparse));
        assert_close(&sparse, &dense, 1e-7);
    }
}

fn one_lookup(g: &Graph, height: usize, init: Init) -> (Variable<'_>, Variable<'_>) {
    let table = g.parameter("table", [height, 2], init);
    (
        table,
        table.lookup(g.input("ids", DType::I64, [g.symbol("count", 4)])),
    )
}

#[test]
fn decay_is_settled_for_every_reader() {
    let g = Graph::new();
    let (table, rows) = one_lookup(&g, 50, Init::Normal(1.0));
    let decayed = Adagrad::new(0.1).with_decay(Decay::Decoupled(0.5));
    let [mut watched, mut alone] =
        [(); 2].map(|()| Trainer::new(rows.square().sum(), decayed).unwrap());
    assert!(watched.text().contains("touched rows"));
    let mut predictor = watched.predictor([table, rows]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    let first = table_of(&watched);
    for step in 1..=10 {
        let ids = ids(4, 40, step as usize);
        watched.step(&[feed("ids", &ids)]).unwrap();
        alone.step(&[feed("ids", &ids)]).unwrap();
        let expected = &first[98..]
            .iter()
            .map(|w| w * 0.95f64.powi(step))
            .collect::<Vec<_>>();
        watched.weights().save(&path).unwrap();
        let archive = Archive::read(&path).unwrap();
        assert_eq!(archive.tensors.len(), 1);
        let outputs = predictor.run(&[feed("ids", &[49i64])]).unwrap();
        let [whole, row] = [0, 1].map(|index| outputs.tensor(index).unwrap());
        for seen in [
            table_of(&watched),
            doubles(&archive.tensors["table"]),
            doubles(&whole),
            doubles(&row),
        ] {
            assert_close(&seen[seen.len() - 2..], expected, 1e-6);
        }
    }
    assert_eq!(table_of(&watched), table_of(&alone));
    let ones = Tensor::from_fn([50, 2], |_| 1f32).unwrap();
    watched.weights().set("table", &ones).unwrap();
    assert_eq!(watched.weights().get("table").unwrap(), ones);
}

#[test]
fn decay_outlasts_the_range() {
    for dtype in [DType::F32, DType::F16] {
        let g = Graph::new();
        let table = g.parameter_as(dtype, "table", [2, 1], Init::Constant(1.0));
        let loss = -table.lookup(g.input("id", DType::I64, [])).sum();
        let mut trainer =
            Trainer::new(loss, Sgd::new(1.0).with_decay(Decay::Decoupled(0.25))).unwrap();
        for _ in 0..2000 {
            trainer.step(&[feed("id", &[0i64])]).unwrap();
        }
        // The fixed point of w = 0.75 w + 1, and of w = 0.75 w.
        assert_close(&table_of(&trainer), &[4.0, 0.0], 4e-3);
    }
}

#[test]
fn clipping_checks_first() {
    let g = Graph::new();
    let (_, rows) = one_lookup(
        &g,
        2,
        Init::Tensor(Tensor::new([2, 2], &[0f32, 0.0, 1.0, 1.0]).unwrap()),
    );
    let mut trainer = Trainer::builder(rows.sqrt().sum(), Sgd::new(1.0))
        .clip_norm(0.5)
        .build()
        .unwrap();
    let error = trainer.step(&[feed("ids", &[0i64, 1])]).unwrap_err();
    assert!(
        matches!(error, Error::Batch(_)) && error.to_string().contains("norm"),
        "{error}"
    );
    trainer.step(&[feed("ids", &[1i64, 1])]).unwrap();
    let moved = 1.0 - 0.5 / 2f64.sqrt();
    assert_close(&table_of(&trainer), &[0.0, 0.0, moved, moved], 1e-5);
}

fn two_towers(g: &Graph) -> Variable<'_> {
    let batch = g.symbol("batch", 60);
    let users = g
        .parameter("table", [30, 5], Init::Normal(1.0))
        .lookup(g.input("ids", DType::I64, [batch]));
    let items = g.keyed_table("items", Keyed::new(40, 5, Init::Normal(1.0)));
    let guess = nn::mlp(
        users * items.lookup(g.input("keys", DType::I64, [batch])),
        "top",
        &[7, 1],
    );
    nn::squared_loss(
        guess.flatten(),
        g.input("y", DType::F32, [batch]).cast(g.dtype()),
    )
    .mean()
}

#[test]
fn accumulation_equals_one_batch() {
    let g = Graph::with_dtype(DType::F64);
    let loss = two_towers(&g);
    for name in ["adagrad", "adamw", "lazy_adam"] {
        let builder = || {
            Trainer::builder(loss, optimizer(name).with_decay(Decay::Decoupled(0.1))).clip_norm(0.5)
        };
        let (mut whole, mut parts) = (
            builder().build().unwrap(),
            builder().accumulate(4).build().unwrap(),
        );
        for step in 0..3 {
            let (ids, keys, y) = (ids(60, 30, step), ids(60, 35, step + 5), wave(60, step));
            let feeds = |from: usize, to: usize| {
                [
                    feed("ids", &ids[from..to]),
                    feed("keys", &keys[from..to]),
                    feed("y", &y[from..to]),
                ]
            };
            let expected = whole.step(&feeds(0, 60)).unwrap();
            let mut total = 0.0;
            for (from, to) in [(0, 41), (41, 41), (41, 59), (59, 60)] {
                let weight = (to - from) as f64;
                total += parts.accumulate(&feeds(from, to), weight).unwrap() * weight;
            }
            parts.update().unwrap();
            assert_close(&[total / 60.0], &[expected], 1e-9);
        }
        assert_eq!(parts.steps(), 3);
        let [whole, parts] = [whole, parts].map(|trainer| {
            all_weights(&trainer)
                .iter()
                .flat_map(doubles)
                .collect::<Vec<_>>()
        });
        assert_close(&parts, &whole, 1e-9);
    }
}

#[test]
fn accumulation_has_limits() {
    let g = Graph::new();
    let loss = one_lookup(&g, 3, Init::Zeros).1.sum();
    let [good, bad] = [&[1i64], &[3]].map(|ids| [feed("ids", ids)]);
    assert!(
        Trainer::new(loss, Sgd::new(1.0))
            .unwrap()
            .accumulate(&good, 1.0)
            .is_err()
    );
    let mut trainer = Trainer::builder(loss, Sgd::new(1.0))
        .accumulate(2)
        .build()
        .unwrap();
    assert!(trainer.update().is_err() && trainer.accumulate(&good, -1.0).is_err());
    trainer.accumulate(&good, 1.0).unwrap();
    assert!(trainer.accumulate(&bad, 1.0).is_err());
    let folder = tempfile::tempdir().unwrap();
    assert!(
        trainer
            .checkpoint(folder.path().join("checkpoint"), &Archive::default())
            .is_err()
    );
    trainer.accumulate(&[feed("ids", &[2i64])], 3.0).unwrap();
    assert!(
        trainer
            .accumulate(&good, 1.0)
            .unwrap_err()
            .to_string()
            .contains("update")
    );
    trainer.update().unwrap();
    trainer.step(&good).unwrap();
    assert_eq!(table_of(&trainer), [0.0, 0.0, -1.25, -1.25, -0.75, -0.75]);
}

#[test]
fn schedules_set_the_rate() {
    fn rates(schedule: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Vec<f64> {
        let g = Graph::with_dtype(DType::F64);
        let loss = -g.parameter("w", [], Init::Zeros);
        let mut trainer = Trainer::builder(loss, Sgd::new(1.0))
            .schedule(schedule)
            .build()
            .unwrap();
        let losses: Vec<_> = (0..7).map(|_| trainer.step(&[]).unwrap()).collect();
        losses.windows(2).map(|pair| pair[0] - pair[1]).collect()
    }
    assert_close(
        &rates(schedule::linear(4)),
        &[1.0, 0.75, 0.5, 0.25, 0.0, 0.0],
        1e-12,
    );
    assert_close(
        &rates(schedule::cosine(3)),
        &[1.0, 0.75, 0.25, 0.0, 0.0, 0.0],
        1e-12,
    );
    assert_close(
        &rates(schedule::staircase(2, 0.5)),
        &[1.0, 1.0, 0.5, 0.5, 0.25, 0.25],
        1e-12,
    );
    assert_close(
        &rates(schedule::warm_up(2, schedule::linear(2))),
        &[0.5, 1.0, 1.0, 0.5, 0.0, 0.0],
        1e-12,
    );

    // FTRL divides by its rate.
    let recorded = Recorded::read();
    let still = recorded.train(optimizer("ftrl"), |builder| builder.schedule(|_| 0.0));
    assert!(
        still
            .iter()
            .zip(&recorded.table)
            .all(|(now, first)| *now == f64::from(*first))
    );
}

#[test]
fn frozen_parameters_stay() {
    let g = Graph::new();
    let loss = mixed_model(&g).1;
    let unused = g.parameter("unused", [2], Init::Zeros);
    let builder =
        Trainer::builder(loss, AdamW::new(0.1, 0.1)).freeze([g.find("table").unwrap(), unused]);
    let mut trainer = builder.build().unwrap();
    assert!(trainer.plan().optimizer_state < 5000 * 12 * 4);
    let before = all_weights(&trainer);
    trainer.step(&MixedBatch::new(50, 0).feeds()).unwrap();
    for ((name, before), after) in trainer
        .weights()
        .names()
        .iter()
        .zip(before)
        .zip(all_weights(&trainer))
    {
        assert_eq!(
            before == after,
            name == "table" || name == "unused",
            "{name}"
        );
    }
}

#[test]
fn bad_settings_are_errors() {
    let g = Graph::new();
    let (table, rows) = one_lookup(&g, 3, Init::Zeros);
    let builder = || Trainer::builder(rows.sum(), Sgd::new(0.1));
    for (builder, expected) in [
        (builder().clip_norm(0.0), "clip"),
        (builder().accumulate(0), "accumulate"),
        (builder().freeze([table]), "no parameter"),
        (builder().freeze([rows]), "not a parameter"),
        (
            builder().optimizer_for([table], Momentum::new(0.1, 1.5)),
            "momentum",
        ),
        (
            builder().optimizer_for([table], Sgd::new(0.1).with_decay(Decay::L2(-1.0))),
            "decay",
        ),
        (
            builder().optimizer_for([table], Sgd::new(0.1).with_decay(Decay::Decoupled(10.0))),
            "decay",
        ),
    ] {
        let error = builder.plan().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    let mut trainer = builder().schedule(|_| f64::NAN).build().unwrap();
    assert!(
        trainer
            .step(&[feed("ids", &[0i64])])
            .unwrap_err()
            .to_string()
            .contains("rate")
    );
    assert_eq!(table_of(&trainer), [0.0; 6]);
}

#[test]
fn checkpoints_resume_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    let g = Graph::new();
    let loss = two_towers(&g) * (g.noise([]) + 1.0);
    let decayed = LazyAdam::new(0.05).with_decay(Decay::Decoupled(0.3));
    let build = |seed| {
        Trainer::builder(loss, decayed)
            .schedule(schedule::linear(9))
            .seed(seed)
            .build()
            .unwrap()
    };
    let run = |trainer: &mut Trainer, steps: std::ops::Range<usize>| {
        for step in steps {
            let (ids, keys, y) = (ids(9, 30, step), ids(9, 90, step), wave(9, step));
            trainer
                .step(&[feed("ids", &ids), feed("keys", &keys), feed("y", &y)])
                .unwrap();
        }
    };
    let (mut unbroken, mut resumed) = (build(1), build(2));
    run(&mut unbroken, 0..4);
    let mut extra = Archive {
        metadata: serde_json::json!({"row": 36}),
        ..Archive::default()
    };
    extra
        .tensors
        .insert("order".into(), Tensor::new([1], &[7u8]).unwrap());
    unbroken.checkpoint(&path, &extra).unwrap();
    run(&mut resumed, 7..9);
    assert_eq!(resumed.resume(&path).unwrap(), extra);
    run(&mut unbroken, 4..8);
    run(&mut resumed, 4..8);
    assert!(resumed.steps() == 8 && all_weights(&resumed) == all_weights(&unbroken));

    for other in ["sgd", "adagrad"] {
        let mut other = Trainer::new(loss, optimizer(other)).unwrap();
        assert!(other.resume(&path).is_err());
        assert!(all_weights(&other)[2] == Weights::new(&g, 0).unwrap().get("table").unwrap());
    }
    unbroken.weights().save(&path).unwrap();
    assert!(
        resumed
            .resume(&path)
            .unwrap_err()
            .to_string()
            .contains("not a checkpoint")
    );
}

#[test]
fn a_checkpoint_that_could_not_resume_is_refused() {
    let (g, folder) = (Graph::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("checkpoint");
    let mut trainer = Trainer::new(two_towers(&g), Sgd::new(0.1)).unwrap();
    trainer.checkpoint(&path, &Archive::default()).unwrap();
    trainer.set_rate_factor(f64::NAN);
    assert!(trainer.checkpoint(&path, &Archive::default()).is_err());
    trainer.resume(&path).unwrap();
}

#[test]
fn large_ids_stay_exact() {
    let g = Graph::new();
    let table = g.parameter("table", [(1 << 24) + 2, 1], Init::Zeros);
    let rows = table.lookup(g.input("ids", DType::I32, [g.symbol("count", 2)]));
    let mut trainer = Trainer::new(rows.sum(), RowWiseAdagrad::new(1.0)).unwrap();
    trainer.step(&[feed("ids", &[16_777_217i32])]).unwrap();
    let mut predictor = Predictor::new([rows], trainer.weights()).unwrap();
    let outputs = predictor
        .run(&[feed("ids", &[16_777_216i32, 16_777_217])])
        .unwrap();
    assert_eq!(outputs.values::<f32>(0).unwrap(), [0.0, -1.0]);
}
