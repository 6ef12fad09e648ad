//! Whole runs, and data on its way between places.

use proptest::test_runner::TestRunner;
use scull::formats::Archive;
use scull::optim::{Adagrad, Adam, Decay, Optimizer, RowWiseAdagrad};
use scull::{
    DType, Error, Graph, Parallel, Place, Placed, Predictor, Settings, Strategy, Stream, Tensor,
    Trainer, Weights, copy_async, copy_sync, feed,
};

use super::kernels::assert_alike;
use super::shim::on_gpu;
use super::{GPU, at};
use crate::common::{MixedBatch, all_weights, cases, mixed_model, train_mixed};
use crate::copies::assert_all_arrive;
use crate::random_graphs::{batch_of, recipes};
use crate::ranks::{on_ranks, tables, train_tables};

#[test]
fn training_matches_the_cpu_and_repeats() {
    on_gpu(|| {
        let first = train_mixed(at(GPU));
        let others = [
            at(GPU),
            Settings {
                poison: true,
                ..at(GPU)
            },
            Settings {
                fuse: false,
                in_place: false,
                ..at(GPU)
            },
        ];
        for settings in others {
            assert!(train_mixed(settings.clone()) == first, "{settings:?}");
        }
        assert_alike([train_mixed(at(Place::Cpu)), first], 2e-3);
    });
}

#[test]
fn weights_move_between_places() {
    on_gpu(|| {
        let (g, folder, batch) = (
            Graph::new(),
            tempfile::tempdir().unwrap(),
            MixedBatch::new(20, 0),
        );
        let (logits, loss) = mixed_model(&g);
        let builder = Trainer::builder(loss, Adam::new(0.01))
            .optimizer_for(g.find("table"), Adagrad::new(0.1));
        let predict = |weights: &Weights, place| {
            let mut predictor = Predictor::with_settings([logits], weights, &at(place)).unwrap();
            vec![predictor.run(&batch.feeds()).unwrap().tensor(0).unwrap()]
        };
        let path = folder.path().join("file");
        for [here, there] in [[GPU, Place::Cpu], [Place::Cpu, GPU]] {
            let [mut first, mut second] =
                [here, there].map(|place| builder.clone().place(place).build().unwrap());
            first.step(&batch.feeds()).unwrap();
            assert_alike(
                [here, there].map(|place| predict(first.weights(), place)),
                1e-4,
            );

            // What its own step wrote must give way to the file.
            second.step(&MixedBatch::new(20, 1).feeds()).unwrap();
            first.weights().save(&path).unwrap();
            second.weights().load_file(&path).unwrap();
            assert!(predict(second.weights(), there) == predict(first.weights(), there));

            first.checkpoint(&path, &Archive::default()).unwrap();
            second.resume(&path).unwrap();
            let stepped = [&mut first, &mut second].map(|trainer| {
                trainer.step(&batch.feeds()).unwrap();
                all_weights(trainer)
            });
            assert_alike(stepped, 2e-3);
        }
    });
}

#[test]
fn copies_cover_every_pair() {
    on_gpu(|| {
        let last = Place::Cuda(scull::gpus().unwrap().len() - 1);
        assert_all_arrive(&[
            Place::Pinned,
            Place::Pinned,
            GPU,
            GPU,
            last,
            Place::Pinned,
            Place::Cpu,
            GPU,
        ]);

        let [mut pinned, mut device] = [Place::Pinned, GPU].map(Placed::new);
        for values in [&[1u8, 2][..], &[3, 4], &[5]] {
            let tensor = Tensor::new([values.len()], values).unwrap();
            copy_sync(&tensor.clone().into(), &mut device).unwrap();
            copy_sync(&device, &mut pinned).unwrap();
            assert_eq!(
                (pinned.get().unwrap(), pinned.get().unwrap().place()),
                (&tensor, Place::Pinned)
            );
        }
        assert!(device.get().unwrap_err().to_string().contains("cuda:0"));
    });
}

