use proptest::prelude::*;
use scull::optim::{Adam, Sgd};
use scull::{DType, Error, Graph, Init, Parallel, Settings, Trainer, nn};

use crate::common::{MixedBatch, all_weights, assert_close, cases, doubles, mixed_model};
use crate::random_graphs::{batch_of, recipes};

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn any_allowed_order_gives_the_same_bytes(recipe in recipes(1..12, 5), shards in 1..3usize, shuffle: u64) {
        let g = Graph::new();
        let builder = recipe.builder(&g).parallel(Parallel::new(batch_of(&g), shards));
        let train = |shuffle| {
            let settings = Settings { shuffle, threads: 1, planner: std::sync::Arc::new(scull::memory::LargestFirst), ..Settings::default() };
            recipe.train(builder.clone().settings(settings).build().unwrap())
        };
        prop_assert!(train(Some(shuffle)) == train(None));
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn shards_match_one_shard(recipe in recipes(1..60, 12), shards in 2..8usize) {
        let g = Graph::with_dtype(DType::F64);
        let builder = recipe.builder(&g).settings(Settings { poison: true, ..Settings::default() });
        let sharded = builder.clone().parallel(Parallel::new(batch_of(&g), shards));
        let [whole, sharded] = [builder, sharded].map(|builder| recipe.train(builder.build().unwrap()));
        for (sharded, whole) in sharded.iter().zip(&whole) {
            prop_assert_eq!(sharded.shape(), whole.shape());
            assert_close(&doubles(sharded), &doubles(whole), 1e-9);
        }
    }
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn shards_do_not_depend_on_threads(recipe in recipes(300..900, 10)) {
        let g = Graph::new();
        let builder = recipe.builder(&g).parallel(Parallel::new(batch_of(&g), 4));
        let alone = recipe.train(builder.clone().threads(1).build().unwrap());
        for threads in [2, 3, 8] {
            prop_assert!(recipe.train(builder.clone().threads(threads).build().unwrap()) == alone);
        }
        let Err(Error::OverBudget { least, .. }) = builder.clone().memory(0).plan() else { unreachable!() };
        prop_assert!(recipe.train(builder.memory(least).build().unwrap()) == alone);
    }
}

#[test]
fn hazards_become_edges() {
    let g = Graph::new();
    let x = g.input("x", DType::F32, [512, 512]);
    let [a, b] = ["a", "b"].map(|name| x.matmul(g.parameter(name, [512, 512], Init::Zeros)));
    let tasks = Trainer::builder(nn::mlp(a.matmul(b), "top", &[512; 3]).sum(), Sgd::new(0.1))
        .threads(2)
        .build()
        .unwrap()
        .tasks();
    let products: Vec<_> = tasks
        .lines()
        .filter(|line| line.contains("matmul"))
        .collect();
    let first = products[0].split(' ').next().unwrap();
    assert!(
        !products[1].contains(&format!(" {first} (")) && products[2].contains("read after write"),
        "{tasks}"
    );
    assert!(
        tasks.contains("write after read") && tasks.contains("write after write"),
        "{tasks}"
    );
}

#[test]
fn shards_save_memory() {
    let g = Graph::new();
    let batch = g.symbol("batch", 8192);
    let x = (0..8).fold(g.input("x", DType::F32, (batch, 64)), |x, layer| {
        nn::dropout(nn::mlp(x, &layer.to_string(), &[64]).tanh(), 0.1)
    });
    let weights = g.input("weight", DType::F32, [batch]);
    let loss = (nn::softmax_loss(x, g.input("class", DType::I64, [batch])) * weights).sum()
        / weights.sum();
    let arena = |shards| {
        Trainer::builder(loss, Adam::new(0.1))
            .parallel(Parallel::new(batch, shards))
            .plan()
            .unwrap()
            .activations
    };
    assert!(arena(8) * 7 < arena(1), "{} against {}", arena(8), arena(1));
}

#[test]
fn shards_report_bad_batches() {
    let g = Graph::new();
    let builder = Trainer::builder(mixed_model(&g).1, Adam::new(0.1)).threads(3);
    let mut trainer = builder
        .parallel(Parallel::new(g.find("class").unwrap().dim(0), 4))
        .build()
        .unwrap();
    let before = all_weights(&trainer);
    let (mut class, mut id) = (MixedBatch::new(700, 0), MixedBatch::new(700, 0));
    (class.class[650], id.fields[3003]) = (4, -1);
    for (batch, expected) in [
        (class, "class 4 in example 650"),
        (id, "id -1 in example 600"),
    ] {
        let error = trainer.step(&batch.feeds()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(all_weights(&trainer) == before);
}

#[test]
fn bad_shards_are_errors() {
    let (g, other) = (Graph::new(), Graph::new());
    let (builder, batch) = (
        Trainer::builder(mixed_model(&g).1, Sgd::new(0.1)),
        g.find("class").unwrap().dim(0),
    );
    for (batch, shards) in [
        (batch, 0),
        (batch, 100_000),
        (batch * 2, 2),
        (700.into(), 2),
        (other.symbol("batch", 700), 2),
    ] {
        let error = builder
            .clone()
            .parallel(Parallel::new(batch, shards))
            .plan()
            .unwrap_err();
        assert!(error.to_string().contains("shard"), "{error}");
    }
}

#[test]
fn profiles_cover_every_task() {
    let g = Graph::new();
    let mut trainer = Trainer::builder(mixed_model(&g).1, Adam::new(0.1))
        .threads(2)
        .build()
        .unwrap();
    let batch = MixedBatch::new(700, 0);
    let profile = trainer
        .profile(|trainer| (0..2).try_for_each(|_| trainer.step(&batch.feeds()).map(drop)))
        .unwrap();
    let table = profile.to_string();
    assert!(
        ["matmul", "bag", "group", "assign"]
            .iter()
            .all(|operator| table.contains(operator)),
        "{table}"
    );

    let trace: serde_json::Value = serde_json::from_str(&profile.to_trace()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(
        events
            .iter()
            .all(|event| event["ph"] == "X" && event["ts"].is_number() && event["dur"].is_number())
    );
    let tasks: std::collections::BTreeSet<_> = events
        .iter()
        .map(|event| event["args"]["task"].as_u64())
        .collect();
    assert_eq!(
        (tasks.len(), trainer.steps()),
        (trainer.tasks().lines().count(), 2)
    );
}
