//! Costs that must not grow with the crowd, or outlast it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::common::{URGENT, on, random, ready_fd, run_each_once};
use super::timers::{far, loop_with_timers};
use crate::drivers::{Kind, MILLISECOND, Mode, PERIOD, Readers, SECOND, Sources, Timers, tally};
use crate::harness::Target::{AtMost, FlatFrom};
use crate::harness::{Job, Row, Unit};
use crate::probes::{self, cpu_time};

/// How far the old times of postponed timers are spread.
const SPREAD: u64 = 50 * MILLISECOND;

pub(super) fn rows() -> Vec<Row> {
    let urgent = [
        Row::new(
            "urgent-defer",
            "Dispatch an urgent defer that keeps running above n ready descriptors",
            on!(urgent_defer),
        ),
        Row::new(
            "urgent-timer",
            "The same for an urgent timer that makes itself due again",
            on!(urgent_timer),
        ),
        Row::new(
            "urgent-fd",
            "The same for an urgent descriptor that stays ready",
            on!(urgent_descriptor),
        ),
    ];
    let million_timers = [
        Row::new(
            "memory-timer",
            "Resident bytes for one of n timers, with the program's handle to it",
            on!(bytes_per_timer, Libev, Libuv, Calloop, Tokio),
        )
        .unit(Unit::Bytes)
        .rounds(1)
        .target(AtMost(80.0)),
        Row::new(
            "memory-kept",
            "The share of n timers' memory still resident after dropping them and `malloc_trim`",
            on!(memory_kept),
        )
        .unit(Unit::Percent)
        .rounds(1)
        .target(AtMost(5.0)),
        Row::new(
            "memory-survivors",
            "Resident memory after dropping all but a random thousandth of n timers and `malloc_trim`",
            on!(memory_of_survivors),
        )
        .unit(Unit::Megabytes)
        .rounds(1)
        .target(AtMost(8.0)),
        Row::new(
            "stall",
            "The longest wait of a ready descriptor while the old times of n postponed timers pass",
            on!(stall),
        )
        .unit(Unit::Microseconds)
        .rounds(3)
        .target(AtMost(5_000.0)),
        Row::new(
            "stall-ticker",
            "The longest that the loop's own work then holds up an urgent ticker of 1 ms",
            on!(ticker_stall),
        )
        .unit(Unit::Microseconds)
        .rounds(3)
        .target(AtMost(1_000.0)),
    ];
    let urgent = urgent.map(|row| [row.at(400), row.at(4_000).target(FlatFrom(400))]);
    let million_timers = million_timers.map(|row| row.at(1_000_000));
    [urgent.as_flattened(), &million_timers].concat()
}

fn urgent_defer<D: Sources>(job: &Job) -> Result<f64> {
    time_above_crowd::<D>(job, Kind::Defer, Mode::On)
}

fn urgent_timer<D: Sources>(job: &Job) -> Result<f64> {
    time_above_crowd::<D>(job, Kind::RearmedTimer, Mode::Oneshot)
}

fn urgent_descriptor<D: Sources>(job: &Job) -> Result<f64> {
    time_above_crowd::<D>(job, Kind::Io(ready_fd()?), Mode::On)
}

fn time_above_crowd<D: Sources>(job: &Job, kind: Kind, mode: Mode) -> Result<f64> {
    let driver = D::open(job)?;
    let urgent = driver.add_with(kind, mode, URGENT)?;
    for _ in 0..job.size {
        driver.add_reader(ready_fd()?)?;
    }
    let figure = job.time(|count| driver.run_for(count))?;
    ensure!(tally::id_sum() == 0, "the urgent source had to wait");

    driver.set_mode(urgent, Mode::Off)?;
    driver.run_for(1)?;
    ensure!(tally::id_sum() > 0, "the crowd was not ready");
    Ok(figure)
}

/// Returns a loop with `job.size` timers, the resident bytes before it, and the bytes it added.
fn grow<D: Timers>(job: &Job) -> Result<(&'static mut D, f64, f64)> {
    // Leaves out what loading the library takes.
    D::open(job)?;
    let before = probes::resident_bytes()?;
    let driver = loop_with_timers::<D>(job, far)?;
    driver.poll()?;
    Ok((driver, before, probes::resident_bytes()? - before))
}

