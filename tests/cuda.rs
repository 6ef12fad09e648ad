//! RFC 0021. Each test runs itself again in a process whose GPU is the host shim.
//! With `SCULL_TEST_PLACE=cuda`, those of `kernels`, `layers` and `runs` use the machine's own GPU instead.

mod kernels;
mod layers;
mod runs;
mod setup;
mod shim;

use scull::{Place, Settings};

const GPU: Place = Place::Cuda(0);

fn at(place: Place) -> Settings {
    Settings {
        place,
        ..Settings::default()
    }
}

/// The tests that mean the same on any GPU.
#[test]
#[ignore = "needs a GPU"]
fn on_a_real_gpu() {
    let gpus = scull::gpus().unwrap();
    assert!(gpus.iter().all(|gpu| gpu.name != "Host shim"));
    let command = std::process::Command::new(std::env::current_exe().unwrap());
    shim::assert_pass(
        command,
        &[
            "cuda::kernels::",
            "cuda::layers::",
            "cuda::runs::",
            "operators::",
            "--skip",
            "operators_pass_the_harness",
        ],
    );
}
