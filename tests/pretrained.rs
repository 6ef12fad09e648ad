use std::path::{Path, PathBuf};

use scull::formats::Archive;
use scull::nn::{self, Lora, Scope};
use scull::optim::{Adam, Sgd};
use scull::pretrained::{Bert, Gpt2, Pretrained, ResNet};
use scull::{
    DType, Feed, Graph, Predictor, Result, Tensor, Trainer, Variable, Weights, feed, gradients,
};

use crate::common::{all_weights, doubles};

const TINY: [&str; 4] = ["gpt2", "bert", "resnet", "bottleneck"];

fn tiny(name: &str) -> PathBuf {
    Path::new("tests/data/pretrained").join(name)
}

/// What `record.py` fed to a model, and what came out.
struct Batch(Archive);

impl Batch {
    fn of(record: &Path) -> Self {
        Self(Archive::read(record.join("batch.safetensors")).unwrap())
    }

    fn feeds(&self) -> Vec<Feed<'_>> {
        let inputs = self
            .0
            .tensors
            .iter()
            .filter(|(name, _)| !["output", "loss"].contains(&name.as_str()));
        inputs.map(|(name, data)| feed(name, data)).collect()
    }

    /// The output and the loss that `record.py` takes.
    fn model<'g>(
        &self,
        base: &Pretrained,
        g: &'g Graph,
        lora: Option<Lora>,
    ) -> Result<[Variable<'g>; 2]> {
        let net = &lora.map_or(Scope::new(g), |lora| Scope::new(g).lora(lora));
        let tensors = &self.0.tensors;
        let input = |name: &str| g.input(name, tensors[name].dtype(), tensors[name].shape());
        Ok(if tensors.contains_key("next") {
            let (gpt, tokens) = (
                Gpt2 {
                    dropout: 0.0,
                    ..Gpt2::of(base)?
                },
                input("tokens"),
            );
            [
                gpt.logits(net, tokens),
                gpt.loss(net, tokens, input("next")),
            ]
        } else if tensors.contains_key("present") {
            let output = Bert {
                dropout: 0.0,
                ..Bert::of(base)?
            }
            .forward(net, input("tokens"), input("present"));
            [output, nn::squared_loss(output, input("wanted")).mean()]
        } else {
            let logits = ResNet::of(base)?.logits(net, input("images"));
            [logits, nn::softmax_loss(logits, input("classes")).mean()]
        })
    }

    fn predict(&self, output: Variable, weights: &Weights) -> Tensor {
        let mut predictor = Predictor::new([output], weights).unwrap();
        predictor.run(&self.feeds()).unwrap().tensor(0).unwrap()
    }

    /// Trains a little and saves. Returns the output from then.
    fn train_and_save(&self, base: &Pretrained, lora: Option<Lora>, folder: &Path) -> Tensor {
        let g = Graph::new();
        let [output, loss] = self.model(base, &g, lora).unwrap();
        let mut trainer = Trainer::new(loss, Adam::new(1e-4)).unwrap();
        base.load(trainer.weights()).unwrap();
        trainer.step(&self.feeds()).unwrap();
        base.save(trainer.weights(), folder).unwrap();
        let trained = self.predict(output, trainer.weights());
        assert!(relative_error(&trained, &self.0.tensors["output"], 0.0) > 1e-4);
        trained
    }

    fn output_of(&self, folder: &Path) -> Result<Tensor> {
        let (base, g) = (Pretrained::from_folder(folder)?, Graph::new());
        let [output, _] = self.model(&base, &g, None)?;
        let weights = Weights::new(&g, 0)?;
        base.load(&weights)?;
        Ok(self.predict(output, &weights))
    }
}

fn norm(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().map(|x| x * x).sum::<f64>().sqrt()
}

fn relative_error(actual: &Tensor, expected: &Tensor, least_norm: f64) -> f64 {
    assert_eq!(actual.shape(), expected.shape());
    let (actual, expected) = (doubles(actual), doubles(expected));
    norm(actual.iter().zip(&expected).map(|(a, e)| a - e)) / norm(expected).max(least_norm)
}

