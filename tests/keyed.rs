use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proptest::prelude::*;
use scull::formats::Archive;
use scull::optim::{Adagrad, Adam, AdamW, Decay, Optimizer, RowWiseAdagrad, Sgd};
use scull::{
    Bags, DType, Error, Graph, Init, Keyed, Predictor, Settings, Tensor, Trainer, Variable,
    Weights, feed,
};

use crate::common::{all_weights, assert_close, cases, doubles, ids, place};

fn lookup(g: &Graph, table: Keyed) -> Variable<'_> {
    g.keyed_table("t", table)
        .lookup(g.input("keys", DType::I64, [g.symbol("count", 3000)]))
}

fn step(trainer: &mut Trainer, keys: &[i64]) {
    trainer.step(&[feed("keys", keys)]).unwrap();
}

fn keys_of(weights: &Weights) -> Vec<i64> {
    weights.get("t.keys").unwrap().to_vec().unwrap()
}

fn rows_of(weights: &Weights) -> Vec<f64> {
    doubles(&weights.get("t").unwrap())
}

#[test]
fn slots_follow_the_batch() {
    let g = Graph::new();
    let mut trainer = Trainer::new(
        lookup(&g, Keyed::new(9, 1, Init::Zeros)).sum(),
        Sgd::new(1.0),
    )
    .unwrap();
    step(&mut trainer, &[10, 8, 8, 6]);
    step(&mut trainer, &[0, -1, i64::MIN, 8]);
    assert_eq!(keys_of(trainer.weights()), [10, 8, 6, 0, -1, i64::MIN]);
    assert_eq!(
        rows_of(trainer.weights()),
        [-1.0, -3.0, -1.0, -1.0, -1.0, -1.0]
    );
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn trains_as_a_plain_table(distinct in 2..3000usize, width in 1..40usize, threads in 1..9usize, adam: bool) {
        let train = |keyed: bool| {
            let g = Graph::new();
            let [left, right] = ["left", "right"].map(|name| g.input(name, DType::I64, [500, 3]));
            let (left, right, init) = (Bags::fixed(left), Bags::fixed(right).padding(-5), Init::Constant(0.5));
            let pooled = if keyed {
                let table = g.keyed_table("t", Keyed::new(distinct, width, init));
                table.bag_sum(left) * table.bag_mean(right)
            } else {
                let table = g.parameter("t", [distinct, width], init);
                table.bag_sum(left) * table.bag_mean(right)
            };
            let optimizer: Box<dyn Optimizer> = if adam { Box::new(Adam::new(0.1)) } else { Box::new(Adagrad::new(0.1)) };
            let mut trainer = Trainer::builder(pooled.mean(), optimizer).threads(threads).build().unwrap();
            let (mut slots, mut order) = (HashMap::new(), Vec::new());
            for step in 0..3 {
                let mut batch = [step, step + 7].map(|phase| ids(1500, distinct, phase));
                batch[1][4] = -5;
                for id in batch.iter_mut().flatten().filter(|id| **id != -5) {
                    let key = id.wrapping_mul(0x1234_5678_9abc_def1);
                    let slot = *slots.entry(key).or_insert_with(|| { order.push(key); order.len() as i64 - 1 });
                    *id = if keyed { key } else { slot };
                }
                trainer.step(&[feed("left", &batch[0]), feed("right", &batch[1])]).unwrap();
            }
            assert!(!keyed || keys_of(trainer.weights()) == order);
            rows_of(trainer.weights())[..order.len() * width].to_vec()
        };
        prop_assert!(train(true) == train(false));
    }
}

#[test]
fn new_rows_are_fresh() {
    let first_sight = |optimizer: Box<dyn Optimizer>, before: &[i64], seed| {
        let g = Graph::new();
        let rows = lookup(&g, Keyed::new(9, 5, Init::Normal(1.0)));
        let mut trainer = Trainer::builder(rows.sum(), optimizer)
            .fetch([rows])
            .seed(seed)
            .build()
            .unwrap();
        before.iter().for_each(|key| step(&mut trainer, &[*key]));
        step(&mut trainer, &[77, 78]);
        (
            doubles(&trainer.outputs().tensor(0).unwrap()),
            rows_of(trainer.weights()),
        )
    };
    let (expected, _) = first_sight(Box::new(Sgd::new(0.1)), &[], 0);
    assert!(
        expected[..5] != expected[5..]
            && expected != first_sight(Box::new(Sgd::new(0.1)), &[], 1).0
    );
    for decay in [Decay::Decoupled(2.0), Decay::L2(2.0)] {
        let adagrad = || Box::new(Adagrad::new(0.1).with_decay(decay));
        let (seen, trained) = first_sight(adagrad(), &[1, 2, 3], 0);
        assert_close(&seen, &expected, 1e-6);
        assert_close(&trained[15..], &first_sight(adagrad(), &[], 0).1, 1e-6);
    }
    assert_eq!(
        first_sight(Box::new(AdamW::new(0.1, 2.0)), &[1, 2, 3], 0).0,
        expected
    );
}

