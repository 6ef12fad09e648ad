use std::fmt::Debug;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use num_traits::Float;
use scull::optim::Adagrad;
use scull::{
    Bags, DType, Element, Graph, Init, InstructionSet, Predictor, Settings, Tensor, Trainer,
    Variable, Weights, evaluate, feed, nn,
};

use crate::common::{MixedBatch, all_weights, mixed_model, train_mixed, wave};
use crate::graphs::Split;

#[test]
fn fusion_changes_no_bit() {
    for instruction_set in InstructionSet::available() {
        let train = |fuse| {
            train_mixed(Settings {
                fuse,
                instruction_set,
                ..Settings::default()
            })
        };
        assert!(train(true) == train(false), "{instruction_set}");
    }
}

#[test]
fn chains_fuse() {
    let g = Graph::new();
    let x = g.input("x", DType::F32, [4, 4]);
    let chain = (x.exp() + x).sigmoid() * 2.0;
    let layer = (chain.matmul(x) + x.slice(0, 0..1)).relu();
    // Far longer than one formula can hold.
    let long = (0..200).fold(x, |sum, term| sum + x * f64::from(term));
    let weights = Weights::new(&g, 0).unwrap();
    let text = Predictor::new([layer], &weights).unwrap().text();
    let operators: Vec<_> = text
        .lines()
        .filter_map(|line| line.split(" = ").nth(1)?.split(' ').next())
        .collect();
    assert_eq!(operators, ["input", "slice", "fused", "matmul"], "{text}");
    assert_eq!(
        evaluate(long, &[feed("x", &[1f32; 16])])
            .unwrap()
            .to_vec::<f32>()
            .unwrap(),
        [19_901.0; 16]
    );
}

#[test]
fn updates_join_their_gradients() {
    let g = Graph::new();
    let layer = scull::nn::Linear::new(&g, "layer", 500, 500);
    let loss = layer
        .forward(g.input("x", DType::F32, [2, 500]))
        .square()
        .sum();
    let plan = scull::Trainer::builder(loss, scull::optim::Adam::new(0.1))
        .plan()
        .unwrap();
    assert!(plan.activations < plan.weights / 10, "{plan}");
}

#[test]
fn a_table_can_be_looked_up_and_used_whole() {
    let penalty: fn(Variable) -> Variable = |table| table.square();
    let product: fn(Variable) -> Variable = |table| table.graph().find("x").unwrap().matmul(table);
    let normed: fn(Variable) -> Variable = |table| nn::softmax(table).square();
    for whole in [penalty, product, normed] {
        let g = Graph::new();
        let table = g.parameter("table", [10, 4], scull::Init::Normal(1.0));
        let (x, ids) = (
            g.input("x", DType::F32, [2, 10]),
            g.input("ids", DType::I64, [3]),
        );
        let loss = table.lookup(ids).square().sum() + whole(table).sum() + x.sum();
        let [joined, apart] = [true, false].map(|fuse| {
            let builder = scull::Trainer::builder(loss, scull::optim::Sgd::new(0.1));
            let mut trainer = builder
                .settings(Settings {
                    fuse,
                    ..Settings::default()
                })
                .build()
                .unwrap();
            assert_eq!(trainer.text().contains("to_dense"), !fuse);
            trainer
                .step(&[feed("x", &wave(20, 0)), feed("ids", &[1i64, 7, 1])])
                .unwrap();
            trainer.weights().get("table").unwrap()
        });
        assert!(joined == apart);
    }
}

#[test]
fn threads_change_no_bit() {
    let train = |threads, seed| {
        train_mixed(Settings {
            threads,
            seed,
            ..Settings::default()
        })
    };
    let alone = train(1, 5);
    for threads in [2, 3, 8] {
        assert!(train(threads, 5) == alone, "{threads} threads");
    }
    assert!(train(1, 6) != alone);
}

#[test]
fn rows_do_not_depend_on_the_batch() {
    let g = Graph::new();
    let logits = mixed_model(&g).0;
    let mut predictor = Predictor::new([logits], &Weights::new(&g, 0).unwrap()).unwrap();
    let mut predict = |rows| {
        predictor
            .run(&MixedBatch::new(rows, 0).feeds())
            .unwrap()
            .values::<f32>(0)
            .unwrap()
            .to_vec()
    };
    let all = predict(700);
    for rows in [1, 7, 300] {
        assert_eq!(predict(rows), all[..rows * 4]);
    }
}

#[test]
fn functions_are_accurate() {
    let singles = (0..=u32::MAX).step_by(9973).map(f32::from_bits);
    assert_accurate(singles.chain([88.72, -87.3]), f32::EPSILON);
    let doubles = (0..=u64::MAX)
        .step_by(usize::MAX / 400_009)
        .map(f64::from_bits);
    let usual = (0..100_000).map(|step| f64::from(step) / 1999.0 - 25.0);
    assert_accurate(doubles.chain(usual).chain([709.78, -708.3]), f64::EPSILON);
}

