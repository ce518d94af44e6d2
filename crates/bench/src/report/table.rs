//! The table of figures, ratios and verdicts, as Markdown that also reads well in a terminal.

use std::collections::BTreeSet;

use crate::harness::{Figure, Measured, Peer, Results, Verdict};

const KEY: &str = "
Each figure is a cost. A gain is the best other loop's figure divided by sdevent's; `epoll` is bare
system calls, and no loop. `--list` says what each workload is. A target holds when:
  ≥2x, ≥3x libev      the gain over the best other loop, or over the one named, is at least that
  ≤80, ≤1.15 × epoll  the figure is at most that
  ≤serve + 20         it is at most that much above sdevent's own figure on the row named
  flat                it is at most 1.5 times that of the workload's smaller size
  log n               from that size it has grown by at most twice the ratio of their log (n + 1)
";

/// The table, followed by the count of targets met, the rows lost, and whatever was missing or failed.
pub(crate) fn table(results: &Results) -> String {
    let peers = results.0.iter().flat_map(|line| line.figures.keys());
    let peers: BTreeSet<Peer> = peers.copied().collect();

    let mut heading = vec!["Workload/n".to_owned(), "Unit".to_owned()];
    heading.extend(peers.iter().map(|peer| peer.title()));
    heading.extend(["Rust gain", "C gain"].map(String::from));
    let numbers = 2..heading.len();
    heading.extend(["Best other", "Rust target", "C target"].map(String::from));

    let mut lines = vec![heading];
    for line in &results.0 {
        let mut cells = vec![line.row.name(), line.row.unit.symbol().to_owned()];
        cells.extend(peers.iter().map(|&peer| figure(line, peer)));
        cells.extend(Peer::OURS.map(|ours| line.speedup(ours).map(gain).unwrap_or_default()));
        cells.push(line.best_rival().map_or(String::new(), |b| b.0.title()));
        cells.extend(Peer::OURS.map(|ours| targets(line, ours, results)));
        lines.push(cells);
    }
    markdown(&lines, |column| numbers.contains(&column))
        + &score(results)
        + &losses(results)
        + &problems(results)
}

fn figure(line: &Measured, peer: Peer) -> String {
    match (line.figures.get(&peer), line.median(peer)) {
        (_, Some(median)) => number(median),
        (Some(Figure::Missing(_)), _) => "missing".into(),
        (Some(Figure::TooSlow(_)), _) => "too slow".into(),
        (Some(_), _) => "FAILED".into(),
        (None, _) => String::new(),
    }
}

