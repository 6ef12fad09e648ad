use std::sync::Arc;

use proptest::prelude::*;
use scull::memory::{Combined, LargestFirst, LowestFirst, NoReuse, Planner};
use scull::optim::{Adam, Sgd};
use scull::{
    DType, Error, Graph, Init, MemoryPlan, Predictor, Settings, Trainer, TrainerBuilder, Variable,
    Weights, nn,
};

use crate::common::{MixedBatch, all_weights, cases, mixed_model};
use crate::random_graphs::recipes;

const MIB: usize = 1 << 20;

fn least_budget(builder: TrainerBuilder) -> usize {
    match builder.memory(0).plan() {
        Err(Error::OverBudget { least, .. }) => least,
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn no_plan_changes_a_bit(recipe in recipes(1..200, 20), planner in 0..3usize, slack in 0.0..1.0f64) {
        let g = Graph::new();
        let builder = recipe.builder(&g);
        let apart = Settings { planner: Arc::new(NoReuse), in_place: false, threads: 1, ..Settings::default() };
        let expected = recipe.train(builder.clone().settings(apart).build().unwrap());

        let planners: [Arc<dyn Planner + Send + Sync>; 3] = [Arc::new(Combined::default()), Arc::new(LargestFirst), Arc::new(LowestFirst { rounds: 2 })];
        for (poison, threads) in [(true, 1), (false, 3)] {
            let builder = builder.clone().settings(Settings { planner: planners[planner].clone(), poison, threads, ..Settings::default() });
            let (least, ample) = (least_budget(builder.clone()), builder.plan().unwrap().total() + 16 * MIB);
            for budget in [least, least + ((ample - least) as f64 * slack) as usize, ample] {
                let trainer = builder.clone().memory(budget).build().unwrap();
                prop_assert!(trainer.plan().total() + 16 * MIB <= budget);
                prop_assert!(recipe.train(trainer) == expected);
            }
        }
    }
}

fn plan_of(value: Variable, settings: Settings) -> MemoryPlan {
    let weights = Weights::new(value.graph(), 0).unwrap();
    Predictor::with_settings([value], &weights, &settings)
        .unwrap()
        .plan()
        .clone()
}

#[test]
fn a_very_deep_chain_fits_its_budget() {
    let g = Graph::new();
    let (x, w) = (
        g.parameter("x", [32, 16], Init::Normal(1.0)),
        g.parameter("w", [16, 16], Init::Normal(0.25)),
    );
    let y = (0..1500).fold(x, |x, _| x + x.matmul(w).tanh() * 0.01);
    let builder = Trainer::builder(y.square().mean(), Sgd::new(0.1));
    let plan = builder.plan().unwrap();
    let budget = plan.total() - plan.activations / 2 + Settings::ALLOWANCE;
    let [plain, tight] = [builder.clone(), builder.memory(budget)].map(|builder| {
        let mut trainer = builder.build().unwrap();
        trainer.step(&[]).unwrap();
        trainer
    });
    assert!(plain.text().lines().count() > 4096);
    assert!(tight.plan().total() + Settings::ALLOWANCE <= budget);
    assert!(tight.plan().extra_work < 0.3, "{}", tight.plan());
    assert!(all_weights(&plain) == all_weights(&tight));
}

/// A mebibyte.
fn input(g: &Graph) -> Variable<'_> {
    g.input("x", DType::F32, [1024, 256])
}

#[test]
fn chains_run_in_place() {
    let g = Graph::new();
    let chain = (0..5).fold(input(&g).exp(), |x, _| x / x.sum_axis(0));
    let mebibytes = |in_place| {
        plan_of(
            chain,
            Settings {
                in_place,
                ..Settings::default()
            },
        )
        .activations
            / MIB
    };
    assert_eq!((mebibytes(true), mebibytes(false)), (1, 2));
}

#[test]
fn branches_are_reduced_as_they_come() {
    let g = Graph::new();
    let x = input(&g);
    let branches: Vec<_> = (0..10)
        .map(|index| nn::mlp(x, &index.to_string(), &[256]))
        .collect();
    let maxima: Vec<_> = branches.iter().map(|branch| branch.max_axis(1)).collect();
    assert_eq!(
        plan_of(Variable::concat(&maxima, 0), Settings::default()).activations / MIB,
        1
    );
}