fn assert_accurate<T: Element + Float + Debug>(inputs: impl Iterator<Item = T>, epsilon: T) {
    type Function = (for<'g> fn(Variable<'g>) -> Variable<'g>, fn(f64) -> f64);
    let functions: [Function; 4] = [
        (|x| x.exp(), f64::exp),
        (|x| x.ln(), f64::ln),
        (|x| x.ln_1p(), f64::ln_1p),
        (|x| x.tanh(), f64::tanh),
    ];
    let ends = [T::infinity(), T::neg_infinity(), -T::one(), T::one()];
    let inputs = Vec::from_iter(inputs.filter(|x| !x.is_subnormal()).chain(ends));
    for instruction_set in InstructionSet::available() {
        for (build, exact) in functions {
            let g = Graph::new();
            let y = build(g.input("x", T::DTYPE, [inputs.len()]));
            let settings = Settings {
                instruction_set,
                ..Settings::default()
            };
            let mut predictor =
                Predictor::with_settings([y], &Weights::new(&g, 0).unwrap(), &settings).unwrap();
            let outputs = predictor.run(&[feed("x", &inputs)]).unwrap();
            for (&x, &y) in inputs.iter().zip(outputs.values::<T>(0).unwrap()) {
                let exact: T = exact(x.cast()).cast();
                let binade = Float::floor(exact.abs().cast::<f64>().log2())
                    .min(1023.0)
                    .exp2();
                let close = (y - exact).abs().cast::<f64>() / binade <= 4.0 * epsilon.cast::<f64>()
                    && exact.is_finite();
                let flushed = exact.abs() < T::min_positive_value() + T::min_positive_value()
                    && y == T::zero();
                assert!(
                    y == exact || close || flushed || (y.is_nan() && exact.is_nan()),
                    "{g} of {x:?} is {y:?}, not {exact:?}"
                );
            }
        }
    }
}

#[test]
fn joined_sums_change_no_bit() {
    for (rows, columns) in [(0, 3), (3, 0), (1, 1), (2000, 13), (300, 300), (3, 9000)] {
        let g = Graph::new();
        let x = g.input("x", DType::F32, (g.symbol("rows", 2000), columns));
        let sums = [
            (x * x.sum_axis(0)).sum_axis(1),
            (x.transpose(0, 1) * 0.3).sum_axis(0),
            x.exp().sum_axis(0),
            x.abs().max_axis(0),
            x.square().sum(),
        ];
        let data = Tensor::new([rows, columns], &wave(rows * columns, 1)).unwrap();
        let [joined, apart] = [true, false].map(|fuse| {
            let settings = Settings {
                fuse,
                poison: true,
                ..Settings::default()
            };
            let mut predictor =
                Predictor::with_settings(sums, &Weights::new(&g, 0).unwrap(), &settings).unwrap();
            let outputs = predictor.run(&[feed("x", &data)]).unwrap();
            [0, 1, 2, 3, 4].map(|index| outputs.tensor(index).unwrap())
        });
        assert!(joined == apart, "{rows} x {columns}");
    }
}

#[test]
fn rows_take_one_pass() {
    let g = Graph::new();
    let (x, row) = (
        g.input("x", DType::F32, [500, 300]),
        g.input("row", DType::F32, [300]),
    );
    let weights = Weights::new(&g, 0).unwrap();
    let own = (x - x.mean_axis(1).unsqueeze(1)).tanh() / x.abs().max_axis(1).unsqueeze(1);
    for y in [
        nn::softmax(x),
        nn::log_softmax(x),
        nn::layer_norm(x, row, row, 1e-5),
        nn::normalize(x),
        own,
    ] {
        let text = Predictor::new([y], &weights).unwrap().text();
        assert_eq!(
            text.lines()
                .filter(|line| !line.contains("= input"))
                .count(),
            2,
            "{text}"
        );
    }
    let losses = nn::softmax_loss(x, g.input("class", DType::I64, [500]));
    let predictor = Predictor::new([losses], &weights).unwrap();
    assert!(
        predictor.plan().activations < 500 * 300,
        "{}",
        predictor.plan()
    );
}

