//! Showing how training is going: a line for each epoch and, on a terminal, a bar within it.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use scull::models::Progress;

use super::say;

const STEPS: u64 = 10_000;

pub fn display() -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% of the epoch, {eta} left");
    let bar = ProgressBar::new(STEPS)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    move |progress| {
        let line = match progress {
            Progress::Share(share) => return bar.set_position((share * STEPS as f64) as u64),
            Progress::Resumed => "resuming from the checkpoint".into(),
            Progress::Measured { epoch, measured } => {
                format!("epoch {epoch}: {}", measured.metrics)
            }
            Progress::Fitted { epoch, of } => format!("epoch {epoch} of {of} on all rows"),
        };
        bar.suspend(|| say(line));
        bar.reset();
    }
}
