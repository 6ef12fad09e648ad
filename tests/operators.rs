use proptest::prelude::*;
use scull::harness::{Case, Input};
use scull::optim::Sgd;
use scull::{
    Bags, DType, Graph, Init, Layout, Place, Tensor, Trainer, Variable, evaluate, feed, gradients,
    nn,
};

use crate::common::{assert_close, cases, doubles, ids, place};
use crate::graphs::Split;

type Build = for<'g> fn(&[Variable<'g>]) -> Variable<'g>;

/// Empty, one, and either side of each vector, block and tile edge, up to `limit`.
pub fn edge(limit: usize) -> impl Strategy<Value = usize> {
    let edges = [4, 6, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 8192];
    let around = edges
        .into_iter()
        .flat_map(|edge| [edge - 1, edge, edge + 1]);
    let sizes: Vec<usize> = [0, 1, 2]
        .into_iter()
        .chain(around)
        .filter(|size| *size <= limit)
        .collect();
    // A GPU compiles its kernels for each constant size, so it gets one.
    prop::sample::select(match place() {
        Place::Cpu => sizes,
        _ => vec![sizes[sizes.len() * 2 / 3]],
    })
}

pub fn check_all(inputs: &[Input], table: &[(&str, Build)]) {
    for (name, build) in table {
        Case::new(name, inputs.to_vec(), build)
            .check_on(place())
            .unwrap_or_else(|error| panic!("{error}"));
    }
}

pub fn integers(shape: &[usize], values: &[i64]) -> Input {
    Input::fixed(Tensor::new(shape, values).unwrap())
}

proptest! {
    #![proptest_config(cases(if place() == Place::Cpu { 24 } else { 1 }))]

    #[test]
    fn element_wise(n in edge(9000)) {
        let x = Input::values([n]).symbol(0, "n");
        check_all(&[x.clone(), x.clone()], &[
            ("arithmetic", |x| -(x[0] + x[1]) * (2.0 - x[0]) - x[1] / 3.0),
            ("exp and tanh", |x| x[0].exp() + (x[1] * 3.0).tanh()),
            ("abs and relu", |x| x[0].abs() + x[1].relu()),
            ("sigmoid and softplus", |x| x[0].sigmoid() + x[1].softplus()),
            ("extremes", |x| x[0].maximum(x[1]) + x[0].minimum(0.25) + x[1].clamp(-0.5, 0.5)),
            ("select", |x| x[0].less(x[1]).select(x[0].square(), x[1]) + x[0].equal(x[1])),
        ]);
        check_all(&[x.clone().between(0.1, 4.0), x], &[
            ("logs", |x| x[0].ln() * x[0].ln_1p() + x[1]),
            ("roots", |x| x[1] / x[0].sqrt() + x[0].pow(1.7)),
        ]);
    }

    #[test]
    fn broadcasting(a in edge(40), b in edge(9), c in edge(130)) {
        let inputs = [
            Input::values([a, b, c]).symbol(0, "a"),
            Input::values([c]),
            Input::values([a, 1, 1]).symbol(0, "a"),
            Input::values([b, 1]),
            Input::values([]),
        ];
        check_all(&inputs, &[
            ("all at once", |x| (x[0] + x[1]) * x[2] - x[3] * x[4]),
            ("outer", |x| x[1] * x[2] * x[3] + x[4].broadcast(x[0].shape()) + x[0]),
        ]);
    }

    #[test]
    fn reductions(a in edge(5), b in edge(9000), c in edge(17)) {
        check_all(&[Input::values([a, b, c]).symbol(1, "b")], &[
            ("sum", |x| x[0].sum()),
            ("mean", |x| x[0].mean()),
            ("first axis", |x| x[0].sum_axis(0)),
            ("middle axis", |x| x[0].mean_axis(1)),
            ("last axis", |x| x[0].sum_axis(-1)),
        ]);
        check_all(&[Input::values([b + 1, c + 1])], &[
            ("max of columns", |x| x[0].max_axis(0)),
            ("max of rows", |x| x[0].max_axis(1)),
        ]);
    }

    #[test]
    fn products(m in edge(260), k in edge(520), n in edge(130)) {
        let a = Input::values([m, k]).symbol(0, "m");
        check_all(&[a, Input::values([k, n]), Input::values([n])], &[
            ("affine", |x| (x[0].matmul(x[1]) * 0.1 + x[2]).tanh()),
        ]);
        check_all(&[Input::values([k, m]), Input::values([n, k])], &[
            ("transposed", |x| x[0].transpose(0, 1).matmul(x[1].transpose(0, 1))),
        ]);
        check_all(&[Input::values([2, m, k]), Input::values([k, 1])], &[("one column", |x| x[0].matmul(x[1]))]);
    }

    #[test]
    fn views(a in edge(70), b in edge(70)) {
        let x = Input::values([a, 5, b]).symbol(0, "a");
        check_all(&[x.clone(), x], &[
            ("concat", |x| Variable::concat(&[x[0], x[1].slice(1, 1..4), x[0]], 1)),
            ("concat last", |x| Variable::concat(&[x[0], x[1]], -1)),
            ("permute", |x| (x[0].permute(&[2, 0, 1]) * x[1].permute(&[2, 0, 1])).flatten()),
            ("slice", |x| (x[0] + x[1]).transpose(0, 1).slice(0, 2..5).slice(0, 1..2).flatten()),
            ("unsqueeze", |x| x[0].unsqueeze(1) * x[1].unsqueeze(2)),
        ]);
    }

    #[test]
    fn lookups_and_bags(bags in edge(300), length in edge(9), width in edge(70), height in 1..40usize) {
        let table = Input::values([height, width]);
        let count = bags * length;
        let drawn = ids(count, height, width);
        let fixed = integers(&[bags, length], &drawn).symbol(0, "bags");
        check_all(&[table.clone(), fixed.clone()], &[
            ("lookup", |x| x[0].lookup(x[1])),
            ("computed table", |x| x[0].tanh().lookup(x[1].cast(DType::I32))),
            ("twice", |x| x[0].bag_mean(Bags::fixed(x[1])) * x[0].lookup(x[1]).sum_axis(1)),
            ("tied", |x| x[0].bag_sum(Bags::fixed(x[1])).matmul(x[0].transpose(0, 1))),
            ("padded", |x| x[0].bag_mean(Bags::fixed(x[1]).padding(0))),
        ]);
        check_all(&[table.clone(), fixed, Input::values([bags, length]).symbol(0, "bags")], &[
            ("weighted", |x| x[0].bag_sum(Bags::fixed(x[1]).weighted(x[2]).padding(1))),
        ]);
        let mut offsets: Vec<i64> = ids(bags, count + 1, 3);
        offsets.sort();
        offsets.iter_mut().take(1).for_each(|first| *first = 0);
        let ragged = [
            table,
            integers(&[count], &drawn).symbol(0, "ids"),
            integers(&[bags], &offsets).symbol(0, "bags"),
            Input::values([count]).between(0.5, 2.0).symbol(0, "ids"),
        ];
        check_all(&ragged[..3], &[("ragged", |x| x[0].bag_mean(Bags::ragged(x[1], x[2])))]);
        check_all(&ragged, &[
            ("ragged sum", |x| x[0].bag_sum(Bags::ragged(x[1], x[2]).weighted(x[3]))),
            ("ragged mean", |x| x[0].bag_mean(Bags::ragged(x[1], x[2]).weighted(x[3]).padding(0))),
        ]);
    }

    #[test]
    fn losses(rows in edge(300), classes in edge(70)) {
        let logits = Input::values([rows, classes + 1]).between(-6.0, 6.0).symbol(0, "rows");
        check_all(&[logits.clone(), logits.clone().between(0.0, 1.0)], &[
            ("logistic", |x| nn::logistic_loss(x[0], x[1])),
            ("squared", |x| nn::squared_loss(x[0], x[1])),
            ("softmax", |x| nn::softmax(x[0]) + nn::log_softmax(x[1])),
        ]);
        let labels = integers(&[rows], &ids(rows, classes + 1, 0)).symbol(0, "rows");
        check_all(&[logits, labels], &[("softmax loss", |x| nn::softmax_loss(x[0], x[1]))]);
    }
}

