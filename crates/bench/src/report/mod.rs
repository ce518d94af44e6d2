//! A run as text for the terminal, and as the figures of the manual.

mod chart;
pub(crate) mod manual;
mod table;

use std::collections::HashSet;
use std::thread::available_parallelism;

use anyhow::Result;

use crate::harness::{Libraries, Row};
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
pub(crate) fn legend(rows: &[Row]) -> String {
    let mut seen = HashSet::new();
    let mut lines = vec![vec!["Workload".to_owned(), "One figure is".to_owned()]];
    for row in rows.iter().filter(|row| seen.insert(row.workload)) {
        lines.push(vec![row.workload.into(), row.about.into()]);
    }
    table::markdown(&lines, |_| false)
}
