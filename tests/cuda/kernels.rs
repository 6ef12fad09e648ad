//! Each kernel against the reference, or against the CPU.

use scull::graph::{Call, Operator, Type};
use scull::optim::{
    Adagrad, Adam, AdamW, Decay, Ftrl, LazyAdam, Momentum, Optimizer, RowWiseAdagrad, Sgd,
};
use scull::{
    Bags, Coo, DType, Error, Feed, Graph, Init, Keyed, Place, Precision, Predictor, Settings,
    Tensor, Trainer, TrainerBuilder, Variable, Weights, dispatch, feed, gradients, nn,
};

use super::shim::{Machine, on_gpu};
use super::{GPU, at};
use crate::common::{all_weights, assert_close, doubles, ids, place, wave};

fn predictors(outputs: &[Variable]) -> [Predictor; 2] {
    let weights = Weights::new(outputs[0].graph(), 0).unwrap();
    [Place::Cpu, GPU].map(|place| {
        let settings = Settings {
            poison: true,
            ..at(place)
        };
        Predictor::with_settings(outputs.iter().copied(), &weights, &settings).unwrap()
    })
}

fn predict(predictor: &mut Predictor, feeds: &[Feed]) -> Vec<Tensor> {
    let outputs = predictor.run(feeds).unwrap();
    (0..)
        .map_while(|index| outputs.tensor(index).ok())
        .collect()
}

#[track_caller]
pub fn assert_alike([cpu, gpu]: [Vec<Tensor>; 2], tolerance: f64) {
    assert!(!cpu.is_empty() && cpu.len() == gpu.len());
    for (cpu, gpu) in cpu.iter().zip(&gpu) {
        assert_eq!(gpu.shape(), cpu.shape());
        match cpu.dtype().is_float() {
            true => assert_close(&doubles(gpu), &doubles(cpu), tolerance),
            false => assert_eq!(gpu, cpu),
        }
    }
}

/// The weights on each place, after `train`.
fn trained(builder: &TrainerBuilder, train: impl Fn(&mut Trainer)) -> [Vec<Tensor>; 2] {
    [Place::Cpu, GPU].map(|place| {
        let mut trainer = builder.clone().settings(at(place)).build().unwrap();
        train(&mut trainer);
        all_weights(&trainer)
    })
}

#[test]
fn operators_pass_the_harness() {
    // On a real GPU the operators' tests are selected by name.
    assert_eq!(place(), Place::Cpu, "skip this test when a place is named");
    let machine = Machine::new();
    machine.test(&["operators::"]);
    assert!(machine.count("compile") > 50);
}

#[test]
fn casts_match_the_cpu() {
    on_gpu(|| {
        let halfway = 1.0 + 0.5f64.powi(11);
        let reals = [
            0.0,
            -0.0,
            0.7,
            -1.5,
            300.7,
            -4e4,
            65519.9,
            65520.0,
            3e9,
            -1e30,
            1e300,
            3e-6,
            2e-8,
            halfway,
            halfway + 1e-12,
            f64::NAN,
            f64::NEG_INFINITY,
        ];
        let whole = [
            i64::MIN,
            i64::MAX,
            -129,
            256,
            (1 << 60) + (1 << 52) + 1,
            -(1 << 60) - (1 << 52) - 1,
            (1 << 24) + 1,
        ];
        let g = Graph::new();
        let sources = [
            Tensor::new([reals.len()], &reals).unwrap(),
            Tensor::new([whole.len()], &whole).unwrap(),
        ];
        let mut outputs = Vec::new();
        for from in DType::ALL {
            let parts = sources
                .each_ref()
                .map(|source| g.constant(source.cast(from).unwrap()));
            let joined = Variable::concat(&parts, 0);
            outputs.extend(DType::ALL.map(|to| joined.cast(to)));
        }
        let [cpu, gpu] = predictors(&outputs).map(|mut predictor| predict(&mut predictor, &[]));
        assert_eq!(gpu.len(), 144);
        let text = |tensor: &Tensor| dispatch!(tensor.dtype(), T => format!("{:?}", tensor.as_slice::<T>()));
        for (index, (cpu, gpu)) in cpu.iter().zip(&gpu).enumerate() {
            assert_eq!(
                text(gpu),
                text(cpu),
                "{} to {}",
                DType::ALL[index / 12],
                cpu.dtype()
            );
        }
    });
}