/// Each layer's activations are a mebibyte.
fn chain(g: &Graph, layers: usize) -> TrainerBuilder<'_> {
    Trainer::builder(
        nn::mlp(input(g), "layer", &vec![256; layers])
            .square()
            .mean(),
        Sgd::new(0.1),
    )
    .threads(1)
}

#[test]
fn updates_come_early() {
    let g = Graph::new();
    let x = (0..12).fold(g.input("x", DType::F32, [1, 512]), |x, layer| {
        x.matmul(
            g.parameter(&layer.to_string(), [512, 512], Init::Zeros)
                .tanh(),
        )
    });
    // The gradient of each tanh overwrites what the forward pass kept, and is spent at once.
    let plan = Trainer::builder(x.sum(), Adam::new(0.1)).plan().unwrap();
    assert_eq!((plan.activations / MIB, plan.extra_work), (12, 0.0));
}

#[test]
fn frozen_layers_keep_nothing() {
    let g = Graph::new();
    let builder = chain(&g, 20);
    let names =
        (0..19).flat_map(|layer| ["weight", "bias"].map(|part| format!("layer.{layer}.{part}")));
    let frozen = builder
        .clone()
        .freeze(names.map(|name| g.find(&name).unwrap()));
    assert_eq!(
        [builder, frozen].map(|builder| builder.plan().unwrap().lower_bound / MIB),
        [21, 2]
    );
}

#[test]
fn chains_beat_even_segments() {
    for layers in [16, 32, 64] {
        let g = Graph::new();
        let builder = chain(&g, layers);
        let ample = builder.plan().unwrap();
        let fixed = ample.total() - ample.activations + 16 * MIB + MIB / 2;
        let repeats = |room: usize| {
            let plan = builder.clone().memory(fixed + room * MIB).plan().unwrap();
            plan.tensors
                .iter()
                .filter(|tensor| tensor.recomputed && tensor.bytes >= MIB)
                .count()
        };
        // Even segments hold a checkpoint each, the rest of one segment, and a gradient. The last is not repeated.
        let even = |length: usize| {
            (
                layers.div_ceil(length) + length,
                (layers - length) * (length - 1) / length,
            )
        };
        let least_even = (1..layers).map(|length| even(length).0).min().unwrap();
        for room in least_even..layers {
            let best = (1..layers)
                .map(even)
                .filter(|even| even.0 <= room)
                .map(|even| even.1)
                .min()
                .unwrap();
            assert!(
                repeats(room) <= best,
                "{layers} layers in {room}: {} against {best}",
                repeats(room)
            );
        }
        assert!(repeats(least_even - 1) <= layers && repeats(5) > 0);
    }
}

#[test]
fn the_least_budget_works() {
    let g = Graph::new();
    let loss = mixed_model(&g).1;
    let g2 = Graph::new();
    for builder in [
        Trainer::builder(loss, Adam::new(0.1)).accumulate(2),
        chain(&g2, 12),
    ] {
        let (least, ample) = (
            least_budget(builder.clone()),
            builder.plan().unwrap().total() + 16 * MIB,
        );
        assert!(least < ample);
        for budget in (least..ample).step_by((ample - least) / 15) {
            assert!(builder.clone().memory(budget).plan().unwrap().total() + 16 * MIB <= budget);
        }
        let message = builder
            .clone()
            .memory(MIB)
            .build()
            .err()
            .unwrap()
            .to_string();
        assert!(
            message.contains(&format!("{} MiB", least.div_ceil(MIB))),
            "{message}"
        );
        let settings = Settings {
            reserved: 5 * MIB,
            threads: 1,
            ..Settings::default()
        };
        assert_eq!(
            least_budget(builder.clone().settings(settings)),
            least_budget(builder.threads(1)) + 5 * MIB
        );
    }
}