#[test]
fn feeds_can_be_on_the_gpu() {
    on_gpu(|| {
        let g = Graph::new();
        let length = g.symbol("length", 100_000);
        let [a, b, c] = ["a", "b", "c"].map(|name| g.input(name, DType::F32, [length]));
        let weights = Weights::new(&g, 0).unwrap();
        let [mut cpu, mut gpu] = [Place::Cpu, GPU]
            .map(|place| Predictor::with_settings([a + b * c], &weights, &at(place)).unwrap());
        for length in [3, 100_000] {
            let host = Tensor::from_fn([length], |index| index as f32 % 7.0).unwrap();
            let pending = copy_async(
                host.clone().into(),
                Placed::new(GPU),
                &Stream::new().unwrap(),
            );
            let (on_host, on_gpu) = pending.wait().unwrap();
            let feeds = |b| [feed("a", &host), feed("b", b), feed("c", &on_host)];
            assert!(
                gpu.run(&feeds(&on_gpu)).unwrap().tensor(0).unwrap()
                    == cpu.run(&feeds(&on_host)).unwrap().tensor(0).unwrap()
            );
            assert!(
                matches!(cpu.run(&feeds(&on_gpu)), Err(Error::Batch(message)) if message.contains("cuda:0"))
            );
        }
    });
}

#[test]
fn random_graphs_match_the_cpu() {
    on_gpu(|| {
        let outcome =
            TestRunner::new(cases(3)).run(&(recipes(1..40, 8), 1..4usize), |(recipe, shards)| {
                let g = Graph::with_dtype(DType::F64);
                let builder = recipe
                    .builder(&g)
                    .parallel(Parallel::new(batch_of(&g), shards));
                let Err(Error::OverBudget { least, .. }) =
                    builder.clone().place(GPU).memory(0).plan()
                else {
                    unreachable!()
                };
                // A new key's row is drawn in `f32`, by the GPU's own logarithm and sine.
                let tolerance = if g.to_string().contains("slots") {
                    1e-6
                } else {
                    1e-9
                };
                let builders = [builder.clone(), builder.place(GPU).memory(least)];
                assert_alike(
                    builders.map(|builder| recipe.train(builder.build().unwrap())),
                    tolerance,
                );
                Ok(())
            });
        outcome.unwrap();
    });
}

#[test]
fn ranks_change_no_bit() {
    on_gpu(|| {
        let gpus = scull::gpus().unwrap();
        let train = |ranks: Option<scull::Ranks>| {
            let (g, gpu) = (
                Graph::new(),
                &gpus[ranks.as_ref().map_or(0, |ranks| ranks.rank()) % gpus.len()],
            );
            let optimizer = RowWiseAdagrad::new(0.1).with_decay(Decay::Decoupled(9.9));
            let mut trainer = tables(&g, optimizer, ranks, Strategy::Reduce)
                .place(gpu.place)
                .build()
                .unwrap();
            let early = train_tables(&mut trainer, 0..3);
            let refused = [([5, 7, 101], 1.0), ([5, 7, 100], f32::NAN)].map(|(ids, weight)| {
                let error = trainer
                    .step(&[
                        feed("ids", &ids.map(i64::from)),
                        feed("weights", &[weight; 3]),
                    ])
                    .unwrap_err();
                assert!(matches!(error, Error::Batch(_)), "{error}");
                // Two tables refuse the id, and either can be the first.
                error.to_string().replace("half", "plain")
            });
            (early, refused, train_tables(&mut trainer, 3..7))
        };
        let alone = train(None);
        for (early, refused, late) in on_ranks(2, |ranks| train(Some(ranks))) {
            assert_eq!(refused, alone.1);
            assert_alike(
                [[&alone.0[..], &alone.2].concat(), [early, late].concat()],
                0.0,
            );
        }
    });
}

#[test]
fn threads_share_a_gpu() {
    on_gpu(|| {
        let predict = || {
            let g = Graph::new();
            let w = g.parameter("w", [2, 2], scull::Init::Constant(3.0));
            let weights = Weights::new(&g, 0).unwrap();
            for _ in 0..20 {
                let mut predictor =
                    Predictor::with_settings([w.matmul(w)], &weights, &at(GPU)).unwrap();
                for _ in 0..2 {
                    assert_eq!(
                        predictor.run(&[]).unwrap().values::<f32>(0).unwrap(),
                        [18.0; 4]
                    );
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(predict)));
    });
}
