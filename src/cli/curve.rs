//! The learning curve, as SVG. It holds numbers and fixed words, and none of the user's text.

use scull::models::Epoch;

const LEFT: f64 = 70.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 320.0;

/// Draws each epoch's loss, which is called `measure`, and marks the `chosen` epoch.
pub fn draw(epochs: &[Epoch], chosen: usize, measure: &str) -> String {
    let training: Vec<_> = epochs.iter().map(|epoch| epoch.training_loss).collect();
    let held_out: Vec<_> = epochs
        .iter()
        .filter_map(|epoch| Some(epoch.measured?.metrics.loss()?.1))
        .collect();
    let losses = || training.iter().chain(&held_out).copied();
    let (low, high) = (
        losses().fold(f64::INFINITY, f64::min),
        losses().fold(0.0, f64::max),
    );
    let span = (high - low).max(high / 100.0).max(f64::MIN_POSITIVE);
    let x = |epoch: usize| LEFT + (RIGHT - LEFT) * (epoch as f64 - 0.5) / epochs.len() as f64;
    let y = |loss: f64| BOTTOM - (BOTTOM - TOP) * (0.05 + 0.9 * (loss - low) / span);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, words: &str| {
        format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{words}</text>"#
        )
    };

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 370" font-family="sans-serif" font-size="12">"#.into(),
        r#"<rect width="640" height="370" fill="white"/>"#.into(),
        text(LEFT, 24.0, "start", "black", measure),
        text(LEFT.midpoint(RIGHT), 358.0, "middle", "black", &format!("epoch (the model has {chosen})")),
        format!(r#"<path d="M{:.1} {TOP}V{BOTTOM}" stroke="gray" stroke-dasharray="4"/>"#, x(chosen)),
    ];
    let decimals = (2.0 - span.log10()).clamp(0.0, 8.0).ceil() as usize;
    for loss in (0..=4).map(|step| low + span * f64::from(step) / 4.0) {
        parts.push(format!(
            r#"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="gainsboro"/>"#,
            y(loss)
        ));
        parts.push(text(
            LEFT - 6.0,
            y(loss) + 4.0,
            "end",
            "black",
            &format!("{loss:.decimals$}"),
        ));
    }
    for epoch in (1..=epochs.len()).step_by(epochs.len().div_ceil(15)) {
        parts.push(text(
            x(epoch),
            BOTTOM + 16.0,
            "middle",
            "black",
            &epoch.to_string(),
        ));
    }
    let lines = [
        ("training", "#0072b2", &training, RIGHT - 70.0),
        ("held-out", "#d55e00", &held_out, RIGHT),
    ];
    for (name, colour, losses, legend) in lines.into_iter().filter(|line| !line.2.is_empty()) {
        let points = || (1..).zip(losses).map(|(epoch, &loss)| (x(epoch), y(loss)));
        let path: String = points().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        parts.push(format!(
            r#"<polyline points="{path}" fill="none" stroke="{colour}"/>"#
        ));
        parts.extend(
            points().map(|(x, y)| {
                format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#)
            }),
        );
        parts.push(text(legend, 24.0, "end", colour, name));
    }
    parts.join("\n") + "\n</svg>\n"
}
