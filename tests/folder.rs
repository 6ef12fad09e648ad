//! Running the command in a scratch folder, on generated files.

use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use serde_json::Value;

/// A scratch folder in which the command runs.
pub struct Folder(tempfile::TempDir);

pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    /// `train.csv` with `rows` rows and `test.csv` with 500, all drawn by `row`.
    pub fn drawn(header: &str, rows: usize, row: impl Fn(&mut Rng) -> String) -> Self {
        let mut rng = Rng::with_seed(1);
        let [train, test] = [rows, 500].map(|rows| {
            (0..rows).fold(format!("{header}\n"), |text, _| {
                text + &row(&mut rng) + "\n"
            })
        });
        Self::with(&[("train.csv", &train), ("test.csv", &test)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn copy_in(&self, folder: &str, names: &[&str]) {
        for name in names {
            std::fs::copy(Path::new(folder).join(name), self.path(name)).unwrap();
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scull"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    #[track_caller]
    pub fn exits(&self, line: &str, code: i32) -> Printed {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(code), "scull {line}\n{err}");
        Printed { out, err }
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Printed {
        self.exits(line, 0)
    }

    #[track_caller]
    pub fn train(&self, flags: &str) -> Printed {
        self.run(&format!("train train.csv --label y --out model {flags}"))
    }

    #[track_caller]
    pub fn metrics(&self, file: &str) -> Value {
        serde_json::from_str(&self.run(&format!("eval model {file} --json")).out).unwrap()
    }

    #[track_caller]
    pub fn score(&self, metric: &str) -> f64 {
        self.metrics("test.csv")[metric].as_f64().unwrap()
    }

    /// The cells of the predictions for `file`, without their header.
    #[track_caller]
    pub fn predict(&self, file: &str) -> Vec<Vec<String>> {
        cells(&self.run(&format!("predict model {file}")).out)
    }
}

pub fn cells(text: &str) -> Vec<Vec<String>> {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    rows.map(Result::unwrap).collect()
}

pub fn number(cell: &str) -> f64 {
    cell.parse().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{text}\nlacks {part:?}");
    }
}

/// Rows whose label is a function of a value that both columns bear on, with a little noise.
pub fn shop(rows: usize, label: fn(f64) -> String) -> Folder {
    Folder::drawn("size,town,y", rows, |rng| {
        let (size, town) = (rng.f64(), rng.usize(..3));
        let value = size + town as f64 / 2.0 + (rng.f64() - 0.5) / 10.0;
        format!(
            "{size:.3},{},{}",
            ["Ulm", "Bonn", "Kiel"][town],
            label(value)
        )
    })
}

pub fn sold(value: f64) -> String {
    if value > 1.0 { "yes" } else { "no" }.into()
}

pub fn grade(value: f64) -> String {
    ["low", "fair", "high"][usize::from(value > 0.7) + usize::from(value > 1.3)].into()
}

/// Far from zero, so that a label squeezed through `f32` would lose its signal.
pub fn price(value: f64) -> String {
    format!("{:.2}", 1e10 + 100.0 * value)
}

impl Folder {
    /// Sorts the rows of `train.csv`, and so by its first column.
    pub fn sorted(self) -> Self {
        let text = self.text("train.csv");
        let mut lines: Vec<_> = text.lines().collect();
        lines[1..].sort_unstable();
        self.write("train.csv", lines.join("\n"));
        self
    }

    /// The model that `scull train` makes with these files and flags.
    #[track_caller]
    pub fn model_of(&self, arguments: &str) -> Vec<u8> {
        self.run(&format!("train --label y --out model {arguments}"));
        self.read("model")
    }
}

/// Clicks that depend on which of 3,000 users it is. The ids are words, and some are rare.
pub fn clicks(rows: usize) -> Folder {
    Folder::drawn("y,user,hour", rows, |rng| {
        let user = (3000.0 * rng.f64().powi(2)) as usize;
        let clicked = rng.f64() < [0.1, 0.9][user % 2];
        format!("{},u{user},{}", u8::from(clicked), rng.u8(..24))
    })
}
