//! Builds the stand-ins for NVIDIA's libraries, and runs tests in processes that load them.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::common::{PLACE, place};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/shim");
const NVRTC_VERSION: &str = "13.0.88";

/// The folder of the real NVRTC, where `scripts/test` installs it.
fn real_nvrtc() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map_or(env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let tools = env::var_os("SCULL_TOOLS").map_or(cache.join("scull/tools"), PathBuf::from);
    let package = tools.join(format!("nvidia-cuda-nvrtc-{NVRTC_VERSION}"));
    assert!(
        package.exists(),
        "this test needs NVRTC: pip install --target {} nvidia-cuda-nvrtc=={NVRTC_VERSION}",
        package.display()
    );
    package.join("nvidia/cu13/lib")
}

/// The folder of the built libraries, which is named for their sources.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let (real, mut hasher) = (real_nvrtc(), DefaultHasher::new());
    let mut sources: Vec<_> = fs::read_dir(SOURCES)
        .unwrap()
        .map(|entry| fs::read(entry.unwrap().path()).unwrap())
        .collect();
    sources.sort();
    (sources, &real, SOURCES).hash(&mut hasher);
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("shim-{:x}", hasher.finish()));
    fs::create_dir_all(&built).unwrap();
    let lock = File::create(built.join("lock")).unwrap();
    lock.lock().unwrap();
    let driver = built.join("libcuda.so");
    let libraries: [(&str, &[&str]); 3] = [
        (
            "libcuda.so",
            &[
                "driver.cpp",
                "grid.cpp",
                "-U_FORTIFY_SOURCE",
                "-fcf-protection=none",
            ],
        ),
        (
            "libcublas.so",
            &["cublas.cpp", "-O1", driver.to_str().unwrap()],
        ),
        ("libnvrtc.so", &["nvrtc.cpp"]),
    ];
    let paths = [
        ("REAL", &*real),
        ("SOURCES", SOURCES.as_ref()),
        ("BUILT", &built),
    ];
    for (name, arguments) in libraries
        .iter()
        .filter(|(name, _)| !built.join(name).exists())
    {
        let mut compiler = Command::new("c++");
        compiler
            .current_dir(SOURCES)
            .args(["-std=c++17", "-shared", "-fPIC", "-Wall", "-Werror"]);
        compiler.args(paths.map(|(name, path)| format!("-D{name}={path:?}")));
        succeeded(
            compiler
                .args(*arguments)
                .arg("-o")
                .arg(built.join(name))
                .output()
                .unwrap(),
        );
    }
    built
});

/// All that a process printed.
pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}\n{}",
        output.status,
        printed(&output)
    );
    printed(&output)
}

/// A machine with the shim for a GPU, and an empty cache. Libraries in its folder come first.
pub struct Machine(pub TempDir);

impl Machine {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let (mut command, folder) = (Command::new(program.as_ref()), self.0.path());
        let libraries = env::join_paths([folder, &BUILT, &real_nvrtc()]).unwrap();
        command
            .env("LD_LIBRARY_PATH", libraries)
            .env("XDG_CACHE_HOME", folder)
            .env("SHIM_LOG", folder.join("log"));
        command
    }

    /// Runs the tests that `filter` selects, with the shim as their place.
    pub fn test(&self, filter: &[&str]) {
        assert_pass(self.command(env::current_exe().unwrap()), filter);
    }

    /// How often the shim has noted `call`.
    pub fn count(&self, call: &str) -> usize {
        let log = fs::read_to_string(self.0.path().join("log")).unwrap_or_default();
        log.lines().filter(|line| *line == call).count()
    }
}

/// `command` starts this binary.
pub fn assert_pass(mut command: Command, filter: &[&str]) {
    let printed = succeeded(command.env(PLACE, "cuda").args(filter).output().unwrap());
    assert!(!printed.contains("ok. 0 passed"), "{printed}");
}

/// Runs the calling test again, on a machine. `body` is called in the process that has a GPU.
pub fn on_machine(check: impl FnOnce(&Machine, &dyn Fn()), body: impl FnOnce()) {
    if place() != scull::Place::Cpu {
        return body();
    }
    let (machine, thread) = (Machine::new(), std::thread::current());
    let name = thread.name().expect("a test's thread has its name");
    check(&machine, &|| {
        machine.test(&[name, "--exact", "--include-ignored"])
    });
}

/// Calls `body` with a GPU: the one that the environment names, or else the shim.
pub fn on_gpu(body: impl FnOnce()) {
    on_machine(|_, run| run(), body);
}