#[test]
fn sizes_change_between_runs() {
    on_gpu(|| {
        let g = Graph::with_dtype(DType::F64);
        let (rows, columns) = (g.symbol("rows", 20_000), g.symbol("columns", 300));
        let x = g.input("x", DType::F64, [rows, columns]);
        let y = g.input("y", DType::F64, (columns, 3, 2));
        let (spaced, repeated) = (
            y.slice(2, 1..2).reshape((columns, 3)),
            g.scalar(0.5).broadcast((2, rows)),
        );
        let outputs = [
            x.sum(),
            x.mean_axis(0),
            x.max_axis(0).maximum(-9.0),
            x.max_axis(1).maximum(-9.0),
            x.transpose(0, 1).exp(),
            x.matmul(spaced),
            repeated.matmul(x),
            spaced.transpose(0, 1).matmul(x.transpose(0, 1)),
        ];
        let mut predictors = predictors(&outputs);
        for [rows, columns] in [
            [33, 300],
            [0, 5],
            [5, 0],
            [1, 1],
            [20_000, 2],
            [33, 300],
            [33, 300],
        ] {
            let draw = |shape: &[usize]| {
                Tensor::new(shape, &wave(shape.iter().product(), rows))
                    .unwrap()
                    .cast(DType::F64)
                    .unwrap()
            };
            let (x, y) = (draw(&[rows, columns]), draw(&[columns, 3, 2]));
            let feeds = [feed("x", &x), feed("y", &y)];
            assert_alike(
                predictors
                    .each_mut()
                    .map(|predictor| predict(predictor, &feeds)),
                1e-10,
            );
        }
    });
}

#[test]
fn rows_sum_in_the_cpus_order() {
    on_gpu(|| {
        const HEIGHT: usize = 4096;
        let g = Graph::new();
        let count = g.symbol("count", 20_000);
        let table = g.parameter("table", [HEIGHT, 3], Init::Zeros);
        let (list, upstream) = (
            g.input("ids", DType::I64, (count, 1)),
            g.input("upstream", DType::F32, (count, 3)),
        );
        let few = g.constant(Tensor::new([2], &[7i64, HEIGHT as i64 - 1]).unwrap());
        let loss = (table.bag_sum(Bags::fixed(list).padding(-1)) * upstream).sum()
            + table.lookup(few).sum();
        let gradient = gradients(loss, &[table])[0];
        let mut predictors = predictors(&[gradient, gradient.to_dense()]);
        for count in [20_000, 0, 1, 1022, 1023, 2500] {
            let list: Vec<_> = ids(count, HEIGHT, count)
                .iter()
                .map(|id| id - i64::from(id % 5 == 0))
                .collect();
            let upstream = wave(count * 3, 1);
            let feeds = [feed("ids", &list), feed("upstream", &upstream)];
            let [cpu, gpu] = predictors.each_mut().map(|predictor| {
                let outputs = predictor.run(&feeds).unwrap();
                let rows = outputs.rows(0).unwrap();
                (
                    rows.rows().to_vec(),
                    rows.values().clone(),
                    outputs.tensor(1).unwrap(),
                )
            });
            assert!(cpu == gpu, "{count} ids");
        }
    });
}

#[test]
fn optimizers_match_the_cpu() {
    on_gpu(|| {
        let g = Graph::with_dtype(DType::F64);
        let list = g.input("ids", DType::I64, [40]);
        let widths = [1, 5, 300, 32, 7, 2, 3, 4];
        let tables = widths
            .map(|width| g.parameter(&format!("table {width}"), [30, width], Init::Normal(1.0)));
        let dense = g.parameter("dense", [3, 70], Init::Normal(1.0));
        let loss = tables.iter().fold(dense.tanh().sum(), |loss, table| {
            loss + table.lookup(list).tanh().square().mean()
        });
        let builder = Trainer::builder(loss, RowWiseAdagrad::new(0.1))
            .optimizer_for([tables[0]], Ftrl::new(0.1))
            .optimizer_for([tables[3]], LazyAdam::new(0.1))
            .optimizer_for([tables[4]], AdamW::new(0.1, 0.1))
            .optimizer_for(
                [tables[5]],
                Momentum::new(0.1, 0.9).with_decay(Decay::L2(0.1)),
            )
            // Its scale is folded into the table within a few steps.
            .optimizer_for(
                [tables[6]],
                Sgd::new(1.0).with_decay(Decay::Decoupled(0.999)),
            )
            .optimizer_for([tables[7]], Adam::new(0.1))
            .schedule(|step| 1.0 - step as f64 * 1e-3)
            .clip_norm(0.5);
        let batch = |phase| ids(40, 30, phase);
        let stepped = trained(&builder, |trainer| {
            (0..8).for_each(|step| _ = trainer.step(&[feed("ids", &batch(step))]).unwrap());
        });
        assert_alike(stepped, 1e-9);
        let accumulated = trained(&builder.accumulate(3), |trainer| {
            for batches in [3, 1, 2] {
                for part in 0..batches {
                    trainer
                        .accumulate(&[feed("ids", &batch(part + batches))], 1.0 + part as f64)
                        .unwrap();
                }
                trainer.update().unwrap();
            }
        });
        assert_alike(accumulated, 1e-9);
    });
}