#[test]
fn the_machine_is_a_limit() {
    // Each gigabyte could be mapped alone.
    let g = Graph::new();
    let tables = (0..4096)
        .map(|table| g.parameter(&table.to_string(), [1 << 28], Init::Zeros))
        .collect::<Vec<_>>();
    assert!(matches!(
        Weights::new(&g, 0),
        Err(Error::OverMachine { .. })
    ));
    let builder =
        Trainer::builder(tables[0].sum(), Sgd::new(0.1)).freeze(tables[1..].iter().copied());
    assert!(builder.plan().unwrap().total() > 1 << 42);
    assert!(matches!(builder.build(), Err(Error::OverMachine { .. })));
}

#[test]
fn evaluation_shares_the_arena() {
    let g = Graph::new();
    let (logits, loss) = mixed_model(&g);
    let builder = Trainer::builder(loss, Adam::new(0.01));
    let (mut plain, mut both) = (
        builder.build().unwrap(),
        builder.predict([logits]).build().unwrap(),
    );
    assert_eq!(both.plan().activations, plain.plan().activations);
    let mut predictor = plain.predictor([logits]).unwrap();
    assert!(plain.predict(&[]).is_err());
    for step in 0..3 {
        let (batch, other) = (MixedBatch::new(700, step), MixedBatch::new(300, 9));
        assert_eq!(
            plain.step(&batch.feeds()).unwrap(),
            both.step(&batch.feeds()).unwrap()
        );
        let expected = predictor.run(&other.feeds()).unwrap().tensor(0).unwrap();
        assert_eq!(
            both.predict(&other.feeds()).unwrap().tensor(0).unwrap(),
            expected
        );
    }
    assert!(all_weights(&plain) == all_weights(&both));
}

#[test]
fn reports_explain_the_peak() {
    let g = Graph::new();
    let x = g.input("x", DType::F32, (g.symbol("<script>&\u{1}", 1024), 16));
    let (wide, line) = (nn::mlp(x, "wide", &[2048]).relu(), line!());
    let plan = Trainer::builder(nn::mlp(wide, "head", &[1]).mean(), Sgd::new(0.1))
        .plan()
        .unwrap();
    let peak = plan.alive_at_peak();
    assert!(peak.is_sorted_by(|a, b| a.bytes >= b.bytes) && peak[0].bytes == 8 * MIB);
    assert!(
        peak.iter()
            .map(|tensor| tensor.bytes.next_multiple_of(64))
            .sum::<usize>()
            == plan.lower_bound
    );
    let report = plan.report();
    assert!(
        report.contains(&format!("budgets.rs:{line}")) && report.contains("optimizer state"),
        "{report}"
    );
    let picture = plan.to_svg();
    assert!(
        picture.contains("&lt;script&gt;&amp;")
            && !picture.contains("<script")
            && !picture.contains('\u{1}')
    );
}

/// With `SCULL_BLESS` set, this draws them again.
#[test]
fn the_books_pictures_are_current() {
    let g = Graph::new();
    let [tokens, next] = ["tokens", "next"].map(|name| g.input(name, DType::I64, [4, 256]));
    let gpt = scull::pretrained::Gpt2 {
        vocabulary: 50257,
        positions: 1024,
        layers: 6,
        width: 768,
        heads: 12,
        dropout: 0.0,
    };
    let loss = gpt.loss(&nn::Scope::new(&g), tokens, next);
    let gpt = Trainer::builder(loss, scull::optim::AdamW::new(5e-5, 0.0)).threads(2);

    let g = Graph::new();
    let loss = nn::mlp(g.input("x", DType::F32, [4096, 512]), "layer", &[512; 32])
        .square()
        .mean();
    let builder = Trainer::builder(loss, Sgd::new(0.01)).threads(1);
    for (name, builder) in [
        ("distilgpt2", gpt.clone()),
        ("distilgpt2-in-budget", gpt.memory(1220 * MIB)),
        ("arena", builder.clone()),
        ("arena-in-budget", builder.memory(144 * MIB)),
    ] {
        let (path, picture) = (
            format!("book/src/diagrams/{name}.svg"),
            builder.plan().unwrap().to_svg(),
        );
        if std::env::var_os("SCULL_BLESS").is_some() {
            std::fs::write(&path, &picture).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path)
                .unwrap()
                .lines()
                .eq(picture.lines()),
            "{path} is out of date"
        );
    }
}
