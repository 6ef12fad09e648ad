//! Measures resident memory, and so has a process of its own.

use scull::{DType, Graph, Trainer, feed, nn, optim::Adam};

#[test]
#[cfg(target_os = "linux")]
fn a_budget_bounds_resident_memory() {
    const BUDGET: usize = 80 << 20;
    let g = Graph::new();
    let x = g.input("x", DType::F32, [8192, 128]);
    let loss = nn::dropout(nn::mlp(x, "layer", &[128; 40]), 0.1)
        .square()
        .mean();
    let builder = Trainer::builder(loss, Adam::new(0.01));
    assert!(builder.plan().unwrap().total() > 2 * BUDGET);
    let mut trainer = builder.memory(BUDGET).predict([loss]).build().unwrap();
    let batch = vec![1f32; 8192 * 128];
    for _ in 0..2 {
        trainer.step(&[feed("x", &batch)]).unwrap();
        trainer.predict(&[feed("x", &batch)]).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    trainer.checkpoint(&path, &Default::default()).unwrap();
    trainer.resume(&path).unwrap();

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    let peak = line
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<usize>()
        .unwrap()
        << 10;
    assert!(peak > BUDGET / 2 && peak <= BUDGET, "{peak}");
}