#[test]
fn keyed_tables_match_the_cpu() {
    on_gpu(|| {
        let g = Graph::new();
        let (keys, factor) = (
            g.input("keys", DType::I64, [600, 1]),
            g.input("factor", DType::F32, []),
        );
        let tables = [
            Keyed::new(5000, 3, Init::Normal(1.0)),
            Keyed::new(300, 2, Init::Uniform(1.0)),
            Keyed::new(700, 1, Init::Constant(0.5)).admit_after(2),
        ];
        let rows = tables.into_iter().enumerate().map(|(index, table)| {
            let table = g.keyed_table(&format!("table {index}"), table);
            table.bag_sum(Bags::fixed(keys).padding(0)).square().sum()
        });
        let loss = rows.reduce(|a, b| a + b).unwrap() * factor;
        let builder = Trainer::builder(loss, Adagrad::new(0.1).with_decay(Decay::Decoupled(0.1)))
            .predict([loss]);
        let weights = trained(&builder, |trainer| {
            for (step, factor) in [1.0, f32::NAN, 1.0, 1.0, f32::NAN, 1.0]
                .into_iter()
                .enumerate()
            {
                let keys: Vec<_> = ids(600, 3000, step)
                    .iter()
                    .map(|id| id.wrapping_mul(-0x1234_5678_9abc_def1))
                    .collect();
                let factor = [factor];
                let feeds = [feed("keys", &keys), feed("factor", &factor)];
                let predicted =
                    f64::from(trainer.predict(&feeds).unwrap().values::<f32>(0).unwrap()[0]);
                match trainer.step(&feeds) {
                    Ok(loss) => assert!(predicted < loss && (predicted > 0.0) == (step > 0)),
                    Err(error) => assert!(factor[0].is_nan(), "{error}"),
                }
            }
        });
        assert_alike(weights, 1e-4);
    });
}

#[test]
fn half_tables_round_as_on_the_cpu() {
    on_gpu(|| {
        let g = Graph::new();
        let (list, upstream) = (
            g.input("ids", DType::I64, [50]),
            g.input("upstream", DType::F32, [50, 9]),
        );
        let [a, b] = [DType::F16, DType::BF16].map(|dtype| {
            let table = g.parameter_as(dtype, &dtype.to_string(), [20, 9], Init::Normal(1e-3));
            (table.lookup(list) * upstream).sum()
        });
        let [cpu, gpu] = trained(&Trainer::builder(a + b, Sgd::new(1e-4)), |trainer| {
            for step in 0..4 {
                trainer
                    .step(&[
                        feed("ids", &ids(50, 20, step)),
                        feed("upstream", &wave(450, step)),
                    ])
                    .unwrap();
            }
        });
        assert!(cpu == gpu);
    });
}

