//! Times scull's product beside the `gemm` crate's, on one thread, on the shapes that training has.
//!
//! Usage: `cargo bench -p scull-products [-- BATCH,INPUTS,OUTPUTS ...]`

use std::time::{Duration, Instant};

use scull::{DType, Graph, Predictor, Settings, Tensor, Weights, feed};

/// The layers of the `mlp` and `ctr` workloads, as batch, inputs and outputs.
const LAYERS: [[usize; 3]; 6] = [
    [64, 784, 256],
    [64, 256, 128],
    [64, 128, 10],
    [1024, 429, 256],
    [1024, 256, 128],
    [1024, 128, 1],
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut layers = Vec::new();
    for argument in std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
    {
        let sizes: Vec<usize> = argument
            .split(',')
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        layers.push(<[usize; 3]>::try_from(sizes).map_err(|_| "a layer is BATCH,INPUTS,OUTPUTS")?);
    }
    println!(
        "{:<16}{:>18}{:>10}{:>10}{:>8}",
        "product", "m x k x n", "scull us", "gemm us", "ratio"
    );
    for [batch, inputs, outputs] in if layers.is_empty() {
        LAYERS.to_vec()
    } else {
        layers
    } {
        compare("forward", [batch, inputs, outputs], [false, false])?;
        compare("input gradient", [batch, outputs, inputs], [false, true])?;
        compare("weight gradient", [inputs, batch, outputs], [true, false])?;
    }
    Ok(())
}

fn compare(name: &str, [m, k, n]: [usize; 3], transposed: [bool; 2]) -> scull::Result<()> {
    let g = Graph::new();
    let operand = |name, [rows, columns]: [usize; 2], transposed| {
        let stored = if transposed {
            [columns, rows]
        } else {
            [rows, columns]
        };
        let input = g.input(name, DType::F32, stored);
        let data = Tensor::from_fn(stored, |index| (index % 17) as f32 - 8.0);
        // `gemm` takes the step between columns, then the step between rows.
        match transposed {
            true => (input.transpose(0, 1), data, [rows as isize, 1]),
            false => (input, data, [1, columns as isize]),
        }
    };
    let (a, left, left_steps) = operand("a", [m, k], transposed[0]);
    let (b, right, right_steps) = operand("b", [k, n], transposed[1]);
    let (left, right) = (left?, right?);
    let settings = Settings {
        threads: 1,
        ..Settings::default()
    };
    let mut predictor = Predictor::with_settings([a.matmul(b)], &Weights::new(&g, 0)?, &settings)?;
    let feeds = [feed("a", &left), feed("b", &right)];

    let mut result = Tensor::zeros(DType::F32, [m, n])?;
    let (to, from) = (
        result.as_mut_slice::<f32>()?.as_mut_ptr(),
        [left.as_slice::<f32>()?, right.as_slice()?],
    );
    // SAFETY: the three matrices have these sizes and steps, and do not overlap.
    let mut yardstick = || unsafe {
        let ([a_column, a_row], [b_column, b_row]) = (left_steps, right_steps);
        let (a, b, alone) = (from[0].as_ptr(), from[1].as_ptr(), gemm::Parallelism::None);
        gemm::gemm(
            m, n, k, to, 1, n as isize, false, a, a_column, a_row, b, b_column, b_row, 0.0, 1.0,
            false, false, false, alone,
        );
    };
    // In turns, so that a change in the machine's speed touches both.
    let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..5 {
        ours = ours.min(microseconds(&mut || assert!(predictor.run(&feeds).is_ok())));
        theirs = theirs.min(microseconds(&mut yardstick));
    }
    // Small whole numbers add exactly in any order.
    assert!(predictor.run(&feeds)?.tensor(0)? == result);
    let shape = format!("{m} x {k} x {n}");
    println!(
        "{name:<16}{shape:>18}{ours:>10.1}{theirs:>10.1}{:>8.2}",
        ours / theirs
    );
    Ok(())
}

/// The mean over at least 20 ms.
fn microseconds(run: &mut dyn FnMut()) -> f64 {
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < Duration::from_millis(20) {
        run();
        runs += 1.0;
    }
    start.elapsed().as_secs_f64() * 1e6 / runs
}
