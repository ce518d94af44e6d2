//! Running cases, each in a process of its own.

use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

use anyhow::{Result, ensure};
use sdevent_test_support::process::{PATIENCE, output_within, report};

/// The exit status of a case whose own checks failed, as opposed to a crash or a hang.
pub(crate) const COMPLAINT: u8 = 3;

/// For the scenarios, which count the heap instead.
pub(crate) const NO_LEAK_SANITIZER: (&str, &str) = ("ASAN_OPTIONS", "detect_leaks=0");

pub(crate) struct Ending {
    pub(crate) passed: bool,
    pub(crate) complained: bool,
    pub(crate) stdout: String,
    /// The command, its status and its output.
    pub(crate) report: String,
}

/// Runs this program with each list of arguments, on all cores. The endings are in the same order.
pub(crate) fn run_all(cases: &[String], environment: &[(&str, &str)]) -> Result<Vec<Ending>> {
    let mut endings: Vec<_> = cases.iter().map(|_| None).collect();
    let work = Mutex::new(cases.iter().zip(&mut endings));
    let next = || work.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((case, ending)) = next() {
                    *ending = Some(run(case, environment));
                }
            });
        }
    });
    endings.into_iter().flatten().collect()
}

fn run(case: &str, environment: &[(&str, &str)]) -> Result<Ending> {
    let mut command = Command::new(env::current_exe()?);
    command
        .args(case.split(' '))
        .envs(environment.iter().copied());
    let output = output_within(&mut command, PATIENCE)?;
    let (status, report) = (output.status, report(&command, &output));
    Ok(Ending {
        passed: status.success(),
        complained: status.code() == Some(COMPLAINT.into()),
        stdout: String::from_utf8(output.stdout)?,
        report,
    })
}

pub(crate) fn require_all_passed<'a>(endings: impl IntoIterator<Item = &'a Ending>) -> Result<()> {
    let failed: Vec<_> = endings
        .into_iter()
        .filter(|ending| !ending.passed)
        .collect();
    for ending in &failed {
        eprintln!("{}", ending.report);
    }
    ensure!(failed.is_empty(), "{} cases failed", failed.len());
    Ok(())
}