fn assert_matches_record(base: &Pretrained, record: &Path) {
    let (batch, g) = (Batch::of(record), Graph::new());
    let [output, loss] = batch.model(base, &g, None).unwrap();
    let expected = Weights::new(&g, 0).unwrap();
    Pretrained::from_folder(record)
        .unwrap()
        .load(&expected)
        .unwrap();
    let (states, parameters): (Vec<_>, Vec<_>) = expected
        .names()
        .into_iter()
        .partition(|name| name.contains("running"));
    let variables: Vec<_> = parameters
        .iter()
        .map(|name| g.find(name).unwrap())
        .collect();
    let fetches = gradients(loss, &variables)
        .into_iter()
        .map(Variable::to_dense);
    let mut trainer = Trainer::builder(loss, Sgd::new(0.0))
        .fetch(fetches)
        .build()
        .unwrap();
    base.load(trainer.weights()).unwrap();

    let mut worst = 0f64;
    let mut compare = |name: &str, actual: Tensor, expected: &Tensor, least_norm| {
        let error = relative_error(&actual, expected, least_norm);
        assert!(
            error < 1e-4,
            "{name} of {} is off by {error:e}",
            record.display()
        );
        worst = worst.max(error);
    };
    compare(
        "the output",
        batch.predict(output, trainer.weights()),
        &batch.0.tensors["output"],
        0.0,
    );
    let loss = trainer.step(&batch.feeds()).unwrap();
    compare(
        "the loss",
        Tensor::new([], &[loss]).unwrap(),
        &batch.0.tensors["loss"],
        0.0,
    );
    let get = |name: &String| expected.get(name).unwrap();
    // A key's bias changes no softmax, so its gradient is only rounding, on the scale of the others.
    let zero = 1e-3 * norm(parameters.iter().map(|name| norm(doubles(&get(name)))));
    for (index, name) in parameters.iter().enumerate() {
        let least_norm = if name.ends_with("key.bias") {
            zero
        } else {
            0.0
        };
        compare(
            name,
            trainer.outputs().tensor(index).unwrap(),
            &get(name),
            least_norm,
        );
    }
    for name in &states {
        compare(name, trainer.weights().get(name).unwrap(), &get(name), 0.0);
    }
    println!(
        "{}: the largest relative error is {worst:.1e}",
        record.display()
    );
}

#[test]
fn tiny_models_match_pytorch() {
    for folder in TINY.map(tiny) {
        assert_matches_record(
            &Pretrained::from_folder(&folder).unwrap(),
            &folder.join("record"),
        );
    }
}

#[test]
fn files_round_trip() {
    for folder in TINY.map(tiny) {
        let (base, batch) = (
            Pretrained::from_folder(&folder).unwrap(),
            Batch::of(&folder.join("record")),
        );
        let (g, temporary) = (Graph::new(), tempfile::tempdir().unwrap());
        batch.model(&base, &g, None).unwrap();
        let (weights, out) = (Weights::new(&g, 0).unwrap(), temporary.path().join("new"));
        base.load(&weights).unwrap();
        base.save(&weights, &out).unwrap();
        let [saved, original] =
            [&out, &folder].map(|folder| Archive::read(folder.join("model.safetensors")).unwrap());
        assert!(saved.tensors == original.tensors && saved.metadata["format"] == "pt");

        // This one saves over the folder that it came from.
        let trained = batch.train_and_save(&Pretrained::from_folder(&out).unwrap(), None, &out);
        assert!(batch.output_of(&out).unwrap() == trained);
        for name in ["config.json", "tokenizer.json"] {
            assert_eq!(
                std::fs::read(out.join(name)).ok(),
                std::fs::read(folder.join(name)).ok()
            );
        }
    }
}

#[test]
fn lora_is_merged() {
    for (name, base) in [
        ("gpt2", DType::F32),
        ("gpt2", DType::BF16),
        ("bert", DType::F16),
        ("resnet", DType::BF16),
    ] {
        let (batch, out) = (
            Batch::of(&tiny(name).join("record")),
            tempfile::tempdir().unwrap(),
        );
        let pretrained = Pretrained::from_folder(tiny(name)).unwrap();
        let trained = batch.train_and_save(&pretrained, Some(Lora { rank: 3, base }), out.path());
        assert!(
            relative_error(&batch.output_of(out.path()).unwrap(), &trained, 0.0) < 1e-5,
            "{name}"
        );
    }
}