/// The resident bytes above `before`, once the loop and the allocator could give memory back.
fn still_resident(driver: &mut impl Timers, before: f64) -> Result<f64> {
    driver.poll()?;
    probes::trim_heap();
    Ok((probes::resident_bytes()? - before).max(0.0))
}

fn bytes_per_timer<D: Timers>(job: &Job) -> Result<f64> {
    let (driver, _, added) = grow::<D>(job)?;
    driver.reset_timer(0, MILLISECOND)?;
    run_each_once(driver, 1)?;
    Ok(added / job.size as f64)
}

fn memory_kept<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, before, added) = grow::<D>(job)?;
    driver.clear();
    Ok(100.0 * still_resident(driver, before)? / added.max(1.0))
}

fn memory_of_survivors<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, before, _) = grow::<D>(job)?;
    let survivors = job.size.div_ceil(1_000);
    let (mut random, mut wanted, mut left) = (random(), survivors, job.size);
    driver.retain_timers(|| {
        let keep = random.usize(..left) < wanted;
        (wanted, left) = (wanted - usize::from(keep), left - 1);
        keep
    });
    let bytes = still_resident(driver, before)?;

    (0..survivors).try_for_each(|index| driver.reset_timer(index, MILLISECOND))?;
    driver.run_for(survivors as u64)?;
    Ok(bytes / 1e6)
}

/// A loop whose timers have all been postponed, beside source 0, which `add_source` adds. Also
/// returns a time by which their old times have passed.
fn loop_with_postponed_timers<D: Sources>(
    job: &Job,
    add_source: impl FnOnce(&mut D) -> Result<()>,
) -> Result<(&'static mut D, u64)> {
    // The old times must lie beyond the set-up, however slow: a rehearsal shows how far that is.
    let rehearsal = Instant::now();
    loop_with_timers::<D>(job, far)?.clear();
    let lead = u64::try_from(rehearsal.elapsed().as_micros())? + 200 * MILLISECOND;

    let driver = loop_with_timers::<D>(job, |random| lead + random.u64(..SPREAD))?;
    let end = driver.now()? + lead + 2 * SPREAD;
    add_source(driver)?;
    (0..job.size).try_for_each(|id| driver.reset_timer(id, 60 * SECOND))?;
    Ok((driver, end.max(monotonic_micros() + SPREAD)))
}

fn monotonic_micros() -> u64 {
    probes::monotonic().as_micros() as u64
}

/// Runs source 0 until `end`, and returns the longest `wait`, which is given the CPU time
/// since that source last ran. CPU time leaves out what other processes make the loop wait.
fn longest_wait(
    driver: &mut impl Sources,
    end: u64,
    mut wait: impl FnMut(Duration) -> Duration,
) -> Result<f64> {
    let mut longest = Duration::ZERO;
    loop {
        let before = cpu_time();
        driver.run_for(1)?;
        longest = longest.max(wait(cpu_time() - before));
        if driver.now()? >= end {
            ensure!(tally::id_sum() == 0, "a timer fired");
            return Ok(longest.as_secs_f64() * 1e6);
        }
    }
}

fn stall<D: Sources>(job: &Job) -> Result<f64> {
    let mut first = 0.0;
    let (driver, end) = loop_with_postponed_timers::<D>(job, |driver| {
        driver.add_reader(ready_fd()?)?;
        first = longest_wait(driver, 0, |spent| spent)?;
        Ok(())
    })?;
    Ok(longest_wait(driver, end, |spent| spent)?.max(first))
}

fn ticker_stall<D: Sources>(job: &Job) -> Result<f64> {
    let mut start = 0;
    let (driver, end) = loop_with_postponed_timers::<D>(job, |driver| {
        driver.poll()?;
        start = driver.now()?;
        driver.use_accuracy(1);
        driver.add_with(Kind::Periodic, Mode::On, URGENT).map(drop)
    })?;
    let tick_after = |time: u64| start + (time + 1 - start).next_multiple_of(PERIOD);
    let mut due = tick_after(monotonic_micros());
    // Work that is done before a tick is due holds nothing up.
    longest_wait(driver, end, |spent| {
        let now = monotonic_micros();
        let late = now.saturating_sub(std::mem::replace(&mut due, tick_after(now)));
        spent.min(Duration::from_micros(late))
    })
}