#[test]
fn bad_batches_are_refused_as_on_the_cpu() {
    on_gpu(|| {
        let g = Graph::new();
        let table = g.parameter("table", [10, 2], Init::Normal(1.0));
        let [words, offsets, class] = [("words", 900), ("offsets", 3), ("class", 3)]
            .map(|(name, length)| g.input(name, DType::I64, [length]));
        let sparse = Coo::new(
            g.input("entries", DType::I64, [2, 2]),
            g.input("values", DType::F32, [2]),
            3,
        );
        let logits = table.bag_sum(Bags::ragged(words, offsets)) + sparse.matmul(table);
        let builder = Trainer::builder(nn::softmax_loss(logits, class).mean(), Adam::new(0.1));
        let good = [
            ids(900, 10, 0),
            vec![0, 5, 400],
            vec![0, 1, 1],
            vec![0, 2, 9, 3],
        ];
        let changes: [&[(usize, usize, i64)]; 8] = [
            &[(0, 899, 10), (0, 300, i64::MIN), (0, 301, 77)],
            &[(1, 0, 1)],
            &[(1, 2, 4)],
            &[(1, 1, 901)],
            &[(2, 2, -1), (2, 1, 2)],
            &[(3, 1, 3)],
            &[(3, 0, 2), (3, 1, 1)],
            &[],
        ];
        let [cpu, gpu] = [Place::Cpu, GPU].map(|place| {
            let mut trainer = builder.clone().settings(at(place)).build().unwrap();
            let mut step = |changes: &[(usize, usize, i64)], value: f32| {
                let (mut data, values, before) = (good.clone(), [value; 2], all_weights(&trainer));
                changes
                    .iter()
                    .for_each(|(input, position, new)| data[*input][*position] = *new);
                let named = ["words", "offsets", "class", "entries"].iter().zip(&data);
                let feeds: Vec<_> = named
                    .map(|(name, data)| feed(name, data))
                    .chain([feed("values", &values)])
                    .collect();
                let outcome = trainer.step(&feeds);
                assert_eq!(outcome.is_err(), all_weights(&trainer) == before);
                outcome
            };
            changes.map(|changes| {
                let error =
                    step(changes, if changes.is_empty() { f32::NAN } else { 1.0 }).unwrap_err();
                assert!(matches!(error, Error::Batch(_)), "{error}");
                step(&[], 1.0).unwrap();
                error.to_string()
            })
        });
        assert_eq!(gpu, cpu);
    });
}

#[test]
fn bad_updates_poison() {
    on_gpu(|| {
        for is_table in [false, true] {
            let g = Graph::new();
            let w = g.parameter("w", [2, 1], Init::Zeros);
            let used = if is_table {
                w.lookup(g.constant(Tensor::new([1], &[1i64]).unwrap()))
            } else {
                w
            };
            let mut trainer = Trainer::builder(used.sum() * 1e30, Sgd::new(1e30))
                .place(GPU)
                .build()
                .unwrap();
            assert!(
                matches!(trainer.step(&[]), Err(Error::NonFiniteUpdate { weight, step: 1 }) if weight == "w")
            );
            assert!(matches!(trainer.weights().get("w"), Err(Error::Poisoned)));
        }
    });
}

#[test]
fn products_are_f32_unless_named() {
    on_gpu(|| {
        let g = Graph::new();
        let fine = 1.0 + 0.5f64.powi(14);
        let identity = Tensor::from_fn([256, 256], |index| f32::from(index % 257 == 0)).unwrap();
        let product = g
            .parameter("x", [256, 256], Init::Constant(fine))
            .matmul(g.constant(identity));
        let weights = Weights::new(&g, 0).unwrap();
        for (precision, expected) in [
            (Precision::default(), fine),
            (Precision::Tf32, 1.0),
            (Precision::Bf16, 1.0),
        ] {
            let mut predictor = Predictor::with_settings(
                [product],
                &weights,
                &Settings {
                    precision,
                    ..at(GPU)
                },
            )
            .unwrap();
            assert_eq!(
                doubles(&predict(&mut predictor, &[])[0])[300],
                expected,
                "{precision:?}"
            );
        }
    });
}

/// Reverses a vector, with this CUDA code.
struct Reverse(Option<&'static str>);

impl Operator for Reverse {
    fn name(&self) -> &str {
        "reverse"
    }

    fn types(&self, inputs: &[Type]) -> Result<Vec<Type>, String> {
        Ok(inputs.to_vec())
    }

    fn run(&self, _: &mut Call) -> scull::Result<()> {
        panic!("it fell back to the CPU")
    }

    fn cuda(&self) -> Option<String> {
        self.0.map(String::from)
    }
}

#[test]
fn custom_operators_bring_their_own_kernel() {
    on_gpu(|| {
        let compile = |code| {
            let g = Graph::new();
            let reversed = g.custom(
                Reverse(code),
                &[g.input("x", DType::I32, [g.symbol("n", 9)])],
            );
            Predictor::with_settings(reversed, &Weights::new(&g, 0)?, &at(GPU))
        };
        let mut predictor = compile(Some(
            "EACH(i, shape0[0]) output0[i] = input0[shape0[0] - 1 - i];",
        ))
        .unwrap();
        assert_eq!(
            predictor
                .run(&[feed("x", &[1, 2, 3])])
                .unwrap()
                .values::<i32>(0)
                .unwrap(),
            [3, 2, 1]
        );
        assert!(
            matches!(compile(None), Err(Error::MissingKernel { wanted, .. }) if wanted.contains("cuda"))
        );
        let error = compile(Some("misspelt();")).err().unwrap().to_string();
        assert!(error.contains("\"misspelt\" is undefined"), "{error}");
    });
}
