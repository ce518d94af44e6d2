//! The figures of docs/performance.md: the few rows that a user chooses by.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::chart;
use super::table::{markdown, number};
use crate::harness::{Measured, Peer, Results, Row};

/// Each row's name, and what the manual calls it.
const FEATURED: [(&str, &str); 13] = [
    ("serve/1000", "Serve one of 1,000 ready connections"),
    ("echo/100", "Echo over TCP, 100 connections"),
    (
        "fd-ready/100",
        "Run an empty handler, 100 ready descriptors",
    ),
    ("timer-postpone/1000", "Postpone one of 1,000 timers"),
    ("timer-move/1000000", "Move one of a million timers"),
    ("timer-fire/1000000", "Add and fire one of a million timers"),
    ("memory-timer/1000000", "Memory for a timer"),
    ("channel/1", "Take a message from another thread"),
    ("task-spawn/100", "Spawn and finish a task"),
    ("task-http/100", "Answer a GET with hyper, 100 connections"),
    ("task-memory/200000", "Memory for a sleeping task"),
    ("proxy/1000", "systemd-socket-proxyd, 1,000 connections"),
    (
        "service-start-stop/64",
        "Start and stop a timer of the service",
    ),
];

/// The names of the manual's rows.
pub(crate) fn featured() -> Vec<String> {
    FEATURED.iter().map(|(name, _)| (*name).into()).collect()
}

/// Fails now if a run of `rows` could not give the manual its figures.
pub(crate) fn check_run(rows: &[Row]) -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "the manual's figures need a release build"
    );
    for name in featured() {
        let ours = |row: &Row| {
            row.entries
                .iter()
                .any(|entry| Peer::OURS.contains(&entry.0))
        };
        let runs = rows.iter().any(|row| row.name() == name && ours(row));
        ensure!(runs, "the manual shows {name}, which sdevent does not run");
    }
    Ok(())
}

/// Replaces the figures in `docs`/performance.md and its chart, and keeps the prose.
pub(crate) fn write(docs: &Path, machine: &str, results: &Results) -> Result<()> {
    let find = |&(name, title)| {
        let line = results.0.iter().find(|line| line.row.name() == name);
        Ok((title, line.with_context(|| format!("{name} did not run"))?))
    };
    let lines = FEATURED.iter().map(find).collect::<Result<Vec<_>>>()?;
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
    let figures = format!(
        "![Speed-up over the best other loop](performance.svg)\n\n{}\n{machine}\n",
        table(&lines)
    );
    fs::write(path, replace_figures(&page, &figures)?)?;
    Ok(fs::write(docs.join("performance.svg"), chart::svg(&lines))?)
}

fn table(lines: &[(&str, &Measured)]) -> String {
    let heading = [
        "One operation",
        "Row",
        "Rust",
        "C",
        "libsystemd",
        "Best other loop",
    ];
    let mut cells = vec![Vec::from(heading.map(String::from))];
    for (title, line) in lines {
        let amount = |figure| format!("{} {}", number(figure), line.row.unit.symbol());
        let mut row = vec![(*title).to_owned(), format!("`{}`", line.row.name())];
        let columns = [Peer::Rust, Peer::C, Peer::Libsystemd];
        row.extend(columns.map(|peer| line.median(peer).map(amount).unwrap_or_default()));
        let best = line.best_of(|peer| peer.is_rival() && peer != Peer::Libsystemd);
        row.push(best.map_or(String::new(), |(peer, figure)| {
            format!("{} ({peer})", amount(figure))
        }));
        cells.push(row);
    }
    markdown(&cells, |column| column >= 2)
}

/// `page` with `text` between the comments that open and close its figures.
fn replace_figures(page: &str, text: &str) -> Result<String> {
    let (open, close) = ("<!-- figures -->", "<!-- /figures -->");
    let (before, after) = page
        .split_once(open)
        .and_then(|(before, rest)| Some((before, rest.split_once(close)?.1)))
        .with_context(|| format!("the page lacks {open} or {close}"))?;
    Ok(format!("{before}{open}\n\n{text}\n{close}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_rewrites_the_figures_and_the_chart_and_keeps_the_prose() {
        let figures = [
            (Peer::Rust, 5.0),
            (Peer::Libsystemd, 7.0),
            (Peer::Libev, 12.5),
        ];
        let measured = |row: Row| Measured::example(row.workload, row.size, &figures);
        let results = Results(crate::rows::all().into_iter().map(measured).collect());
        let (docs, before) = (
            tempfile::tempdir().unwrap(),
            include_str!("../../../../docs/performance.md"),
        );
        let path = docs.path().join("performance.md");
        fs::write(&path, before).unwrap();

        write(docs.path(), "A machine.", &results).unwrap();
        let after = fs::read_to_string(&path).unwrap();
        assert_eq!(after.matches("12.5 ns (libev)").count(), FEATURED.len());
        assert!(after.contains("A machine."));
        assert_eq!(
            replace_figures(&after, "").unwrap(),
            replace_figures(before, "").unwrap()
        );
        let chart = fs::read_to_string(path.with_extension("svg")).unwrap();
        assert_eq!(chart.matches("1.40x").count(), FEATURED.len());
    }
}
