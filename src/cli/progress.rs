//! Showing how training is going: a line for each epoch and, on a terminal, a bar within it.

use indicatif::{ProgressBar, ProgressFinish};
use scull::models::Progress;

use super::say;

pub fn display() -> impl FnMut(Progress) {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    move |progress| match progress {
        Progress::Rows { done, of } => {
            bar.set_length(of as u64);
            bar.set_position(done as u64);
        }
        Progress::Measured { epoch, metrics } => {
            bar.suspend(|| say(format_args!("epoch {epoch}: {metrics}")));
        }
        Progress::Fitted { epoch, of } => {
            bar.suspend(|| say(format_args!("epoch {epoch} of {of} on all rows")));
        }
    }
}