/// A copy of a tiny model, with changes.
fn edited(
    name: &str,
    edit: impl FnOnce(&mut serde_json::Value, &mut Archive),
) -> tempfile::TempDir {
    let (from, to) = (tiny(name), tempfile::tempdir().unwrap());
    let mut config =
        serde_json::from_slice(&std::fs::read(from.join("config.json")).unwrap()).unwrap();
    let mut archive = Archive::read(from.join("model.safetensors")).unwrap();
    edit(&mut config, &mut archive);
    std::fs::write(to.path().join("config.json"), config.to_string()).unwrap();
    archive.write(to.path().join("model.safetensors")).unwrap();
    to
}

#[test]
fn bad_models_are_named() {
    let assert_names = |name: &str, folder: &Path, wanted: &str| {
        let error = Batch::of(&tiny(name).join("record"))
            .output_of(folder)
            .unwrap_err()
            .to_string();
        assert!(error.contains(wanted), "{error}");
    };
    for (name, key, value, wanted) in [
        ("gpt2", "model_type", "\"llama\"", "llama"),
        (
            "gpt2",
            "activation_function",
            "\"relu\"",
            "activation_function",
        ),
        (
            "gpt2",
            "tie_word_embeddings",
            "false",
            "tie_word_embeddings",
        ),
        ("gpt2", "n_embd", "\"wide\"", "n_embd"),
        ("gpt2", "n_head", "0", "heads"),
        ("gpt2", "n_layer", "3", "h.2."),
        (
            "bert",
            "position_embedding_type",
            "\"relative_key\"",
            "relative_key",
        ),
        ("bert", "intermediate_size", "25", "intermediate.dense"),
        (
            "resnet",
            "architecture",
            "\"resnext50_32x4d\"",
            "resnext50_32x4d",
        ),
        (
            "resnet",
            "model_args",
            "{\"stem_type\": \"deep\"}",
            "stem_type",
        ),
    ] {
        let folder = edited(name, |config, _| {
            config[key] = serde_json::from_str(value).unwrap()
        });
        assert_names(name, folder.path(), wanted);
    }
    assert_names("gpt2", &tiny("bert"), "is BERT");
    assert_names("gpt2", &tiny("absent"), "absent");

    let last = "transformer.wte.weight";
    let folder = edited("gpt2", |_, archive| _ = archive.tensors.remove(last));
    let (base, g) = (
        Pretrained::from_folder(folder.path()).unwrap(),
        Graph::new(),
    );
    let [_, loss] = Batch::of(&tiny("gpt2/record"))
        .model(&base, &g, None)
        .unwrap();
    let trainer = Trainer::new(loss, Sgd::new(0.1)).unwrap();
    let before = all_weights(&trainer);
    assert!(
        base.load(trainer.weights())
            .unwrap_err()
            .to_string()
            .contains(last)
    );
    assert!(all_weights(&trainer) == before);
    let other = Pretrained::from_folder(tiny("bert")).unwrap();
    assert!(
        other
            .load(trainer.weights())
            .unwrap_err()
            .to_string()
            .contains("\"bert.\"")
    );
}

#[test]
fn older_names_load() {
    type Rename = fn(&str) -> String;
    let renamings: [(&str, Rename); 2] = [
        ("gpt2", |name| name.replace("transformer.", "")),
        ("bert", |name| {
            format!("bert.{name}")
                .replace("Norm.weight", "Norm.gamma")
                .replace("Norm.bias", "Norm.beta")
        }),
    ];
    for (name, rename) in renamings {
        let folder = edited(name, |_, archive| {
            archive.tensors = archive
                .tensors
                .iter()
                .map(|(name, x)| (rename(name), x.clone()))
                .collect();
        });
        let batch = Batch::of(&tiny(name).join("record"));
        assert!(batch.output_of(folder.path()).unwrap() == batch.output_of(&tiny(name)).unwrap());
    }
}

