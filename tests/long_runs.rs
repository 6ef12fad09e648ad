//! RFC 0031: a run can stop at any moment, and go on.

use std::process::{Child, Stdio};
use std::time::Duration;

use scull::formats::Archive;

use crate::folder::{Folder, assert_has, clicks, grade, number, shop};

const TRAIN: &str = "train train.csv --label y --out model";

fn start(folder: &Folder, flags: &str) -> Child {
    let mut command = folder.command(&format!("{TRAIN} {flags}"));
    command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Starts a run that saves after every step, and kills it once it has saved `saves` times. Returns
/// whether it was killed before it finished.
fn kill_after(folder: &Folder, flags: &str, saves: usize) -> bool {
    let saved = || std::fs::read(folder.path("model.checkpoint")).ok();
    let (mut last, mut seen) = (saved(), 0);
    let mut child = start(folder, &format!("{flags} --resume --checkpoint-every 0"));
    while seen < saves && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
        let now = saved();
        seen += usize::from(now != last);
        last = now;
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(matches!(output.status.code(), None | Some(0)), "{output:?}");
    !output.status.success()
}

/// The same for a new run, which must leave a checkpoint and no new model. On a busy machine a run
/// can end before this thread looks again, and then it is made anew.
fn interrupt(folder: &Folder, flags: &str, saves: usize) {
    let (model, checkpoint) = (folder.path("model"), folder.path("model.checkpoint"));
    let old = std::fs::read(&model).ok();
    for _ in 0..20 {
        let was_killed = kill_after(folder, flags, saves);
        if was_killed && checkpoint.exists() && std::fs::read(&model).ok() == old {
            return;
        }
        _ = [&model, &checkpoint].map(std::fs::remove_file);
        old.iter().for_each(|old| folder.write("model", old));
    }
    panic!("every run with {flags} ended before it could be killed");
}

#[test]
fn killed_runs_resume_to_the_same_bytes() {
    let folder = clicks(3000);
    for flags in ["", "--valid test.csv", "--window 3KiB --epochs 2"] {
        let flags = format!("--batch 400 {flags}");
        let unbroken = (folder.train(&flags).out, folder.read("model"));
        std::fs::remove_file(folder.path("model")).unwrap();
        interrupt(&folder, &flags, 3);
        let mut kills = 1;
        while kills < 12 && kill_after(&folder, &flags, 3 + kills) {
            kills += 1;
        }
        let resumed = folder.train(&format!("{flags} --resume --threads 3")).out;
        assert!((resumed, folder.read("model")) == unbroken, "{flags}");
        assert_eq!(
            std::fs::read_dir(folder.path("")).unwrap().count(),
            3,
            "{flags}"
        );
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves() {
    use std::io::{BufRead, BufReader};
    let folder = clicks(3000);
    let mut child = start(&folder, "--epochs 5000");
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    lines.find(|line| line.starts_with("epoch 2 ")).unwrap();
    let kill = format!("kill -INT {}", child.id());
    std::process::Command::new("sh")
        .args(["-c", &kill])
        .status()
        .unwrap();
    let last = lines.last().unwrap_or_default();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_has(&last, &["model.checkpoint", "--resume"]);

    let mut child = start(&folder, "--epochs 5000 --resume");
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let first = lines.find(|line| line.starts_with("epoch")).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(number(first.split(' ').nth(1).unwrap()) > 2.0, "{first}");
}

#[test]
fn resuming_refuses_any_change() {
    let folder = clicks(3000);
    interrupt(&folder, "--epochs 999", 1);
    let saved = folder.read("model.checkpoint");
    let refusal = |flags: &str| folder.exits(&format!("{TRAIN} {flags}"), 1).err;
    assert_has(&refusal("--epochs 999"), &["model.checkpoint", "--resume"]);
    assert_has(&refusal("--epochs 998 --resume"), &["--epochs"]);
    for (flags, expected) in [
        ("--seed 1", "--seed"),
        ("--batch 9", "--batch"),
        ("--model fm", "--model"),
        ("--window 2KiB", "--window"),
        ("--valid test.csv", "--valid"),
        ("--category hour", "columns"),
        ("--positive 0", "label"),
        ("--decimal comma", "--decimal"),
        ("--date-order day-first", "--date-order"),
    ] {
        assert_has(
            &refusal(&format!("--epochs 999 --resume {flags}")),
            &[expected],
        );
    }
    let text = folder.text("train.csv");
    folder.write("train.csv", text.replacen("\n0,", "\n1,", 1));
    assert_has(&refusal("--epochs 999 --resume"), &["training rows"]);
    assert!(folder.read("model.checkpoint") == saved);

    folder.write("train.csv", text);
    let mut flipped = saved.clone();
    flipped[saved.len() - 9] ^= 1;
    for damaged in [&flipped[..], &saved[..saved.len() / 2]] {
        folder.write("model.checkpoint", damaged);
        assert_has(
            &refusal("--epochs 999 --resume"),
            &["error: model.checkpoint"],
        );
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_old_files() {
    let folder = clicks(3000);
    let model = folder.model_of("train.csv --epochs 1");
    interrupt(&folder, "--epochs 9", 1);
    let checkpoint = folder.read("model.checkpoint");
    // A limit on the size of files fails a write part-way, as a full disk does.
    for every in [0, 1000] {
        let script = format!(
            "trap '' XFSZ; ulimit -f 8; exec \"$0\" {TRAIN} --epochs 9 --resume --checkpoint-every {every}"
        );
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_scull")])
            .current_dir(folder.path(""));
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["error: model", "too large"],
        );
        assert!(folder.read("model") == model && folder.read("model.checkpoint") == checkpoint);
    }
}

#[test]
fn a_model_goes_on_with_new_ids_and_labels() {
    let folder = shop(600, grade);
    folder.train("");
    let before = folder.score("accuracy");
    let text = folder.text("train.csv");
    let few: Vec<_> = text.lines().take(100).collect();
    folder.write("new.csv", few.join("\n") + &"\n0.5,Jena,superb".repeat(60));
    folder.run("train new.csv --label y --from model --out model");
    assert!(folder.score("accuracy") > before - 0.05);
    folder.write("later.csv", "size,town\n0.5,Jena\n0.5,Paris\n");
    let rows = folder.predict("later.csv");
    assert!(
        rows[0][0] == "superb" && number(&rows[0][1]) > 0.8,
        "{rows:?}"
    );
    assert_has(&folder.run("predict model later.csv").err, &["1 not seen"]);
    let refusal = folder.exits(
        "train new.csv --label y --from model --out next --curve model",
        1,
    );
    assert_has(&refusal.err, &["also an input"]);
    let refusal = folder.exits("train new.csv --label town --from model --out model", 1);
    assert_has(&refusal.err, &["predicts \"y\""]);

    let folder = clicks(20_000);
    folder.train("--window 16KiB --epochs 2");
    let before = folder.score("auc");
    folder.write(
        "new.csv",
        format!("y,user,hour\n{}", "1,fan,3\n0,foe,3\n".repeat(100)),
    );
    folder.run("train new.csv --label y --from model --out model --epochs 2");
    assert!(folder.score("auc") > before - 0.02);
    assert_eq!(folder.metrics("new.csv")["accuracy"], 1.0);
}

#[test]
fn version_1_models_open() {
    let folder = Folder::with(&[]);
    folder.copy_in(
        "tests/data/formats",
        &["rows.csv", "v1.model", "v1.predictions.csv"],
    );
    assert_eq!(
        Archive::read(folder.path("v1.model")).unwrap().metadata["version"],
        1
    );
    let found = crate::folder::cells(&folder.run("predict v1.model rows.csv").out);
    let expected = crate::folder::cells(&folder.text("v1.predictions.csv"));
    assert_eq!((found.len(), expected.len()), (60, 60));
    for (found, expected) in found.iter().zip(expected) {
        assert!((number(&found[1]) - number(&expected[1])).abs() < 1e-5);
    }
}

#[test]
fn the_plan_comes_before_training() {
    let folder = clicks(3000);
    let plan = folder.run("plan train.csv --label y --json --svg plan.svg");
    let total = serde_json::from_str::<serde_json::Value>(&plan.out).unwrap()["total"]
        .as_u64()
        .unwrap();
    assert!(folder.text("plan.svg").contains("<svg") && !folder.path("model").exists());
    let needed = format!("{:.1} MiB", total as f64 / f64::from(1 << 20));
    assert_has(&folder.run("plan train.csv --label y").out, &[&needed]);

    let free = folder.model_of("train.csv");
    assert!(folder.model_of(&format!("train.csv --memory {total}")) == free);
    assert_has(
        &folder.exits(&format!("{TRAIN} --memory 1KiB"), 1).err,
        &["MiB", "--memory"],
    );
    let huge = folder.exits(&format!("{TRAIN} --window 3KiB --keys 4000000000"), 1);
    assert_has(&huge.err, &["MiB"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hangup_saves_unless_it_is_ignored() {
    use std::io::{BufRead, BufReader};
    use std::process::Command;
    for (handling, saves) in [
        ("--default-signal=HUP", true),
        ("--ignore-signal=HUP", false),
    ] {
        let folder = clicks(3000);
        let mut child = Command::new("env")
            .args([handling, env!("CARGO_BIN_EXE_scull")])
            .args(format!("{TRAIN} --epochs 1000000").split(' '))
            .current_dir(folder.path(""))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut epochs = lines
            .map(Result::unwrap)
            .filter(|line| line.starts_with("epoch"));
        epochs.next().unwrap();
        // A closing terminal and its shell each send one.
        let kill = format!("kill -HUP {0}; kill -HUP {0}", child.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        // More lines than a pipe holds, so the last was written after the signal.
        assert_eq!(epochs.nth(2500).is_none(), saves);
        child.kill().unwrap();
        let status = child.wait().unwrap().code();
        assert_eq!(status, saves.then_some(130));
        assert!(!saves || folder.path("model.checkpoint").exists());
    }
}

#[test]
fn rows_held_out_from_an_old_model_are_doubted() {
    let folder = shop(200, grade);
    let doubt = "may have trained on";
    assert!(!folder.train("").out.contains(doubt));
    assert_has(&folder.train("--from model").out, &[doubt, "--valid"]);
    assert!(
        !folder
            .train("--from model --valid test.csv")
            .out
            .contains(doubt)
    );
}

#[test]
fn the_plan_counts_the_threads_that_examine_columns() {
    let folder = Folder::drawn("a,b,c,y", 50_000, |rng| {
        format!("{},{},{},{}", rng.f32(), rng.f32(), rng.f32(), rng.bool())
    });
    let [alone, shared] = [1, 3].map(|threads| {
        let printed = folder.run(&format!("plan train.csv --label y --threads {threads}"));
        let (_, rest) = printed.out.split_once("sample").unwrap();
        number(
            rest.split_whitespace()
                .next()
                .unwrap()
                .trim_end_matches(','),
        )
    });
    // Each further thread holds a meaning and a count for each of a column's values.
    let least = 2.0 * 50_000.0 * 24.0 / f64::from(1 << 20);
    assert!(shared - alone > least, "{alone}, {shared}");
}
