//! The process that takes one measurement, from both sides. A fresh process gives each peer the
//! same heap, signal state and descriptor table, and confines a crash or a hang.

use std::env;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::{Figure, Job, Libraries, Missing, Peer, Row, TooSlow};

/// The exit status that reports a [`Missing`] peer.
const MISSING: u8 = 3;
/// The exit status that reports a [`TooSlow`] one.
const TOO_SLOW: u8 = 4;

/// Seconds beyond its budget after which a measurement counts as hung.
const PATIENCE: u32 = 120;

/// Starts a worker and returns its one sample.
pub(super) fn ask(row: &Row, job: &Job) -> Result<Figure> {
    let mut worker = Command::new(env::current_exe()?);
    worker.args(["measure", &row.name(), &job.peer.to_string()]);
    worker.args(["--millis", &job.budget.as_millis().to_string()]);
    if let Some(libsdevent) = &job.libraries.libsdevent {
        worker.arg("--libsdevent").arg(libsdevent);
    }
    if let Some(reference) = &job.libraries.reference {
        worker.arg("--reference").arg(reference);
    }
    // A complaint ends up under the table.
    worker.env_remove("RUST_BACKTRACE");
    let output = worker.output().context("cannot start a measurement")?;
    let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Ok(match output.status.code() {
        Some(0) => Figure::Samples(vec![str::from_utf8(&output.stdout)?.trim().parse()?]),
        Some(code) if code == MISSING.into() => Figure::Missing(complaint),
        Some(code) if code == TOO_SLOW.into() => Figure::TooSlow(complaint),
        _ => Figure::Failed(format!("{complaint} ({})", output.status)),
    })
}

/// Takes the measurement that `name` and `peer` stand for, and prints it.
pub(crate) fn serve(
    rows: &[Row],
    name: &str,
    peer: Peer,
    budget: Duration,
    libraries: Libraries,
) -> Result<ExitCode> {
    let (workload, size) = name
        .split_once('/')
        .context("a row needs a size, as in `timer-move/1000`")?;
    let size = size.parse().context("the row's size is not a number")?;
    ensure!(size > 0, "a row's size is at least 1");
    let (_, measure) = rows
        .iter()
        .filter(|row| row.workload == workload)
        .flat_map(|row| &row.entries)
        .find(|entry| entry.0 == peer)
        .with_context(|| format!("{peer} runs no workload `{workload}`; --list names them"))?;

    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(PATIENCE + 2 * u32::try_from(budget.as_secs())?) };

    let job = Job {
        peer,
        size,
        budget,
        libraries,
    };
    let (error, status) = match measure(&job) {
        Ok(figure) => {
            println!("{figure}");
            return Ok(ExitCode::SUCCESS);
        }
        Err(error) if error.is::<Missing>() => (error, MISSING),
        Err(error) if error.is::<TooSlow>() => (error, TOO_SLOW),
        Err(error) => return Err(error),
    };
    eprintln!("{error}");
    Ok(status.into())
}
