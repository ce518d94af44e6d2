//! A bar chart of sdevent's speed-up over the best other loop. Bars that point left are losses.

use crate::harness::{Measured, Peer};

const WIDTH: f64 = 900.0;
const TOP: f64 = 72.0;
const ROW_HEIGHT: f64 = 26.0;
const BAR_HEIGHT: f64 = 10.0;
/// Where a speed-up of 1 lies, and how far each doubling goes from there.
const PARITY: f64 = 510.0;
const DOUBLING: f64 = 66.0;
/// Bars stop at these ratios; their labels give the true figure.
const SCALE: [f64; 8] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0];
const COLOURS: [&str; 2] = ["#c8501e", "#2b6cb0"];

/// A row of bars for each of `lines`, under its title.
pub(super) fn svg(lines: &[(&str, &Measured)]) -> String {
    let bottom = TOP + ROW_HEIGHT * lines.len() as f64;
    let height = bottom + 12.0;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(
            (12.0, 22.0),
            r#"font-size="15" font-weight="bold""#,
            "sdevent's speed-up over the best other loop on each row (log scale)",
        ),
    ];
    for ((ours, colour), x) in Peer::OURS.iter().zip(COLOURS).zip([12.0, 100.0]) {
        parts.push(bar(x, x + 14.0, 34.0, colour));
        parts.push(text((x + 19.0, 43.0), "", &ours.title()));
    }
    for ratio in SCALE {
        let x = position(ratio);
        let colour = if ratio == 1.0 { "black" } else { "#ddd" };
        parts.push(format!(
            r#"<path d="M{x} {TOP}V{bottom}" stroke="{colour}"/>"#
        ));
        let centred = r#"text-anchor="middle""#;
        parts.push(text((x, TOP - 6.0), centred, &format!("{ratio}x")));
    }
    for (index, (title, line)) in lines.iter().enumerate() {
        parts.extend(row(title, line, TOP + ROW_HEIGHT * index as f64));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn row(title: &str, line: &Measured, top: f64) -> Vec<String> {
    let rival = line.best_rival().map_or(String::new(), |b| b.0.title());
    let mut parts = vec![
        text((12.0, top + 17.0), "", title),
        text(
            (290.0, top + 17.0),
            r##"fill="#666""##,
            &format!("vs {rival}"),
        ),
    ];
    for ((ours, colour), y) in Peer::OURS.into_iter().zip(COLOURS).zip([3.0, 13.0]) {
        if let Some(ratio) = line.speedup(ours) {
            let (end, y) = (position(ratio), top + y);
            parts.push(bar(end.min(PARITY), end.max(PARITY), y, colour));
            let label = (end.max(PARITY) + 4.0, y + 9.0);
            parts.push(text(label, r#"font-size="10""#, &format!("{ratio:.2}x")));
        }
    }
    parts
}

fn position(ratio: f64) -> f64 {
    (PARITY + DOUBLING * ratio.clamp(SCALE[0], SCALE[SCALE.len() - 1]).log2()).round()
}

fn bar(left: f64, right: f64, y: f64, colour: &str) -> String {
    let width = right - left;
    format!(r#"<rect x="{left}" y="{y}" width="{width}" height="{BAR_HEIGHT}" fill="{colour}"/>"#)
}

fn text((x, y): (f64, f64), style: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" {style}>{words}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_points_left_and_a_win_right() {
        let figures = [(Peer::Rust, 5.0), (Peer::C, 20.0), (Peer::Libev, 10.0)];
        let parts = row("Work", &Measured::example("work", 1, &figures), 0.0);
        assert!(parts.contains(&bar(PARITY, PARITY + DOUBLING, 3.0, COLOURS[0])));
        assert!(parts.contains(&bar(PARITY - DOUBLING, PARITY, 13.0, COLOURS[1])));
    }
}
