//! `scull pack`

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use scull::memory::{
    Block, Combined, Fit, LargestFirst, LowestFirst, NoReuse, Packing, Planner, Search,
};

use super::buffers::{self, COLUMNS};
use super::{Result, say};

const EXIT_CODES: &str = "\
Exit codes: 0 packed, 1 bad file, 2 bad arguments, 3 cannot fit, 4 gave up (a plan may exist)";

#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Pack {
    /// A CSV file of id,lower,upper,size: each buffer is alive from lower until just before upper
    file: PathBuf,
    /// Take the first plan within this size [default: look for the smallest]
    #[arg(long, value_name = "BYTES")]
    capacity: Option<usize>,
    /// Round every size up to a multiple of this, and so every offset
    #[arg(long, value_name = "BYTES", default_value = "1")]
    align: NonZeroUsize,
    /// How to choose the offsets
    #[arg(long, value_enum, default_value_t = Method::Combined)]
    planner: Method,
    /// The work that combined and search may do; the default takes a few seconds at most
    #[arg(long, value_name = "N", default_value_t = Combined::THOROUGH.nodes)]
    nodes: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Both heuristics, then the search
    Combined,
    /// Exact, given enough nodes
    Search,
    /// One pass that fills the arena from the bottom up
    LowestFirst,
    /// One pass by decreasing size
    LargestFirst,
    /// End to end
    NoReuse,
}

/// The file is sound, but there is no plan to print.
#[derive(Debug, thiserror::Error)]
pub enum NoPlan {
    #[error("the buffers cannot fit in {capacity} bytes: {lower_bound} are alive at once")]
    Crowded { capacity: usize, lower_bound: usize },
    #[error("the buffers cannot fit in {capacity} bytes: the search ruled out every plan")]
    RuledOut { capacity: usize },
    #[error(
        "gave up: the best plan found takes {best} bytes, but one within {capacity} may exist; \
         try {remedy}"
    )]
    GaveUp {
        capacity: usize,
        best: usize,
        remedy: &'static str,
    },
}

impl NoPlan {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Crowded { .. } | Self::RuledOut { .. } => 3,
            Self::GaveUp { .. } => 4,
        })
    }
}

impl Pack {
    pub fn run(self) -> Result {
        let (buffers, blocks) = buffers::read(&self.file, self.align.get())?;
        let packing = self.pack(&blocks)?;
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(COLUMNS.iter().chain(&["offset"]))?;
        for (buffer, offset) in buffers.iter().zip(packing.offsets()) {
            writer.serialize((&buffer.id, buffer.lower, buffer.upper, buffer.size, offset))?;
        }
        io::stdout().write_all(&writer.into_inner()?)?;
        let (size, bound) = (packing.size(), packing.lower_bound());
        let excess = 100.0 * (size - bound) as f64 / bound.max(1) as f64;
        say(format_args!(
            "{} buffers in {size} bytes, {excess:.2}% above the lower bound {bound}",
            blocks.len()
        ));
        Ok(())
    }

    fn pack(&self, blocks: &[Block]) -> Result<Packing> {
        let nodes = self.nodes;
        let planner: &dyn Planner = match self.planner {
            Method::Combined => &Combined { nodes },
            Method::Search => &Search { nodes },
            Method::LowestFirst => &LowestFirst { rounds: 1 },
            Method::LargestFirst => &LargestFirst,
            Method::NoReuse => &NoReuse,
        };
        let Some(capacity) = self.capacity else {
            return Ok(Packing::new(blocks, planner)?);
        };
        Err(Box::new(match planner.fit(blocks, capacity)? {
            Fit::Fits(packing) => return Ok(packing),
            Fit::Impossible { lower_bound } if lower_bound > capacity => NoPlan::Crowded {
                capacity,
                lower_bound,
            },
            Fit::Impossible { .. } => NoPlan::RuledOut { capacity },
            Fit::GaveUp(packing) => NoPlan::GaveUp {
                capacity,
                best: packing.size(),
                remedy: match self.planner {
                    Method::Combined | Method::Search => "more --nodes",
                    _ => "--planner combined",
                },
            },
        }))
    }
}
