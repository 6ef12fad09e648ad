//! Trains the guide's image classifier on Fashion-MNIST, and prints its test accuracy after each epoch.
//!
//! `cargo bench --bench fashion -- [FOLDER]`. The default folder is that of Debian's `dataset-fashion-mnist`.

use std::io::Read;
use std::path::Path;
use std::time::Instant;

use scull::nn::{self, Scope, Window};
use scull::optim::{AdamW, schedule};
use scull::{DType, Graph, Trainer, Variable, feed};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PIXELS: usize = 28 * 28;
const BATCH: usize = 100;
const EPOCHS: usize = 4;

// ANCHOR: model
fn classifier<'g>(net: &Scope<'g>, images: Variable<'g>) -> Variable<'g> {
    let mut x = images.cast(DType::F32) / 255.0;
    for (name, channels) in [("first", 32), ("second", 64)] {
        let net = net.at(name);
        x = net.conv2d("conv", x, channels, Window::new(3).padding(1));
        x = nn::max_pool2d(x, Window::new(2).stride(2));
        x = net.batch_norm("norm", x).relu();
    }
    let x = x.reshape([x.dim(0), x.dim(1) * x.dim(2) * x.dim(3)]);
    let x = net.linear("hidden", nn::dropout(x, 0.1), 128).relu();
    net.linear("head", x, 10)
}
// ANCHOR_END: model

/// The images and the labels of one part of the set, without their headers.
fn read(folder: &Path, part: &str) -> Result<[Vec<u8>; 2]> {
    let read = |name: &str, header: usize| -> Result<Vec<u8>> {
        let (path, mut bytes) = (folder.join(format!("{part}-{name}-ubyte.gz")), Vec::new());
        let file =
            std::fs::File::open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        flate2::read::GzDecoder::new(file).read_to_end(&mut bytes)?;
        Ok(bytes.get(header..).ok_or("a file is too short")?.to_vec())
    };
    Ok([read("images-idx3", 16)?, read("labels-idx1", 8)?])
}

fn main() -> Result<()> {
    let folder = std::env::args()
        .skip(1)
        .find(|argument| argument != "--bench");
    let folder = Path::new(
        folder
            .as_deref()
            .unwrap_or("/usr/share/datasets/fashion-mnist"),
    );
    let ([images, labels], [test_images, test_labels]) =
        (read(folder, "train")?, read(folder, "t10k")?);

    let (g, started) = (Graph::new(), Instant::now());
    let batch = g.symbol("batch", BATCH);
    let logits = classifier(
        &Scope::new(&g),
        g.input("images", DType::U8, (batch, 28, 28, 1)),
    );
    let loss = nn::softmax_loss(logits, g.input("labels", DType::U8, [batch])).mean();
    let steps = (EPOCHS * labels.len().div_ceil(BATCH)) as u64;
    let builder = Trainer::builder(loss, AdamW::new(0.002, 0.05)).schedule(schedule::linear(steps));
    let mut trainer = builder.predict([logits]).build()?;

    let (mut examples, mut random) = (
        Vec::from_iter(images.chunks(PIXELS).zip(labels)),
        fastrand::Rng::with_seed(0),
    );
    for epoch in 1..=EPOCHS {
        random.shuffle(&mut examples);
        for batch in examples.chunks(BATCH) {
            let (images, labels): (Vec<_>, Vec<_>) = batch.iter().copied().unzip();
            trainer.step(&[feed("images", &images.concat()), feed("labels", &labels)])?;
        }
        let mut right = 0;
        for (images, labels) in test_images
            .chunks(BATCH * PIXELS)
            .zip(test_labels.chunks(BATCH))
        {
            let outputs = trainer.predict(&[feed("images", images)])?;
            let rows = outputs.values::<f32>(0)?.chunks(10).zip(labels);
            let is_right = |(row, label): &(&[f32], &u8)| {
                row.iter()
                    .filter(|x| **x >= row[usize::from(**label)])
                    .count()
                    == 1
            };
            right += rows.filter(is_right).count();
        }
        let accuracy = right as f64 / test_labels.len() as f64;
        println!(
            "epoch {epoch}: test accuracy {accuracy:.4} after {:.0?}",
            started.elapsed()
        );
    }
    Ok(())
}
