//! A run as text for the terminal, and as the figures of the manual.

mod chart;
mod table;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::thread::available_parallelism;

use anyhow::{Context, Result, ensure};

use crate::harness::{Libraries, Results, Row};
use crate::{drivers, probes};

pub(crate) use table::table;

/// One line on the hardware, the kernel and the peers' versions.
pub(crate) fn machine(libraries: &Libraries) -> Result<String> {
    let system = rustix::system::uname();
    // Only some architectures name the model.
    let processor = probes::field("/proc/cpuinfo", "model name")
        .unwrap_or_else(|_| system.machine().to_string_lossy().into());
    let cores = available_parallelism()?;
    let kernel = system.release().to_string_lossy();
    let kernel = kernel.split('-').next().unwrap_or_default();
    let peers = drivers::versions(libraries).join(", ");
    let mut line = format!("{processor}, {cores} cores, Linux {kernel}; {peers}.");
    if cfg!(debug_assertions) {
        line += "\nThis is an unoptimised build: its figures only show that the workloads run.";
    }
    Ok(line)
}

/// A table that says what each workload is.
pub(crate) fn legend<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut seen = HashSet::new();
    let mut lines = vec![vec!["Workload".to_owned(), "One figure is".to_owned()]];
    for row in rows.into_iter().filter(|row| seen.insert(row.workload)) {
        lines.push(vec![row.workload.into(), row.about.into()]);
    }
    table::markdown(&lines, |_| false)
}

/// Replaces the figures in `docs`/performance.md and its chart, and keeps the prose.
pub(crate) fn write_docs(docs: &Path, machine: &str, results: &Results) -> Result<()> {
    ensure!(
        !cfg!(debug_assertions),
        "the manual's figures need a release build"
    );
    let path = docs.join("performance.md");
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
    let figures = format!(
        "{machine}\n\n![Speed-up over the best other loop](performance.svg)\n\n{}",
        table(results)
    );
    let page = replace_part(&page, "figures", &figures)?;
    let workloads = legend(results.0.iter().map(|line| &line.row));
    fs::write(path, replace_part(&page, "workloads", &workloads)?)?;
    Ok(fs::write(
        docs.join("performance.svg"),
        chart::svg(results),
    )?)
}

/// `page` with `text` between the comments that open and close the part `name`.
fn replace_part(page: &str, name: &str, text: &str) -> Result<String> {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let (before, after) = page
        .split_once(&open)
        .and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1)))
        .with_context(|| format!("the page lacks {open} or {close}"))?;
    Ok(format!("{before}{open}\n\n{text}\n{close}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewriting_a_part_keeps_the_prose_around_it() {
        let page = replace_part("a <!-- x -->old<!-- /x --> b", "x", "new\n").unwrap();
        assert_eq!(page, "a <!-- x -->\n\nnew\n\n<!-- /x --> b");
    }

    #[test]
    fn the_manual_has_the_parts_that_get_rewritten() {
        let page = include_str!("../../../../docs/performance.md");
        for part in ["figures", "workloads"] {
            replace_part(page, part, "").unwrap();
        }
    }
}
