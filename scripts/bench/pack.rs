//! Times the planners: `cargo bench --bench pack -- FOLDER`.
//!
//! `FOLDER` holds files named `NAME.CAPACITY.csv`, as MiniMalloc's `benchmarks/challenging` does.
//! Without it, only the generated instances run.

#[path = "../../tests/instances.rs"]
#[allow(dead_code)]
mod instances;
#[path = "../../tests/networks.rs"]
mod networks;

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use instances::{Dice, block, in_a_row, mirrored, scattered, tiling, training};
use scull::memory::{Block, Combined, Fit, LargestFirst, LowestFirst, Packing, Planner};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LARGE: usize = 60_000;

fn main() -> Result<()> {
    // Cargo adds `--bench` to the arguments.
    if let Some(folder) = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with("--"))
    {
        fit_files(Path::new(&folder))?;
    }
    compile_networks()?;
    pack_generated(LARGE, Combined::THOROUGH)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1000.0)
}

fn read(path: &Path) -> Result<Vec<Block>> {
    let rows = csv::Reader::from_path(path)?.into_deserialize::<(String, usize, usize, usize)>();
    let blocks = rows.map(|row| row.map(|(_, lower, upper, size)| block(size, lower..upper)));
    Ok(blocks.collect::<csv::Result<_>>()?)
}

fn fit_files(folder: &Path) -> Result<()> {
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "csv"));
    paths.sort();
    println!("Milliseconds to fit the capacity");
    println!(
        "{:20}{:>10}{:>10}{:>10}",
        "", "as given", "mirrored", "shuffled"
    );
    let (mut totals, mut all) = ([0.0; 3], Vec::new());
    for path in paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let (_, capacity) = name
            .rsplit_once('.')
            .ok_or("a file's name lacks its capacity")?;
        let (blocks, capacity) = (read(&path)?, capacity.parse()?);
        let (mirror, mut shuffled) = (mirrored(&blocks), blocks.clone());
        Dice(0).shuffle(&mut shuffled);
        all.push(blocks.clone());
        print!("{name:20}");
        for (blocks, total) in [blocks, mirror, shuffled].iter().zip(&mut totals) {
            let (fit, time) = timed(|| Combined::THOROUGH.fit(blocks, capacity));
            if !matches!(fit?, Fit::Fits(_)) {
                return Err(format!("{name} did not fit").into());
            }
            print!("{time:10.1}");
            *total += time;
        }
        println!();
    }
    let [given, mirror, shuffled] = totals;
    println!("{:20}{given:10.1}{mirror:10.1}{shuffled:10.1}\n", "total");

    let copies = LARGE.div_ceil(all.iter().map(Vec::len).sum::<usize>().max(1));
    let row = in_a_row(std::iter::repeat_n(all, copies).flatten());
    print!("{} blocks, the files in a row:", row.len());
    print_excess(&row, &[&Combined::THOROUGH])?;
    println!("\n");
    Ok(())
}

fn compile_networks() -> Result<()> {
    println!("Compiled training steps: excess over the lower bound, and milliseconds");
    println!(
        "{:20}{:>8}{:>18}{:>18}{:>10}",
        "", "blocks", "largest first", "default", "compile"
    );
    for (name, network) in networks::all() {
        let ((blocks, _), time) = timed(|| networks::compile(network));
        print!("{name:20}{:8}", blocks.len());
        print_excess(&blocks, &[&LargestFirst, &Combined::default()])?;
        println!("{time:10.1}");
    }
    println!();
    Ok(())
}

fn print_excess(blocks: &[Block], planners: &[&dyn Planner]) -> Result<()> {
    for &planner in planners {
        let (packing, time) = timed(|| Packing::new(blocks, planner));
        let packing = packing?;
        let excess = packing.size() as f64 / packing.lower_bound() as f64 - 1.0;
        print!("{:9.2}%{time:8.1}", 100.0 * excess);
    }
    Ok(())
}

fn pack_generated(count: usize, combined: Combined) -> Result<()> {
    let lives = |longest| scattered(count, 0, |dice| dice.below(longest));
    let rarely_long = |dice: &mut Dice| {
        let longest = if dice.below(20) == 0 { count / 4 } else { 20 };
        dice.below(longest)
    };
    let instances = [
        ("training step", training(count, 0)),
        ("lives to 40", lives(40)),
        ("lives to 400", lives(400)),
        ("lives to count/15", lives(count / 15)),
        ("lives to count/2", lives(count / 2)),
        ("one in 20 long", scattered(count, 0, rarely_long)),
        ("gapless tiling", tiling(count, 1 << 20, 0)),
    ];
    let planners: [&dyn Planner; 3] = [&LargestFirst, &LowestFirst { rounds: 1 }, &combined];
    println!("{count} blocks: excess over the lower bound, and milliseconds, for {planners:?}");
    for (name, blocks) in instances {
        print!("{name:20}");
        print_excess(&blocks, &planners)?;
        println!();
    }
    println!();
    Ok(())
}