#[test]
fn a_full_table_skips_new_keys() {
    let g = Graph::new();
    let table = g.keyed_table("t", Keyed::new(2, 1, Init::Constant(3.0)));
    let means = table.bag_mean(Bags::fixed(g.input("keys", DType::I64, [2, 2])));
    let mut trainer = Trainer::builder(means.sum(), Sgd::new(1.0))
        .fetch([means])
        .build()
        .unwrap();
    step(&mut trainer, &[1, 2, 3, 4]);
    assert_eq!(trainer.outputs().values::<f32>(0).unwrap(), [3.0, 0.0]);
    step(&mut trainer, &[5, 2, 3, 4]);
    assert_eq!(trainer.outputs().values::<f32>(0).unwrap(), [2.5, 0.0]);
    assert_eq!(
        (keys_of(trainer.weights()), rows_of(trainer.weights())),
        (vec![1, 2], vec![2.5, 1.5])
    );
}

#[test]
fn a_threshold_delays_admission() {
    let g = Graph::new();
    let rows = lookup(&g, Keyed::new(2000, 1, Init::Zeros).admit_after(2));
    let mut trainer = Trainer::new(rows.sum(), Sgd::new(1.0)).unwrap();
    for (keys, admitted) in [
        (&[1, 2, 2][..], &[][..]),
        (&[1, 2], &[2]),
        (&[3, 1], &[2, 1]),
    ] {
        step(&mut trainer, keys);
        assert_eq!(keys_of(trainer.weights()), admitted);
    }
    // Twice the capacity in keys that never come back.
    (1..5).for_each(|batch| {
        step(
            &mut trainer,
            &Vec::from_iter(batch * 1000..(batch + 1) * 1000),
        )
    });
    assert!(keys_of(trainer.weights()).len() < 40);
}

#[test]
fn only_a_good_step_inserts() {
    let g = Graph::new();
    let table = g.keyed_table("t", Keyed::new(300, 40, Init::Normal(1.0)).admit_after(1));
    let rows = table.lookup(g.input("keys", DType::I64, [g.symbol("count", 900)]));
    let loss = rows.sum() * g.input("x", DType::F32, []) + g.parameter("bias", [], Init::Zeros);
    let builder =
        || Trainer::builder(loss, Adagrad::new(0.1).with_decay(Decay::L2(0.1))).threads(3);
    let [mut calm, mut disturbed] = [(); 2].map(|()| builder().build().unwrap());
    let mut frozen = builder().freeze([table.parameter()]).build().unwrap();
    let mut predictor = disturbed.predictor([rows]).unwrap();
    for phase in 0..4 {
        let (keys, others) = (ids(50, 400, phase), ids(900, 400, phase + 20));
        predictor.run(&[feed("keys", &others)]).unwrap();
        assert!(
            disturbed
                .step(&[feed("keys", &others), feed("x", &[f32::NAN])])
                .is_err()
        );
        for trainer in [&mut calm, &mut disturbed, &mut frozen] {
            trainer
                .step(&[feed("keys", &keys), feed("x", &[1f32])])
                .unwrap();
        }
    }
    assert!(!keys_of(calm.weights()).is_empty() && keys_of(frozen.weights()).is_empty());
    assert!(all_weights(&calm) == all_weights(&disturbed));
}

#[test]
fn readers_see_whole_rows() {
    let g = Graph::new();
    let rows = lookup(&g, Keyed::new(3000, 64, Init::Constant(1.0)));
    let mut trainer = Trainer::new(-rows.sum(), Sgd::new(1.0)).unwrap();
    let (keys, done) = (Vec::from_iter(0..3000i64), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            let (mut predictor, keys, done) = (trainer.predictor([rows]).unwrap(), &keys, &done);
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    let outputs = predictor.run(&[feed("keys", keys)]).unwrap();
                    let values = outputs.values::<f32>(0).unwrap();
                    assert!(
                        values
                            .chunks(64)
                            .all(|row| row.iter().all(|x| *x == row[0]))
                    );
                    // Each step adds 30 keys, and raises every row by one.
                    assert!(
                        values
                            .chunks(64 * 30)
                            .zip(0u8..)
                            .all(|(rows, age)| rows[0] == 0.0
                                || rows[0] == values[0] - f32::from(age))
                    );
                }
            });
        }
        (1..=100).for_each(|count| step(&mut trainer, &keys[..30 * count]));
        done.store(true, Relaxed);
    });
}

