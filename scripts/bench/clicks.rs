//! Writes a click log of any length, with the columns and distributions of `peers/peer_vw.py`.
//!
//! `cargo bench --bench clicks -- ROWS > clicks.csv`

use std::io::{self, BufWriter, Write};

use fastrand::Rng;

const NUMBERS: usize = 13;
const CATEGORIES: usize = 26;
const DISTINCT: f64 = 1e6;

fn main() -> io::Result<()> {
    let rows = std::env::args().find_map(|word| word.parse::<u64>().ok());
    let (mut rng, mut out) = (Rng::with_seed(0), BufWriter::new(io::stdout().lock()));
    let effects = Vec::from_iter((0..DISTINCT as usize).map(|_| rng.f64() - 0.5));

    write!(out, "click")?;
    (0..NUMBERS).try_for_each(|index| write!(out, ",n{index}"))?;
    (0..CATEGORIES).try_for_each(|index| write!(out, ",c{index}"))?;
    writeln!(out)?;
    for _ in 0..rows.unwrap_or(0) {
        let numbers = [(); NUMBERS].map(|()| rng.u8(..100));
        let ids = [(); CATEGORIES].map(|()| DISTINCT.powf(rng.f64()) as usize);
        let logit =
            ids.iter().map(|&id| effects[id]).sum::<f64>() + f64::from(numbers[0]) / 50.0 - 1.0;
        write!(
            out,
            "{}",
            u8::from(rng.f64() * (1.0 + (-logit).exp()) < 1.0)
        )?;
        numbers
            .iter()
            .try_for_each(|number| write!(out, ",{number}"))?;
        ids.iter().try_for_each(|id| write!(out, ",x{id:x}"))?;
        writeln!(out)?;
    }
    out.flush()
}