#[test]
fn fused_rows_change_no_bit() {
    let shapes = [
        (0, 3),
        (3, 0),
        (5, 1),
        (700, 2),
        (700, 13),
        (90, 100),
        (40, 128),
        (9, 1030),
        (3, 8192),
    ];
    for ((rows, width), dtype) in shapes
        .into_iter()
        .zip([DType::F32, DType::F64].into_iter().cycle())
    {
        let g = Graph::new();
        let (batch, length) = (
            g.symbol("rows", 700),
            g.symbol("width", width + 1 - width / 8192),
        );
        let row = g.input("row", DType::F32, [length]).cast(dtype);
        let x = g
            .input("x", DType::F32, [2.into(), length, batch])
            .cast(dtype)
            .transpose(1, 2);
        let x = x * g.parameter_as(dtype, "factor", [1], scull::Init::Constant(3.0));
        let column = g.input("column", DType::F32, (batch, 1)).cast(dtype);
        let normed = nn::layer_norm(x, row, row, 1e-5);
        let results = [
            nn::softmax(normed) * column,
            nn::rms_norm(normed.transpose(0, 1), row, 1e-5).transpose(0, 1) + x,
            (x.exp().sum_axis(-1).unsqueeze(-1) * column).tanh(),
            nn::log_softmax(row) * row.mean_axis(0).unsqueeze(0),
        ];
        let loss = results
            .iter()
            .map(|y| y.square().sum())
            .reduce(|a, b| a + b)
            .unwrap();
        let data = [
            (
                "x",
                Tensor::new([2, width, rows], &wave(2 * rows * width, 1)),
            ),
            ("row", Tensor::new([width], &wave(width, 2))),
            ("column", Tensor::new([rows, 1], &wave(rows, 3))),
        ]
        .map(|(name, tensor)| (name, tensor.unwrap()));
        let feeds = data.each_ref().map(|(name, tensor)| feed(name, tensor));
        for instruction_set in InstructionSet::available() {
            let [joined, apart] = [true, false].map(|fuse| {
                let settings = Settings {
                    fuse,
                    instruction_set,
                    poison: true,
                    ..Settings::default()
                };
                let builder = scull::Trainer::builder(loss, scull::optim::Sgd::new(0.1));
                let mut trainer = builder.fetch(results).settings(settings).build().unwrap();
                assert_eq!(trainer.text().contains("row_max"), fuse);
                trainer.step(&feeds).unwrap();
                let outputs = [0, 1, 2, 3].map(|index| trainer.outputs().tensor(index).unwrap());
                (outputs, trainer.weights().get("factor").unwrap())
            });
            assert!(joined == apart, "{rows} x {width} on {instruction_set}");
        }
    }
}

/// In one chain, every term after the first would round away.
fn assert_long_sums_keep_small_terms(settings: &Settings) {
    const TERMS: usize = 1 << 18;
    let term = |index| if index == 0 { 1.0 } else { 0.5f64.powi(25) };
    let sum: f64 = (0..TERMS).map(term).sum();
    let terms = Vec::from_iter((0..TERMS).map(|index| term(index) as f32));
    let g = Graph::new();
    let row = g.input("terms", DType::F32, [1, TERMS]);
    let (column, ones) = (row.transpose(0, 1), row.less(2.0).transpose(0, 1));
    let twice = |x| Variable::concat(&[x, x], 1);
    let one = ones.slice(0, 0..1);
    let first = g.positions(1);
    let sums = [
        row.matmul(ones),
        row.matmul(twice(ones)),
        twice(column).transpose(0, 1).matmul(ones),
        row.batched_matmul(twice(ones)),
        nn::projected_softmax_loss(one, column.ln(), first).exp(),
    ];
    let weights = Weights::new(&g, 0).unwrap();
    let mut predictor = Predictor::with_settings(sums, &weights, settings).unwrap();
    let outputs = predictor.run(&[feed("terms", &terms)]).unwrap();
    let errors =
        [0, 1, 2, 3, 4].map(|index| f64::from(outputs.values::<f32>(index).unwrap()[0]) - sum);
    assert!(errors.iter().all(|error| error.abs() < 2e-5), "{errors:?}");
}

#[test]
fn long_sums_keep_small_terms() {
    for instruction_set in InstructionSet::available() {
        assert_long_sums_keep_small_terms(&Settings {
            instruction_set,
            ..Settings::default()
        });
    }
}

#[test]
fn chains_join_the_sums_that_read_them() {
    let g = Graph::new();
    let x = g.input("x", DType::F32, [1000, 1000]);
    let sums = [x.square().sum_axis(0), x.exp().max_axis(1), (x + 1.0).sum()];
    let predictor = Predictor::new(sums, &Weights::new(&g, 0).unwrap()).unwrap();
    assert!(
        predictor.plan().activations < 100_000,
        "{}",
        predictor.text()
    );
}

#[test]
fn lookups_widen_every_half_exactly() {
    let bits = |x: f32| (!x.is_nan()).then_some((x + 0.0).to_bits());
    let all = Vec::from_iter((0..=u16::MAX).map(scull::f16::from_bits));
    let g = Graph::new();
    let rows = g
        .constant(Tensor::new([1024, 64], &all).unwrap())
        .lookup(g.positions(1024));
    let widened = evaluate(rows, &[]).unwrap().to_vec::<f32>().unwrap();
    assert!(
        widened
            .into_iter()
            .map(bits)
            .eq(all.iter().map(|x| bits(x.to_f32())))
    );
}