fn constant<'g, T: scull::Element>(g: &'g Graph, shape: &[usize], values: &[T]) -> Variable<'g> {
    g.constant(Tensor::new(shape, values).unwrap())
}

#[track_caller]
fn assert_values(variable: Variable, expected: &[f64]) {
    assert_close(&doubles(&evaluate(variable, &[]).unwrap()), expected, 1e-6);
}

#[test]
fn known_values() {
    let g = Graph::new();
    let table = constant(&g, &[3, 1], &[1f32, 10.0, 100.0]);
    let bags = Bags::ragged(
        constant(&g, &[3], &[2i64, 0, 1]),
        constant(&g, &[3], &[0i64, 2, 2]),
    );
    assert_values(table.bag_sum(bags), &[101.0, 0.0, 10.0]);
    assert_values(table.bag_mean(bags), &[50.5, 0.0, 10.0]);
    assert_values(table.bag_mean(bags.padding(0)), &[100.0, 0.0, 10.0]);
    assert_values(
        table.bag_mean(bags.weighted(constant(&g, &[3], &[1f32, 2.0, 5.0]))),
        &[34.0, 0.0, 10.0],
    );

    let x = constant(&g, &[2], &[0f32, 3f32.ln()]);
    assert_values(x.sigmoid(), &[0.5, 0.75]);
    assert_values(x.softplus(), &[2f64.ln(), 4f64.ln()]);
    assert_values(x.exp().pow(2.0).mean(), &[5.0]);
    assert_values((x.exp() - 2.0).pow(3.0), &[-1.0, 1.0]);
    assert_values((x.exp() - 2.0).relu() + x.clamp(0.5, 1.0), &[0.5, 2.0]);
    assert_values(nn::softmax(x), &[0.25, 0.75]);
    assert_values(
        nn::softmax_loss(x, constant(&g, &[], &[0i64])),
        &[4f64.ln()],
    );
    assert_values(nn::logistic_loss(x, x.less(0.5)), &[2f64.ln(), 4f64.ln()]);
    assert_values(nn::squared_loss(x.exp(), x * 0.0), &[1.0, 9.0]);
    assert_values(x.slice(0, 0..0).mean(), &[0.0]);
}