#[test]
fn files_hold_the_used_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    let graphs = [100, 3, 2].map(|capacity| {
        let g = Graph::new();
        lookup(&g, Keyed::new(capacity, 2, Init::Normal(1.0)));
        g
    });
    let g = Graph::new();
    let rows = lookup(&g, Keyed::new(50, 2, Init::Normal(1.0)));
    let mut trainer = Trainer::new(rows.sum(), Adagrad::new(0.1)).unwrap();
    step(&mut trainer, &[7, -3, 1 << 60]);
    trainer.weights().save(&path).unwrap();
    let mut archive = Archive::read(&path).unwrap();
    assert_eq!(
        (
            archive.tensors["t"].shape(),
            archive.tensors["t.keys"].shape()
        ),
        (&[3, 2][..], &[3][..])
    );
    for graph in &graphs[..2] {
        assert_eq!(
            rows_of(&Weights::from_archive(graph, &archive).unwrap()),
            rows_of(trainer.weights())
        );
    }
    assert!(Weights::from_archive(&graphs[2], &archive).is_err());

    let mut other = Trainer::new(rows.sum(), Adagrad::new(0.1)).unwrap();
    step(&mut other, &[1, 2, 3, 4, 5]);
    other.weights().load(&archive).unwrap();
    let predict = |weights| {
        Predictor::new([rows], weights)
            .unwrap()
            .run(&[feed("keys", &[-3i64, 4])])
            .unwrap()
            .tensor(0)
            .unwrap()
    };
    assert_eq!(predict(other.weights()), predict(trainer.weights()));
    for bad in [&[7i64, 7, 1][..], &[7, 1]] {
        archive
            .tensors
            .insert("t.keys".into(), Tensor::new([bad.len()], bad).unwrap());
        assert!(other.weights().load(&archive).is_err());
    }
    // A key that comes back after the load starts afresh.
    step(&mut other, &[4]);
    step(&mut trainer, &[4]);
    assert!(all_weights(&other) == all_weights(&trainer));
}

#[test]
fn half_tables_read_widened() {
    for (dtype, width) in [
        (DType::F16, 1),
        (DType::BF16, 16),
        (DType::F16, 83),
        (DType::BF16, 130),
    ] {
        let g = Graph::new();
        let table = g.parameter_as(dtype, "t", [100, width], Init::Normal(1.0));
        let bags = Bags::fixed(g.input("keys", DType::I64, [20, 3])).padding(0);
        let (direct, widened) = (table.bag_mean(bags), table.cast(DType::F32).bag_mean(bags));
        let mut predictor =
            Predictor::new([direct, widened], &Weights::new(&g, 0).unwrap()).unwrap();
        assert_eq!(predictor.plan().weights, 100 * width * 2);
        let outputs = predictor.run(&[feed("keys", &ids(60, 100, 0))]).unwrap();
        assert_eq!(
            outputs.values::<f32>(0).unwrap(),
            outputs.values::<f32>(1).unwrap()
        );
    }
}

#[test]
fn half_tables_round_without_bias() {
    let keys = Vec::from_iter(0..3000i64);
    // Steps far below the spacing, among normal numbers and among f16's subnormal ones.
    for (dtype, start, rate) in [
        (DType::BF16, 1.0, 2e-4),
        (DType::F16, -1.0, 2e-5),
        (DType::F16, 0.0, 5e-9),
    ] {
        for reading in ["plain", "keyed", "whole"] {
            let train = |threads| {
                let g = Graph::new();
                let table = || g.parameter_as(dtype, "t", [3000, 20], Init::Constant(start));
                let rows = match reading {
                    "keyed" => lookup(
                        &g,
                        Keyed::new(3000, 20, Init::Constant(start)).stored_as(dtype),
                    ),
                    "plain" => table().lookup(g.input("keys", DType::I64, [3000])),
                    _ => {
                        table().cast(DType::F32)
                            + g.input("keys", DType::I64, [3000]).cast(DType::F32).sum()
                    }
                };
                let mut trainer = Trainer::builder(rows.sum(), Sgd::new(rate))
                    .threads(threads)
                    .build()
                    .unwrap();
                (0..20).for_each(|_| step(&mut trainer, &keys));
                rows_of(trainer.weights())
            };
            let rows = train(1);
            let moved = rows.iter().map(|w| start - w).sum::<f64>() / rows.len() as f64;
            assert_close(&[moved / (20.0 * rate)], &[1.0], 0.01);
            assert!(rows == train(3));
        }
    }
}