#[cfg(feature = "hub")]
#[test]
fn text_is_tokenized() {
    let tokenizer = |name| Pretrained::from_folder(tiny(name)).unwrap().tokenizer();
    let bert = tokenizer("bert").unwrap();
    assert_eq!(bert.encode("My CÁRDS zzz").unwrap(), [2, 5, 10, 25, 1, 3]);
    assert_eq!(
        bert.encode_within("My CÁRDS zzz", 4).unwrap(),
        (vec![2, 5, 10, 3], true)
    );
    assert_eq!(bert.encode_within("", 4).unwrap(), (vec![2, 3], false));
    let (gpt2, text) = (tokenizer("gpt2").unwrap(), "where is my café?\n");
    assert_eq!(gpt2.decode(&gpt2.encode(text).unwrap()).unwrap(), text);
    assert!(gpt2.decode(&[-1]).is_err());
    assert!(
        tokenizer("resnet")
            .err()
            .unwrap()
            .to_string()
            .contains("tokenizer.json")
    );
}

/// Python is `$SCULL_PYTHON`, or `python3`.
#[cfg(feature = "hub")]
#[test]
#[ignore = "downloads three models, and needs Python with torch, transformers and timm"]
fn published_models_match_pytorch_and_load_back() {
    let record = |folder: &Path, out: &Path| {
        let mut python =
            std::process::Command::new(std::env::var("SCULL_PYTHON").unwrap_or("python3".into()));
        assert!(
            python
                .args([&tiny("record.py"), folder, out])
                .status()
                .unwrap()
                .success()
        );
        Batch::of(out)
    };
    for name in [
        "distilbert/distilgpt2",
        "sentence-transformers/all-MiniLM-L6-v2",
        "timm/resnet18.a1_in1k",
    ] {
        let (base, temporary) = (
            Pretrained::from_hub(name).unwrap(),
            tempfile::tempdir().unwrap(),
        );
        let (out, saved) = (temporary.path().join(name), temporary.path().join("saved"));
        let batch = record(base.folder(), &out);
        assert_matches_record(&base, &out);
        let trained = batch.train_and_save(&base, None, &saved);
        assert!(relative_error(&trained, &record(&saved, &out).0.tensors["output"], 0.0) < 1e-4);
    }
}

#[cfg(feature = "hub")]
#[test]
#[ignore = "downloads distilgpt2, and needs $SCULL_SHAKESPEARE to name Karpathy's tiny Shakespeare"]
fn distilgpt2_follows_pytorchs_losses() {
    let base = Pretrained::from_hub("distilbert/distilgpt2").unwrap();
    let text = std::fs::read_to_string(std::env::var("SCULL_SHAKESPEARE").unwrap()).unwrap();
    let tokens = &base.tokenizer().unwrap().encode(&text[..10_000]).unwrap()[..1024];
    let next: Vec<_> = tokens
        .chunks(256)
        .flat_map(|row| [&row[1..], &[nn::IGNORED]].concat())
        .collect();
    let (g, gpt) = (
        Graph::new(),
        Gpt2 {
            dropout: 0.0,
            ..Gpt2::of(&base).unwrap()
        },
    );
    let [inputs, targets] = ["tokens", "next"].map(|name| g.input(name, DType::I64, [4, 256]));
    let optimizer = scull::optim::AdamW::new(5e-5, 0.0);
    let builder = Trainer::builder(gpt.loss(&Scope::new(&g), inputs, targets), optimizer);
    let mut trainer = builder.memory(1220 << 20).build().unwrap();
    base.load(trainer.weights()).unwrap();
    let losses = [0; 5].map(|_| {
        trainer
            .step(&[feed("tokens", tokens), feed("next", &next)])
            .unwrap()
    });
    println!("{losses:.5?}");
    crate::common::assert_close(
        &losses,
        &[4.56975, 4.24052, 4.03759, 3.87578, 3.72679],
        1e-5,
    );
}
