//! The process that takes one measurement, from both sides. A fresh process gives each peer the
//! same heap, signal state and descriptor table, and confines a crash or a hang.

use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::job::operations_timed;
use super::{Figure, Job, Libraries, Missing, Peer, Row, TooSlow};
use crate::probes;

/// The exit status that reports a [`Missing`] peer.
const MISSING: u8 = 3;
/// The exit status that reports a [`TooSlow`] one.
const TOO_SLOW: u8 = 4;

/// Seconds beyond its budget after which a measurement counts as hung.
const PATIENCE: u32 = 120;
const PROFILER_SLOWDOWN: u32 = 5;

/// Starts a worker and returns its one sample: its own figure or, if the job's work is fixed, the
/// instructions for an operation.
pub(super) fn ask(row: &Row, job: &Job) -> Result<Figure> {
    if job.operations.is_none() {
        let mut worker = Command::new(env::current_exe()?);
        return run(&mut worker, row, job, |figure| Ok(Some(figure.parse()?)));
    }
    let folder = env::current_exe()?.with_file_name("callgrind");
    fs::create_dir_all(&folder)?;
    let profile = folder.join(format!("{}-{}.{}", row.workload, row.size, job.peer));
    let mut worker = Command::new("valgrind");
    worker.args([
        "--quiet",
        "--tool=callgrind",
        "--toggle-collect=*::job::timed_work*",
    ]);
    worker.arg(format!("--callgrind-out-file={}", profile.display()));
    worker.arg(env::current_exe()?);
    run(&mut worker, row, job, |printed| {
        let timed = printed.split_whitespace().nth(1).context("no count")?;
        let instructions: f64 = probes::field(&profile.to_string_lossy(), "totals")?.parse()?;
        Ok((instructions > 0.0).then_some(instructions / timed.parse::<f64>()?))
    })
}

/// Runs the `worker` to its end. `sample` is given what it printed.
fn run(
    worker: &mut Command,
    row: &Row,
    job: &Job,
    sample: impl FnOnce(&str) -> Result<Option<f64>>,
) -> Result<Figure> {
    worker.args(["measure", &row.name(), &job.peer.to_string()]);
    worker.args(["--millis", &job.budget.as_millis().to_string()]);
    if let Some(operations) = job.operations {
        worker.args(["--operations", &operations.to_string()]);
    }
    if let Some(libsdevent) = &job.libraries.libsdevent {
        worker.arg("--libsdevent").arg(libsdevent);
    }
    if let Some(reference) = &job.libraries.reference {
        worker.arg("--reference").arg(reference);
    }
    // A complaint ends up under the table.
    worker.env_remove("RUST_BACKTRACE");
    let output = worker.output();
    let output = output.with_context(|| format!("cannot start {:?}", worker.get_program()))?;
    let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Ok(match output.status.code() {
        Some(0) => match sample(str::from_utf8(&output.stdout)?.trim())? {
            Some(sample) => Figure::Samples(vec![sample]),
            None => Figure::Missing("a row that does not measure its thread's work".into()),
        },
        Some(code) if code == i32::from(MISSING) => Figure::Missing(complaint),
        Some(code) if code == i32::from(TOO_SLOW) => Figure::TooSlow(complaint),
        _ => Figure::Failed(format!("{complaint} ({})", output.status)),
    })
}

/// Takes the measurement that `name` and `peer` stand for, and prints it.
pub(crate) fn serve(
    rows: &[Row],
    name: &str,
    peer: Peer,
    budget: Duration,
    operations: Option<u64>,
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
    let patience = PATIENCE * operations.map_or(1, |_| PROFILER_SLOWDOWN);
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(patience + 2 * u32::try_from(budget.as_secs())?) };

    let job = Job {
        peer,
        size,
        budget,
        operations,
        libraries,
    };
    let (error, status) = match measure(&job) {
        Ok(figure) => {
            match operations {
                Some(_) => println!("{figure} {} operations", operations_timed()),
                None => println!("{figure}"),
            }
            return Ok(ExitCode::SUCCESS);
        }
        Err(error) if error.is::<Missing>() => (error, MISSING),
        Err(error) if error.is::<TooSlow>() => (error, TOO_SLOW),
        Err(error) => return Err(error),
    };
    eprintln!("{error}");
    Ok(status.into())
}
