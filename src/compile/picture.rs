//! Draws the arena over one step.

use super::plan::mebibytes;
use crate::MemoryPlan;

const LEFT: f64 = 80.0;
const TOP: f64 = 12.0;
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 240.0;

/// Names come from users, and must stay text. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

impl MemoryPlan {
    /// An SVG picture of the arena, with time across and offsets up. Recomputed tensors are amber.
    /// Each tensor has its label as a tooltip, and those too thin to see are left out.
    pub fn to_svg(&self) -> String {
        let (across, up) = (
            WIDTH / self.kernels().max(1) as f64,
            HEIGHT / self.activations.max(1) as f64,
        );
        let (bottom, size) = (TOP + HEIGHT, mebibytes(self.activations));
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"wide\" width=\"690\" viewBox=\"0 0 690 285\" role=\"img\" \
             aria-label=\"An arena of {size:.1} MiB over one step\" font-family=\"sans-serif\" font-size=\"13\">\n"
        );
        for tensor in self
            .tensors
            .iter()
            .filter(|tensor| tensor.bytes as f64 * up >= 0.1)
        {
            let (class, colour) = if tensor.recomputed {
                ("amber", "#d29922")
            } else {
                ("blue", "#388bfd")
            };
            svg += &format!(
                "<rect class=\"{class}\" fill=\"{colour}\" fill-opacity=\"0.7\" stroke=\"{colour}\" \
                 x=\"{:.1}\" y=\"{:.1}\" width=\"{:.1}\" height=\"{:.1}\"><title>{}, {:.1} MiB</title></rect>\n",
                LEFT + tensor.alive.start as f64 * across,
                bottom - (tensor.offset + tensor.bytes) as f64 * up,
                tensor.alive.len() as f64 * across,
                tensor.bytes as f64 * up,
                escaped(&tensor.label),
                mebibytes(tensor.bytes),
            );
        }
        svg += &format!(
            "<path d=\"M{LEFT} {TOP}V{bottom}h{WIDTH}\" fill=\"none\" stroke=\"currentColor\"/>\n"
        );
        for (anchor, x, y, text) in [
            ("end", LEFT - 6.0, TOP + 4.0, format!("{size:.1} MiB")),
            ("end", LEFT - 6.0, bottom, "0".into()),
            ("start", LEFT, bottom + 20.0, "start of the step".into()),
            (
                "end",
                LEFT + WIDTH,
                bottom + 20.0,
                format!("{} kernels later", self.kernels()),
            ),
        ] {
            svg += &format!(
                "<text class=\"note {anchor}\" text-anchor=\"{anchor}\" x=\"{x}\" y=\"{y}\">{text}</text>\n"
            );
        }
        svg + "</svg>\n"
    }
}
