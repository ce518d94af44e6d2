//! What the workloads of several subjects set up and check alike.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use rustix::event::{EventfdFlags, eventfd};

use crate::drivers::{Driver, Fd, Servers, Work, tally};
use crate::harness::{Job, Missing, Peer};

/// A priority above that of the crowd.
pub(super) const URGENT: i64 = -100;

/// The entries that run a generic workload on sdevent's two APIs, on libsystemd, and on any
/// further peers, which are named like their drivers.
macro_rules! on {
    ($workload:ident $(, $peer:ident)*) => {
        &[
            ($crate::harness::Peer::Rust, $workload::<$crate::drivers::RustApi>),
            ($crate::harness::Peer::C, $workload::<$crate::drivers::SdEvent>),
            ($crate::harness::Peer::Libsystemd, $workload::<$crate::drivers::SdEvent>),
            $(($crate::harness::Peer::$peer, $workload::<$crate::drivers::$peer>),)*
        ]
    };
}
pub(super) use on;

/// The same sequence for every peer.
pub(super) fn random() -> Rng {
    Rng::with_seed(1)
}

pub(super) fn ready_fd() -> Result<Fd> {
    counter_fd(1)
}

pub(super) fn idle_fd() -> Result<Fd> {
    counter_fd(0)
}

pub(super) fn make_ready(fd: Fd) -> Result<()> {
    Ok(rustix::io::write(fd, &1_u64.to_ne_bytes()).map(drop)?)
}

fn counter_fd(count: u32) -> Result<Fd> {
    let fd = eventfd(count, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)
        .context("no descriptor left; see ulimit -Hn")?;
    let fd: &'static OwnedFd = Box::leak(Box::new(fd));
    Ok(fd.as_fd())
}

/// Sends this process a signal that the loop takes.
pub(super) fn raise(signal: i32) -> Result<()> {
    // SAFETY: neither function has preconditions.
    ensure!(unsafe { libc::kill(libc::getpid(), signal) } == 0);
    Ok(())
}

/// A loop that serves the first `job.size` connections of `work`.
pub(super) fn loop_serving<D: Servers, W: Work>(
    job: &Job,
    work: W,
) -> Result<(&'static mut D, &'static W)> {
    let (driver, work) = (D::open(job)?, &*Box::leak(Box::new(work)));
    (0..job.size).try_for_each(|id| driver.add_connection(work, id))?;
    Ok((driver, work))
}

/// Checks that source `id` is the next to run.
pub(super) fn expect_next(driver: &mut impl Driver, id: usize) -> Result<()> {
    tally::reset();
    let ran = driver.run_for(1)? == 1 && tally::id_sum() == id as u64;
    ensure!(ran, "source {id} was not the next to run");
    Ok(())
}

/// Times the handlers of a loop whose first `job.size` sources are always due.
pub(super) fn time_turns(job: &Job, driver: &mut impl Driver) -> Result<f64> {
    let figure = job.time(|count| driver.run_for(count))?;
    expect_turns(job).map(|()| figure)
}

/// Checks that sources `0..job.size` took turns: the mean of the numbers that ran lies near the middle.
pub(super) fn expect_turns(job: &Job) -> Result<()> {
    let (calls, size) = (tally::calls() as f64, job.size as f64);
    let offset = tally::id_sum() as f64 / calls - (size - 1.0) / 2.0;
    // The last, unfinished round may lean to one side.
    let tolerance = (size - 1.0) * (0.1 + size / calls);
    let took_turns = offset.abs() <= tolerance;
    if !took_turns && job.peer == Peer::Libsystemd && job.libraries.reference.is_none() {
        bail!(Missing(
            "defers that take turns, which older versions lack".into()
        ));
    }
    ensure!(took_turns, "the sources did not take turns");
    Ok(())
}

/// Runs sources `0..size`, each of which is due once, and checks that this is what happened.
pub(super) fn run_each_once(driver: &mut impl Driver, size: usize) -> Result<u64> {
    let size = size as u64;
    // A timer can be due by the time it is added.
    if tally::calls() < size {
        driver.run_for(size - tally::calls())?;
    }
    expect_each_ran_once(size)
}

/// Checks the tally for one call each of sources `0..size`, resets it, and returns `size`.
pub(super) fn expect_each_ran_once(size: u64) -> Result<u64> {
    let (calls, id_sum) = (tally::calls(), tally::id_sum());
    tally::reset();
    ensure!(calls == size, "{calls} handlers ran instead of {size}");
    ensure!(id_sum == size * (size - 1) / 2, "the wrong handlers ran");
    Ok(size)
}
