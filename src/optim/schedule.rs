//! Factors on the learning rate, for [`TrainerBuilder::schedule`](crate::TrainerBuilder::schedule).
//!
//! A schedule is any function of the number of steps that are already done.

fn progress(done: u64, steps: u64) -> f64 {
    (done as f64 / steps as f64).min(1.0)
}

/// From 1 down to 0 in a straight line, over `steps` steps.
pub fn linear(steps: u64) -> impl Fn(u64) -> f64 + Copy {
    move |done| 1.0 - progress(done, steps)
}

/// From 1 down to 0 along half a cosine, over `steps` steps.
pub fn cosine(steps: u64) -> impl Fn(u64) -> f64 + Copy {
    move |done| 0.5 + 0.5 * libm::cos(std::f64::consts::PI * progress(done, steps))
}

/// Multiplies by `factor` after every `steps` steps.
pub fn staircase(steps: u64, factor: f64) -> impl Fn(u64) -> f64 + Copy {
    move |done| libm::pow(factor, (done / steps.max(1)) as f64)
}

/// Climbs to 1 in a straight line over `steps` steps, and `then` follows another schedule.
pub fn warm_up(steps: u64, then: impl Fn(u64) -> f64) -> impl Fn(u64) -> f64 {
    move |done| {
        done.checked_sub(steps)
            .map_or(progress(done + 1, steps), &then)
    }
}