pub(super) fn number(value: f64) -> String {
    if value < 100.0 && value.fract() != 0.0 {
        return format!("{value:.1}");
    }
    let mut digits = format!("{value:.0}");
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A speed-up, in bold where a rival wins.
fn gain(ratio: f64) -> String {
    match ratio {
        ..1.0 => format!("**{:.2}x**", ratio.min(0.99)),
        ..10.0 => format!("{ratio:.2}x"),
        _ => format!("{}x", number(ratio.round())),
    }
}

/// The targets of `ours` on this row, each with its verdict.
fn verdicts(line: &Measured, ours: Peer, results: &Results) -> Vec<(String, Verdict)> {
    let targets = line.row.targets.iter();
    targets
        .filter(|(peer, _)| *peer == ours)
        .map(|(_, target)| (target.to_string(), target.judge(ours, line, results)))
        .collect()
}

fn targets(line: &Measured, ours: Peer, results: &Results) -> String {
    let described = |(target, verdict)| match verdict {
        Verdict::Holds => format!("{target} ok"),
        Verdict::Missed => format!("{target} **MISSED**"),
        Verdict::Unjudged => format!("{target} ?"),
    };
    let verdicts = verdicts(line, ours, results).into_iter();
    verdicts.map(described).collect::<Vec<_>>().join(", ")
}

fn score(results: &Results) -> String {
    let all: Vec<_> = (results.0.iter())
        .flat_map(|line| Peer::OURS.map(|ours| verdicts(line, ours, results)))
        .flatten()
        .collect();
    let count = |wanted| all.iter().filter(|judged| judged.1 == wanted).count();
    let (held, missed) = (count(Verdict::Holds), count(Verdict::Missed));
    match (all.len(), count(Verdict::Unjudged)) {
        (0, _) => String::new(),
        (_, 0) => format!("{KEY}\nTargets: {held} hold, {missed} missed.\n"),
        (_, open) => format!(
            "{KEY}\nTargets: {held} hold, {missed} missed, {open} need a row or peer that did not run.\n"
        ),
    }
}

fn losses(results: &Results) -> String {
    let lost = |ours: Peer| {
        let lines = results.0.iter();
        let lost = lines.filter(|line| line.speedup(ours).is_some_and(|gain| gain < 1.0));
        let names: Vec<_> = lost.map(|line| line.row.name()).collect();
        let title = ours.title();
        (!names.is_empty())
            .then(|| format!("\nAnother loop beats the {title} on: {}\n", names.join(" ")))
    };
    Peer::OURS.into_iter().filter_map(lost).collect()
}

fn problems(results: &Results) -> String {
    let mut notes = BTreeSet::new();
    for line in &results.0 {
        for (peer, figure) in &line.figures {
            notes.insert(match figure {
                Figure::Samples(_) => continue,
                Figure::Missing(why) => format!("\nMissing, so not compared: {peer}: {why}\n"),
                Figure::TooSlow(why) => format!("\nToo slow to wait for: {peer}: {why}\n"),
                Figure::Failed(why) => format!("\nFAILED: {} {peer}: {why}\n", line.row.name()),
            });
        }
    }
    notes.into_iter().collect()
}

/// Lays out `lines`, of which the first is the heading, in columns of even width.
pub(super) fn markdown(lines: &[Vec<String>], is_number: impl Fn(usize) -> bool) -> String {
    let width = |column: usize| {
        let lengths = lines.iter().map(|cells| cells[column].chars().count());
        lengths.max().unwrap_or_default()
    };
    let columns = 0..lines[0].len();
    let rule = columns.map(|column| match is_number(column) {
        true => "-".repeat(width(column) - 1) + ":",
        false => "-".repeat(width(column)),
    });
    let rule: Vec<String> = rule.collect();

    let mut text = String::new();
    for cells in [&lines[0], &rule].into_iter().chain(&lines[1..]) {
        for (column, cell) in cells.iter().enumerate() {
            let width = rule[column].len();
            text += &match is_number(column) {
                true => format!("| {cell:>width$} "),
                false => format!("| {cell:width$} "),
            };
        }
        text += "|\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Target;

    #[test]
    fn a_row_that_a_rival_wins_stands_out() {
        let mut line = Measured::example("work", 1, &[(Peer::Rust, 20.0), (Peer::Libev, 10.0)]);
        line.row = line.row.rust_target(Target::Speedup(1.0));
        let text = table(&Results(vec![line]));
        for part in [
            "**0.50x**",
            "≥1x **MISSED**",
            "0 hold, 1 missed",
            "beats the Rust API on: work/1",
        ] {
            assert!(text.contains(part), "{part} in {text}");
        }
    }

    #[test]
    fn a_target_on_a_row_that_sdevent_does_not_run_does_not_hold() {
        let mut line = Measured::example("work", 1, &[(Peer::Tokio, 20.0)]);
        line.row = line.row.rust_target(Target::AtMost(100.0));
        assert!(table(&Results(vec![line])).contains("0 hold, 0 missed, 1 need a row or peer"));
    }

    #[test]
    fn a_missing_peer_is_named() {
        let mut line = Measured::example("work", 1, &[(Peer::Rust, 20.0)]);
        let missing = Figure::Missing("no libev.so.4".into());
        line.figures.insert(Peer::Libev, missing);
        assert!(table(&Results(vec![line])).contains("not compared: libev: no libev.so.4"));
    }

    #[test]
    fn numbers_keep_a_useful_precision() {
        let printed = [0.0, 4.26, 999.4, 1000.0, 1_698_000.2].map(number);
        assert_eq!(printed, ["0", "4.3", "999", "1,000", "1,698,000"]);
    }
}