#[test]
fn half_tables_report_overflow() {
    let g = Graph::new();
    let rows = lookup(
        &g,
        Keyed::new(1, 1, Init::Constant(65_000.0)).stored_as(DType::F16),
    );
    let mut trainer = Trainer::new(-rows.sum(), RowWiseAdagrad::new(1000.0)).unwrap();
    assert!(matches!(
        trainer.step(&[feed("keys", &[0i64])]),
        Err(Error::NonFiniteUpdate { .. })
    ));
}

#[test]
#[ignore = "maps 13 GiB"]
fn a_table_past_two_billion_elements() {
    let (height, width) = ((1 << 25) + 8, 65);
    let g = Graph::new();
    let table = g.parameter_as(DType::BF16, "t", [height, width], Init::Zeros);
    let rows = table.lookup(g.input("keys", DType::I64, [3]));
    let mut trainer = Trainer::new(rows.sum(), Adagrad::new(1.0)).unwrap();
    let last = height as i64 - 1;
    step(&mut trainer, &[0, last, last]);
    let mut predictor = trainer.predictor([rows.mean_axis(1)]).unwrap();
    let outputs = predictor
        .run(&[feed("keys", &[last, last - 1, 0])])
        .unwrap();
    assert_eq!(outputs.values::<f32>(0).unwrap(), [-1.0, 0.0, -1.0]);
}

#[test]
fn a_crowded_index_finds_every_key() {
    for capacity in [0, 1, 7, 100, 20_000] {
        let g = Graph::new();
        let table = g.keyed_table("t", Keyed::new(capacity, 1, Init::Zeros));
        let keys = g.input("keys", DType::I64, [g.symbol("count", 5000)]);
        let loss = table.lookup(keys).sum() * g.input("x", DType::F32, []);
        let builder = Trainer::builder(loss, Sgd::new(1.0)).place(place());
        let mut trainer = builder.fetch([table.slots(keys)]).build().unwrap();
        let (mut slots, mut rng) = (HashMap::new(), fastrand::Rng::with_seed(3));
        for count in [0, 1, 63, 64, 65, 129].into_iter().chain([5000; 8]) {
            let [refused, keys] = [(); 2]
                .map(|()| Vec::from_iter((0..count).map(|_| rng.i64(-count * 4..=count * 4))));
            let spoilt = trainer.step(&[feed("keys", &refused), feed("x", &[f32::NAN])]);
            assert!(spoilt.is_err());
            trainer
                .step(&[feed("keys", &keys), feed("x", &[1f32])])
                .unwrap();
            let expected = keys.iter().map(|&key| match slots.len() {
                next if next < capacity => *slots.entry(key).or_insert(next as i64),
                _ => *slots.get(&key).unwrap_or(&-1),
            });
            assert!(trainer.outputs().values::<i64>(0).unwrap() == Vec::from_iter(expected));
        }
        assert_eq!(slots.len(), capacity);
    }
}

#[test]
fn the_index_takes_sixteen_bytes_a_key() {
    let plan = |capacity| {
        let g = Graph::new();
        let loss = lookup(&g, Keyed::new(capacity, 1, Init::Zeros)).sum();
        Trainer::builder(loss, Sgd::new(1.0)).plan()
    };
    let [small, large] = [1 << 10, 1 << 20].map(|capacity| plan(capacity).unwrap().weights);
    assert_eq!(large - small, ((1 << 20) - (1 << 10)) * (16 + 4));
    let refusal = plan(1 << 32).unwrap_err().to_string();
    assert!(refusal.contains("below 2^32"), "{refusal}");
}

#[test]
fn threads_share_a_lookup() {
    const KEYS: usize = 30_000;
    for (capacity, threshold) in [(100_000, 0), (9000, 0), (100_000, 2)] {
        let g = Graph::new();
        let table = Keyed::new(capacity, 2, Init::Uniform(1.0)).admit_after(threshold);
        let bags = Bags::fixed(g.input("keys", DType::I64, [KEYS / 3, 3])).padding(7);
        let loss = g.keyed_table("t", table).bag_mean(bags).square().sum();
        let [alone, shared, shuffled] =
            [(1, None), (3, None), (1, Some(5))].map(|(threads, shuffle)| {
                let settings = Settings {
                    threads,
                    shuffle,
                    ..Settings::default()
                };
                let builder = Trainer::builder(loss, Adagrad::new(0.1)).settings(settings);
                let (mut trainer, mut rng) =
                    (builder.build().unwrap(), fastrand::Rng::with_seed(1));
                for _ in 0..4 {
                    step(
                        &mut trainer,
                        &Vec::from_iter((0..KEYS).map(|_| 1e6f64.powf(rng.f64()) as i64)),
                    );
                }
                assert!(keys_of(trainer.weights()).len() > 1000);
                all_weights(&trainer)
            });
        assert!(
            alone == shared && alone == shuffled,
            "{capacity}, {threshold}"
        );
    }
}
