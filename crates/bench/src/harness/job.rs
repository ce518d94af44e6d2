//! What a workload is told, and how it times itself.

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Peer;
use crate::probes::cpu_time;

/// The error of a peer that is not installed. The table names it, and the run goes on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Missing(pub(crate) String);

/// The error of a rival that would take minutes to set up. The table says so.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct TooSlow(pub(crate) String);

/// Where the two libraries with sd-event's ABI are.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Libraries {
    /// libsystemd v262 [default: the system's libsystemd, whichever version that is]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) reference: Option<PathBuf>,
    /// sdevent's shared library [default: the one beside this program]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) libsdevent: Option<PathBuf>,
}

impl Libraries {
    pub(crate) fn libsystemd(&self) -> PathBuf {
        self.reference.clone().unwrap_or("libsystemd.so.0".into())
    }

    pub(crate) fn libsdevent(&self) -> Result<PathBuf> {
        let beside = env::current_exe()?.with_file_name("libsdevent.so");
        let path = self.libsdevent.clone().unwrap_or(beside);
        path.canonicalize()
            .with_context(|| format!("cannot find {}", path.display()))
    }
}

/// One measurement, which has its process to itself.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) peer: Peer,
    /// The row's n.
    pub(crate) size: usize,
    /// How long the timed work should last.
    pub(crate) budget: Duration,
    /// A fixed amount of work to do instead, so that a profiler's counts repeat.
    pub(crate) operations: Option<u64>,
    pub(crate) libraries: Libraries,
}

impl Job {
    /// CPU nanoseconds per operation, after a warm-up.
    ///
    /// `work(count)` does about `count` operations and returns how many. The count starts at one
    /// and grows, so a slow peer keeps to the budget and a fast one seldom reads the clock.
    pub(crate) fn time(&self, work: impl FnMut(u64) -> Result<u64>) -> Result<f64> {
        self.time_by(cpu_time, work)
    }

    /// As [`Job::time`], by another clock than the thread's.
    pub(crate) fn time_by(
        &self,
        clock: impl Fn() -> Duration,
        mut work: impl FnMut(u64) -> Result<u64>,
    ) -> Result<f64> {
        if let Some(operations) = self.operations {
            work(operations.div_ceil(4))?;
            return self.time_cycles(|| spent_by(&clock, || work(operations)));
        }
        let mut count = 1;
        let mut work_for = |limit: Duration| {
            let start = Instant::now();
            repeat(
                |_| start.elapsed() >= limit,
                || {
                    let (operations, spent) = spent_by(&clock, || work(count))?;
                    if spent < self.budget / 32 {
                        count = 2 * count.min(operations);
                    }
                    Ok((operations, spent))
                },
            )
        };
        work_for(self.budget / 4)?;
        work_for(self.budget)
    }

    /// As [`Job::time`], for `work` that does a fixed lot of operations and returns how many.
    pub(crate) fn time_repeated(&self, mut work: impl FnMut() -> Result<u64>) -> Result<f64> {
        self.time(|count| {
            let mut done = 0;
            while done < count {
                done += work()?;
            }
            Ok(done)
        })
    }

    /// Nanoseconds per operation of work that comes in whole cycles with untimed set-up.
    ///
    /// `cycle` returns its operations and the time they took, usually from [`cpu_spent`].
    pub(crate) fn time_cycles(
        &self,
        cycle: impl FnMut() -> Result<(u64, Duration)>,
    ) -> Result<f64> {
        let start = Instant::now();
        let enough = |done| match self.operations {
            Some(operations) => done >= operations,
            None => start.elapsed() >= self.budget,
        };
        repeat(enough, cycle)
    }
}

/// Runs `work`, and returns its result with the CPU time that it took.
pub(crate) fn cpu_spent<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    spent_by(cpu_time, work)
}

/// As [`cpu_spent`], by any clock.
pub(crate) fn spent_by<T>(
    clock: impl Fn() -> Duration,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, Duration)> {
    let start = clock();
    let result = timed_work(work)?;
    Ok((result, clock().saturating_sub(start)))
}

/// The function that callgrind is told to count in.
#[inline(never)]
fn timed_work<T>(work: impl FnOnce() -> T) -> T {
    // Keeps the call from becoming a jump, which callgrind would not see return.
    std::hint::black_box(work())
}

static OPERATIONS_TIMED: AtomicUsize = AtomicUsize::new(0);

/// How many operations this process has timed.
pub(super) fn operations_timed() -> usize {
    OPERATIONS_TIMED.load(Relaxed)
}

/// Runs `step` until the operations so far are `enough`. Returns nanoseconds per operation.
fn repeat(
    enough: impl Fn(u64) -> bool,
    mut step: impl FnMut() -> Result<(u64, Duration)>,
) -> Result<f64> {
    let (mut operations, mut spent) = (0, Duration::ZERO);
    while operations == 0 || !enough(operations) {
        let (done, took) = step()?;
        ensure!(done > 0, "a step did no work");
        operations += done;
        spent += took;
    }
    OPERATIONS_TIMED.fetch_add(operations.try_into()?, Relaxed);
    Ok(spent.as_nanos() as f64 / operations as f64)
}
