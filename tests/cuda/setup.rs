//! What only the shim can show: which calls are made, and machines that lack something.

use std::fs;

use scull::optim::Sgd;
use scull::{DType, Error, Graph, Init, Place, Trainer, feed};

use super::GPU;
use super::shim::{Machine, on_gpu, on_machine};

/// The same product at two sizes, over ids of many lengths.
fn train() {
    let g = Graph::new();
    let rows = g
        .parameter("table", [9, 2], Init::Constant(1.0))
        .lookup(g.input("ids", DType::I64, [g.symbol("ids", 20)]));
    let product = g
        .input("x", DType::F32, (g.symbol("batch", 2), 2))
        .matmul(g.parameter("w", [2, 2], Init::Zeros));
    let mut trainer = Trainer::builder(rows.sum() + product.sum(), Sgd::new(1.0))
        .place(GPU)
        .build()
        .unwrap();
    for step in 0..10 {
        trainer
            .step(&[
                feed("ids", &vec![0i64; step]),
                feed("x", &vec![1f32; 2 + step % 2 * 2]),
            ])
            .unwrap();
    }
    let first = |name| {
        trainer
            .weights()
            .get(name)
            .unwrap()
            .to_vec::<f32>()
            .unwrap()[0]
    };
    assert_eq!([first("table"), first("w")], [-44.0, -15.0]);
}

#[test]
fn steps_replay_a_graph() {
    let check = |machine: &Machine, run: &dyn Fn()| {
        run();
        assert_eq!([machine.count("capture"), machine.count("replay")], [2, 8]);
    };
    on_machine(check, train);
}

#[test]
fn kernels_are_cached_on_disk() {
    let check = |machine: &Machine, run: &dyn Fn()| {
        run();
        run();
        assert_eq!(machine.count("compile"), 1);
        for file in fs::read_dir(machine.0.path().join("scull/cuda")).unwrap() {
            let path = file.unwrap().path();
            let mut bytes = fs::read(&path).unwrap();
            *bytes.iter_mut().nth_back(3).unwrap() ^= 1;
            fs::write(path, bytes).unwrap();
        }
        run();
        assert_eq!(machine.count("compile"), 2);
    };
    on_machine(check, train);
}

#[test]
fn a_gpu_that_cannot_serve_is_an_error() {
    on_gpu(|| {
        let error = |rows, place| {
            let g = Graph::new();
            let table = g.parameter("table", [rows, 1], Init::Zeros);
            Trainer::builder(table.sum(), Sgd::new(1.0))
                .place(place)
                .build()
                .err()
                .unwrap()
        };
        let too_large = error(100 << 20, GPU);
        assert!(
            matches!(too_large, Error::Gpu(_)) && too_large.to_string().contains("400 MiB"),
            "{too_large}"
        );
        assert!(error(1, Place::Cuda(2)).to_string().contains("2 GPUs"));
        assert!(error(1, Place::Pinned).to_string().contains("pinned"));
    });
}

#[cfg(feature = "cli")]
mod command {
    use std::process::Command;

    use super::super::shim::{printed, succeeded};
    use super::*;

    fn scull(machine: &Machine, arguments: &str) -> Command {
        let rows: String = (0..200)
            .map(|row| format!("{},c{},{row}\n", row % 5 < 2, row % 5))
            .collect();
        fs::write(
            machine.0.path().join("rows.csv"),
            format!("y,kind,x\n{rows}"),
        )
        .unwrap();
        let mut command = machine.command(env!("CARGO_BIN_EXE_scull"));
        command
            .current_dir(machine.0.path())
            .args(arguments.split(' '));
        command
    }

    const TRAIN: &str = "train rows.csv --label y --out model --epochs 2 --batch 20 --device cuda";

    #[test]
    fn trains_and_lists_devices() {
        let machine = Machine::new();
        let run = |arguments| succeeded(scull(&machine, arguments).output().unwrap());
        let listed = run("devices");
        for expected in ["cpu", "cuda:1", "Host shim", "256 MiB", "NVRTC", "13.0"] {
            assert!(listed.contains(expected), "{listed}");
        }
        run(TRAIN);
        assert!(machine.count("replay") > 10);
        let scores: serde_json::Value =
            serde_json::from_str(&run("eval model rows.csv --json")).unwrap();
        assert!(scores["auc"].as_f64().unwrap() > 0.99, "{scores}");
    }

    #[test]
    fn each_rank_takes_its_own_gpu() {
        let machine = Machine::new();
        succeeded(
            scull(&machine, TRAIN)
                .env("OMPI_COMM_WORLD_LOCAL_RANK", "3")
                .output()
                .unwrap(),
        );
        assert!(machine.count("open 0") == 0 && machine.count("open 1") > 0);
    }

    #[test]
    fn says_what_to_install() {
        let assert_says = |machine: &Machine, version: &str, advice: &str| {
            for (arguments, status) in [(TRAIN, 1), ("devices", 0)] {
                let output = scull(machine, arguments)
                    .env("SHIM_VERSION", version)
                    .output()
                    .unwrap();
                assert!(
                    output.status.code() == Some(status) && printed(&output).contains(advice),
                    "{}",
                    printed(&output)
                );
            }
        };
        // An empty library hides both the shim's and any that this machine has.
        for (library, advice) in [
            ("libcuda.so", "NVIDIA driver"),
            ("libnvrtc.so", "nvidia-cuda-nvrtc"),
            ("libcublas.so", "nvidia-cublas"),
        ] {
            let machine = Machine::new();
            let mut compiler = Command::new("c++");
            compiler
                .args(["-shared", "-xc++", "/dev/null", "-o"])
                .arg(machine.0.path().join(library));
            succeeded(compiler.output().unwrap());
            assert_says(&machine, "13000", advice);
        }
        assert_says(&Machine::new(), "11080", "update the driver");
        assert_says(&Machine::new(), "12040", "nvidia-cuda-nvrtc-cu12");
    }
}