#[test]
fn losses_are_stable() {
    let g = Graph::new();
    let logits = constant(&g, &[4], &[1e4f32, -1e4, 0.0, 30.0]);
    let loss = nn::logistic_loss(logits, constant(&g, &[4], &[0f32, 0.0, 1.0, 1.0]));
    assert_values(loss, &[1e4, 0.0, 2f64.ln(), 0.0]);
    assert_values(loss.slice(0, 3..4).ln(), &[-30.0]);
    assert_values(gradients(loss.sum(), &[logits])[0], &[1.0, 0.0, -0.5, 0.0]);

    let logits = constant(
        &g,
        &[2, 3],
        &[1e4f32, -1e4, f32::NEG_INFINITY, 1e6, 1e6, 0.0],
    );
    let loss = nn::softmax_loss(logits, constant(&g, &[2], &[1i64, 0]));
    assert_values(loss, &[2e4, 2f64.ln()]);
    assert_values(
        gradients(loss.sum(), &[logits])[0],
        &[1.0, -1.0, 0.0, -0.5, 0.5, 0.0],
    );
}

#[test]
fn lookup_gradients_are_rows() {
    let g = Graph::new();
    let table = g.parameter("table", [4, 1], Init::Constant(1.0));
    let once = table.lookup(constant(&g, &[2], &[3i64, 3])).sum();
    let twice = once + table.lookup(constant(&g, &[2], &[0i64, 3])).sum() * 10.0;
    for (loss, layout, expected) in [
        (once, Layout::Rows, [0.0, 0.0, 0.0, 2.0]),
        (twice, Layout::Rows, [10.0, 0.0, 0.0, 12.0]),
        (twice + table.sum(), Layout::Dense, [11.0, 1.0, 1.0, 13.0]),
    ] {
        let gradient = gradients(loss, &[table])[0];
        assert_eq!(gradient.layout(), layout);
        assert_values(gradient.to_dense(), &expected);
    }
}

#[test]
fn missing_gradients_are_errors() {
    let cut: [(Build, &str); 3] = [
        (|x| x[0].detach(), "does not depend"),
        (|x| x[0].less(0.0), "does not depend"),
        (|x| x[0].graph().custom(Split, x)[1], "split"),
    ];
    for (build, expected) in cut {
        let g = Graph::new();
        let w = g.parameter("w", [2], Init::Zeros);
        gradients(build(&[w]).sum(), &[w]);
        let message = g.verify().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn dropout() {
    let g = Graph::new();
    let w = g.parameter("w", [20_000], Init::Constant(1.0));
    let (kept, other) = (nn::dropout(w, 0.25), nn::dropout(w, 0.25));
    let gradient = gradients(kept.sum(), &[w])[0];
    let mut trainer = Trainer::builder(kept.sum(), Sgd::new(0.0))
        .fetch([kept, other, gradient])
        .build()
        .unwrap();
    let mut draw = || {
        trainer.step(&[]).unwrap();
        [0, 1, 2].map(|index| doubles(&trainer.outputs().tensor(index).unwrap()))
    };
    let ([first, other, gradient], [second, ..]) = (draw(), draw());
    let dropped = first.iter().filter(|x| **x == 0.0).count() as f64;
    assert_close(
        &[dropped / 2e4, first.iter().sum::<f64>() / 2e4],
        &[0.25, 1.0],
        0.01,
    );
    assert!(first != second && first != other);
    assert_eq!(first, gradient);
    let mut predictor = trainer.predictor([kept]).unwrap();
    assert_eq!(
        predictor.run(&[]).unwrap().values::<f32>(0).unwrap(),
        [1.0; 20_000]
    );
}

#[test]
fn harness_catches_faults() {
    let x = || [Input::fixed(Tensor::new([2], &[1f32, 2.0]).unwrap())];
    let expected = |values: [f64; 2]| Tensor::new([2], &values).unwrap();
    Case::new("square", x(), |x| x[0].square())
        .expect(expected([1.0, 4.0]))
        .check()
        .unwrap();
    assert!(
        Case::new("square", x(), |x| x[0].square())
            .expect(expected([1.0, 4.01]))
            .check()
            .is_err()
    );
    // Exact in f64, and all rounding error in f32.
    assert!(
        Case::new("cancel", x(), |x| (x[0] + 1e9) - 1e9)
            .check()
            .is_err()
    );
    let slightly_wrong = Case::new("square", [Input::values([300])], |x| {
        x[0].square()
            .with_gradient([x[0]], |[x], _, upstream| [upstream * x * 2.001])
    });
    assert!(
        slightly_wrong
            .check()
            .unwrap_err()
            .to_string()
            .contains("gradient")
    );
    let g = Graph::new();
    assert!(evaluate(g.input("x", DType::F32, [1]), &[feed("y", &[0f32])]).is_err());
}