#[test]
fn denormals_are_restored() {
    let g = Graph::new();
    let half = g.input("x", DType::F32, [1]) * 0.5;
    let result = evaluate(half, &[feed("x", &[f32::MIN_POSITIVE])]).unwrap();
    assert_eq!(result.to_vec::<f32>().unwrap()[0].to_bits(), 0);
    assert!((black_box(f32::MIN_POSITIVE) * black_box(0.5)).is_subnormal());
}

#[test]
fn missing_kernels_are_named() {
    let g = Graph::new();
    let x = g.input("x", DType::I16, [2, 2]);
    let message = evaluate(x.matmul(x), &[]).unwrap_err().to_string();
    assert!(
        ["matmul", "cpu", "dense", "i16", "f32, f64"]
            .iter()
            .all(|word| message.contains(word)),
        "{message}"
    );
}

#[test]
fn panics_reach_the_caller() {
    let g = Graph::new();
    let x = g.input("x", DType::F32, [300_000]);
    let y = g.custom(Split, &[x.exp()])[0].sum();
    let settings = Settings {
        threads: 3,
        ..Settings::default()
    };
    let mut predictor =
        Predictor::with_settings([y], &Weights::new(&g, 0).unwrap(), &settings).unwrap();
    let (good, bad) = (wave(300_000, 0), vec![f32::NAN; 300_000]);
    for _ in 0..5 {
        let panic = catch_unwind(AssertUnwindSafe(|| {
            predictor.run(&[feed("x", &bad)]).is_ok()
        }))
        .unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"split met NaN"));
        predictor.run(&[feed("x", &good)]).unwrap();
    }
}

#[test]
fn narrow_rows_train_as_sorted_ones() {
    let shapes = [
        (1200, 5, 1, 1),
        (1200, 900, 4, 1),
        (1200, 5000, 9, 1),
        (1200, 1 << 20, 1, 1),
        (1200, 1 << 20, 3, 1 << 12),
        // Marks, and then places, that need more than 16 bits.
        (12, 1 << 22, 1, 1 << 20),
        (66_000, 1 << 17, 1, 1),
    ];
    for ((count, height, width, stride), form) in shapes
        .into_iter()
        .flat_map(|shape| (0..4).map(move |form| (shape, form)))
    {
        let g = Graph::new();
        let table = g.parameter("t", [height, width], Init::Constant(0.5));
        let listed = g.input("ids", DType::I64, [count]);
        let weights = g.constant(Tensor::new([count], &wave(count, 1)).unwrap());
        let offsets = [0, 0, 1, count / 2, count].map(|offset| offset as i64);
        let offsets = g.constant(Tensor::new([5], &offsets).unwrap());
        let rows = match form {
            0 => table.lookup(listed),
            1 => table.bag_sum(Bags::fixed(listed.reshape([count / 6, 6]))),
            2 => table.bag_mean(Bags::fixed(listed.reshape([count / 6, 6])).padding(0)),
            _ => table.bag_sum(Bags::ragged(listed, offsets).weighted(weights).padding(-1)),
        };
        let bags = rows.dim(0).as_constant().unwrap();
        let loss = (rows - g.constant(Tensor::new([bags, width], &wave(bags * width, 2)).unwrap()))
            .square()
            .sum();
        for instruction_set in InstructionSet::available() {
            let settings = Settings {
                instruction_set,
                poison: true,
                ..Settings::default()
            };
            let builder = || Trainer::builder(loss, Adagrad::new(0.1)).settings(settings.clone());
            // Clipping reads the gradient too, and so needs the sort. This limit scales it by one.
            let [placed, sorted] = [builder(), builder().clip_norm(1e30)].map(|builder| {
                let (mut trainer, mut rng) =
                    (builder.build().unwrap(), fastrand::Rng::with_seed(1));
                for _ in 0..3 {
                    let skewed = |_| {
                        (((height / stride) as f64).powf(rng.f64()) as usize * stride) as i64
                            - stride as i64
                    };
                    let mut ids = Vec::from_iter((0..count).map(skewed));
                    ids[7] = -i64::from(form == 3);
                    trainer.step(&[feed("ids", &ids)]).unwrap();
                }
                (
                    trainer.tasks().matches("assign").count(),
                    all_weights(&trainer),
                )
            });
            assert_eq!([placed.0, sorted.0], [2, 1]);
            assert!(
                placed.1 == sorted.1,
                "{height} x {width}, form {form}, {instruction_set}"
            );
        }
    }
}
