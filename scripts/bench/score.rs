//! Times `Scorer::score` on the Adult model, from each number of threads up to the cores.
//!
//! `cargo bench --bench score`

use std::hint::black_box;
use std::time::Instant;

use scull::Settings;
use scull::data::{Corpus, Options, Reading, Table};
use scull::models::{Model, Recipe, Result, Training};

const PASSES: usize = 5;
/// Few enough that the system seldom interrupts them.
const ROWS_AT_ONCE: usize = 20;

/// The median over runs of rows of the microseconds that a row takes.
fn time(model: &Model, rows: &[Vec<&str>]) -> Result<f64> {
    let (mut scorer, mut times) = (model.scorer(1)?, Vec::new());
    for rows in (0..PASSES).flat_map(|_| rows.chunks(ROWS_AT_ONCE)) {
        let start = Instant::now();
        for row in rows {
            black_box(scorer.score(row)?);
        }
        times.push(1e6 * start.elapsed().as_secs_f64() / rows.len() as f64);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn main() -> Result<()> {
    let corpus = Corpus::open(
        &["tests/data/adult/train.csv"],
        &["income"],
        &Reading::default(),
    )?;
    let schema = corpus.schema(&Options::new("income"))?;
    let model = Training::new(corpus, &schema, Recipe::default())?
        .run(|_| {})?
        .model;

    let test = Table::read(&["tests/data/adult/test.csv"], &["income"])?;
    let mut rows = vec![Vec::new(); test.rows()];
    for column in model.encoder().columns() {
        rows.iter_mut()
            .zip(test.cells(column)?)
            .for_each(|(row, cell)| row.push(cell));
    }
    for threads in 1..=Settings::default().threads {
        let slowest = std::thread::scope(|scope| {
            let timers = Vec::from_iter((0..threads).map(|_| scope.spawn(|| time(&model, &rows))));
            let mut times = timers
                .into_iter()
                .map(|timer| timer.join().expect("scoring does not panic"));
            times.try_fold(0.0, |slowest, time| time.map(|time| time.max(slowest)))
        })?;
        println!("{threads} thread(s): {slowest:.2} microseconds a row");
    }
    Ok(())
}
