//! RFC 0033: the command on several shards, and on several ranks under a real `mpirun`.

use crate::folder::{Folder, assert_has, clicks, grade, shop};

#[test]
fn shards_change_only_rounding() {
    for (folder, flags) in [
        (shop(600, grade), "--epochs 3"),
        (clicks(6000), "--epochs 2 --window 4KiB"),
    ] {
        folder.train(flags);
        let unsharded = folder.score("log_loss");
        let bytes =
            |threads| folder.model_of(&format!("train.csv {flags} --shards 4 --threads {threads}"));
        let first = bytes(1);
        assert!(
            [2, 3, 8].into_iter().all(|threads| bytes(threads) == first),
            "{flags}"
        );
        assert!(
            (folder.score("log_loss") - unsharded).abs() < 1e-3,
            "{flags}"
        );
    }
    let folder = Folder::with(&[]);
    assert_has(
        &folder
            .exits("train train.csv --label y --out model --shards 0", 2)
            .err,
        &["--shards", "1..=1024"],
    );
}

#[cfg(feature = "mpi")]
mod ranks {
    use std::process::{Command, Output, Stdio};
    use std::time::Duration;

    use super::*;

    const TRAIN: &str = "train --label y --out model --threads 1";

    /// One rank for each of `arguments`. Each leaves its process id in a file.
    fn mpirun(folder: &Folder, arguments: &[&str]) -> Command {
        let mut command = Command::new("mpirun");
        command
            .args(["--oversubscribe", "--timeout", "200"])
            .current_dir(folder.path(""));
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ]);
        // The tests share few cores, so a waiting rank must give way.
        command.env("OMPI_MCA_mpi_yield_when_idle", "1");
        // A launcher that ends removes a folder in which another may be starting.
        command.env("TMPDIR", folder.path(""));
        for (rank, arguments) in arguments.iter().enumerate() {
            let script = format!("echo $$ > pid{rank}; exec \"$0\" {TRAIN} {arguments}");
            command.args((rank > 0).then_some(":"));
            command.args(["-n", "1", "sh", "-c", &script, env!("CARGO_BIN_EXE_scull")]);
        }
        command
    }

    #[track_caller]
    fn finish(mut command: Command, succeeds: bool) -> [String; 2] {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        let [out, err] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(status.success(), succeeds, "{err}");
        [out, err]
    }

    #[test]
    fn any_number_writes_one_model() {
        let folder = clicks(6000);
        for flags in [
            "--test test.csv",
            "--window 4KiB --valid test.csv --epochs 2",
        ] {
            let arguments = format!("train.csv --shards 4 --batch 1000 {flags}");
            let alone = (
                folder.run(&format!("{TRAIN} {arguments}")).out,
                folder.read("model"),
            );
            for ranks in [1, 2, 4] {
                std::fs::remove_file(folder.path("model")).unwrap();
                let [out, err] = finish(mpirun(&folder, &vec![&*arguments; ranks]), true);
                assert!(
                    (out, folder.read("model")) == alone,
                    "{ranks} ranks, {flags}"
                );
                assert_eq!(err.matches("saved model").count(), 1, "{err}");
            }
        }
    }

    #[test]
    fn a_killed_job_resumes_on_another_number() {
        let folder = clicks(6000);
        let arguments = "train.csv --shards 4 --batch 500 --window 4KiB --epochs 8 --resume";
        let unbroken = folder.model_of(arguments);
        std::fs::remove_file(folder.path("model")).unwrap();

        let saving = format!("{arguments} --checkpoint-every 0");
        // On a busy machine the job can end before the signal comes, and then it is run again.
        let is_killed = |_| {
            _ = ["model", "model.checkpoint"].map(|name| std::fs::remove_file(folder.path(name)));
            let mut job = mpirun(&folder, &[&*saving; 2])
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            while job.try_wait().unwrap().is_none() {
                if folder.path("model.checkpoint").exists() {
                    let kill = format!("kill -KILL {}", folder.text("pid1"));
                    Command::new("sh").args(["-c", &kill]).status().unwrap();
                    break;
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            let (status, is_finished) = (job.wait().unwrap(), folder.path("model").exists());
            assert!(is_finished || !status.success());
            !is_finished
        };
        assert!((0..10).any(is_killed), "every job ended before the signal");
        assert!(
            folder.path("model.checkpoint").exists(),
            "it ended before it saved"
        );

        let fewer = arguments.replace("--shards 4", "--shards 2");
        assert_has(
            &folder.exits(&format!("{TRAIN} {fewer}"), 1).err,
            &["--shards"],
        );
        assert_has(
            &finish(mpirun(&folder, &[arguments; 3]), true)[1],
            &["resuming"],
        );
        assert!(folder.read("model") == unbroken);
    }

    #[test]
    fn ranks_that_differ_refuse() {
        let folder = clicks(600);
        for (other, expected) in [
            ("test.csv --shards 2", "disagree on the training rows"),
            ("train.csv --shards 2 --epochs 3", "disagree on --epochs"),
            ("absent.csv --shards 2", "rank 1: cannot read absent.csv"),
        ] {
            let [_, err] = finish(mpirun(&folder, &["train.csv --shards 2", other]), false);
            assert_has(&err, &[expected]);
        }
        assert_has(
            &finish(mpirun(&folder, &["train.csv"; 2]), false)[1],
            &["2 ranks", "--shards"],
        );
        assert!(!folder.path("model").exists());
    }
}
