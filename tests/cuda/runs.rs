//! Whole runs, and data on its way between places.

use scull::formats::Archive;
use scull::optim::{Adagrad, Adam};
use scull::{
    DType, Error, Graph, Place, Placed, Predictor, Settings, Stream, Tensor, Trainer, Weights,
    copy_async, copy_sync, feed,
};

use super::kernels::assert_alike;
use super::shim::on_gpu;
use super::{GPU, at};
use crate::common::{MixedBatch, all_weights, mixed_model, train_mixed};
use crate::copies::assert_all_arrive;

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
