//! Signals, children and inotify. The figures include causing the signal or the file's change.

use std::fs::File;
use std::mem::MaybeUninit;
use std::process::{Child, Command};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use tempfile::NamedTempFile;

use super::common::{expect_next, on, raise, random, run_each_once};
use crate::drivers::{Driver, Kind, Sources};
use crate::harness::{Job, Row, cpu_spent};

pub(super) fn rows() -> Vec<Row> {
    [
        Row::new(
            "signal",
            "Raise and dispatch a random one of n watched signals",
            on!(signals),
        )
        .small_and_large(1, SIGNALS.len()),
        Row::new(
            "child",
            "Watch, dispatch and reap one of n children that have exited",
            on!(children),
        )
        .small_and_large(7, 300),
        Row::new(
            "inotify",
            "Touch a random one of n watched files, and dispatch the event",
            on!(files),
        )
        .small_and_large(7, 3_000),
        Row::new(
            "inotify-shared",
            "Add one of n sources on the same file, dispatch one event to it, and drop it",
            on!(shared_file),
        )
        .small_and_large(7, 3_000),
    ]
    .concat()
}

/// Signals that neither the harness nor a user's Ctrl-C needs.
const SIGNALS: [i32; 8] = [
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGHUP,
    libc::SIGURG,
    libc::SIGWINCH,
    libc::SIGIO,
    libc::SIGPWR,
    libc::SIGVTALRM,
];

/// Times `cause` on a random source, and the dispatch of that very source.
fn time_events(
    job: &Job,
    driver: &mut impl Driver,
    cause: impl Fn(usize) -> Result<()>,
) -> Result<f64> {
    let mut random = random();
    job.time_repeated(|| {
        let id = random.usize(..job.size);
        cause(id)?;
        expect_next(driver, id).map(|()| 1)
    })
}

fn signals<D: Sources>(job: &Job) -> Result<f64> {
    ensure!(job.size <= SIGNALS.len(), "there are too few signals");
    let driver = D::open(job)?;
    for &signal in &SIGNALS[..job.size] {
        driver.add(Kind::Signal(signal))?;
    }
    time_events(job, driver, |id| raise(SIGNALS[id]))
}

fn children<D: Sources>(job: &Job) -> Result<f64> {
    block_child_signal();
    let driver = D::open(job)?;
    job.time_cycles(|| {
        let zombies: Vec<Child> = (0..job.size).map(|_| zombie()).collect::<Result<_>>()?;
        let cycle = cpu_spent(|| {
            for child in zombies {
                driver.add(Kind::Child(child))?;
            }
            let calls = run_each_once(driver, job.size)?;
            driver.clear();
            Ok(calls)
        })?;
        let left = waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
        ensure!(left.is_err(), "a child was not reaped");
        Ok(cycle)
    })
}

/// Older versions of libsystemd refuse a child source without this.
fn block_child_signal() {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the other calls read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}

fn zombie() -> Result<Child> {
    let child = Command::new("true").spawn()?;
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(Pid::from_child(&child)), unreaped)?;
    Ok(child)
}

/// Causes one `IN_ATTRIB` event.
fn touch(file: &File) -> Result<()> {
    let time = SystemTime::UNIX_EPOCH;
    let times = std::fs::FileTimes::new()
        .set_accessed(time)
        .set_modified(time);
    Ok(file.set_times(times)?)
}

fn files<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    let files: Vec<_> = (0..job.size)
        .map(|_| NamedTempFile::new())
        .collect::<Result<_, _>>()?;
    for file in &files {
        driver.add(Kind::Inotify(file.path()))?;
    }
    time_events(job, driver, |id| touch(files[id].as_file()))
}

fn shared_file<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, file) = (D::open(job)?, NamedTempFile::new()?);
    job.time_repeated(|| {
        for _ in 0..job.size {
            driver.add(Kind::Inotify(file.path()))?;
        }
        touch(file.as_file())?;
        let calls = run_each_once(driver, job.size)?;
        driver.clear();
        Ok(calls)
    })
}
