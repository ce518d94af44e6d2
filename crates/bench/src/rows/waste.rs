//! What a loop should not spend: memory, allocations, wake-ups, and long pauses for bookkeeping.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::descriptors::loop_with_ring;
use super::timers::{far, loop_with_timers};
use super::{idle_fd, make_ready, on, random, ready_fd, run_each_once};
use crate::drivers::{
    Defers, Driver, Kind, MILLISECOND, Readers, Relays, SECOND, Sources, Timers, tally,
};
use crate::harness::Target::{AtMost, Speedup};
use crate::harness::{Job, Row, Unit};
use crate::probes::{self, AllocationCounter, CpuClock};

pub(super) fn rows() -> Vec<Row> {
    vec![
        Row::new(
            "memory-timer",
            "Resident bytes for one of n timers, with the program's handle to it",
            on!(bytes_per_timer, Libev, Libuv, Calloop, Tokio),
        )
        .at(1_000_000)
        .unit(Unit::Bytes)
        .rounds(1)
        .charted()
        .targets(AtMost(80.0), AtMost(120.0)),
        Row::new(
            "memory-kept",
            "The share of n timers' memory still resident after dropping them and `malloc_trim`",
            on!(memory_kept),
        )
        .at(1_000_000)
        .unit(Unit::Percent)
        .rounds(1)
        .target(AtMost(5.0)),
        Row::new(
            "stall",
            "The longest wait of a ready descriptor while the old times of n postponed timers pass",
            on!(stall),
        )
        .at(1_000_000)
        .unit(Unit::Microseconds)
        .rounds(3)
        .target(AtMost(5_000.0)),
        Row::new(
            "allocations-ring",
            "Allocations in 10,000 dispatches of fd-ring, once warm",
            on!(ring_allocations, Libev, Libuv, Calloop, Tokio),
        )
        .at(100)
        .unit(Unit::Count)
        .rounds(1)
        .target(AtMost(0.0)),
        Row::new(
            "allocations-mix",
            "Allocations in 10,000 dispatches among n each of descriptors, re-armed descriptors, \
             re-armed timers, defers and post sources, once warm",
            on!(mixed_allocations),
        )
        .at(10)
        .unit(Unit::Count)
        .rounds(1)
        .target(AtMost(0.0)),
        Row::new(
            "idle",
            "CPU time in half a second with n far timers and no event; 0 proves no system call",
            on!(idle),
        )
        .at(10_000)
        .rounds(1)
        .target(AtMost(0.0)),
        Row::new(
            "wake-ups",
            "Wake-ups to fire n timers within 400 ms, with accuracies from 2 to 250 ms",
            on!(wake_ups),
        )
        .at(50)
        .unit(Unit::Count)
        .rounds(3)
        .target(Speedup(1.0)),
    ]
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

fn bytes_per_timer<D: Timers>(job: &Job) -> Result<f64> {
    let (driver, _, added) = grow::<D>(job)?;
    driver.reset_timer(0, MILLISECOND)?;
    run_each_once(driver, 1)?;
    Ok(added / job.size as f64)
}

fn memory_kept<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, before, added) = grow::<D>(job)?;
    driver.clear();
    driver.poll()?;
    probes::trim_heap();
    Ok(100.0 * (probes::resident_bytes()? - before).max(0.0) / added.max(1.0))
}

fn stall<D: Sources>(job: &Job) -> Result<f64> {
    const SPREAD: u64 = 50 * MILLISECOND;
    // The old times must lie beyond the set-up, however slow: a rehearsal shows how far that is.
    let rehearsal = Instant::now();
    loop_with_timers::<D>(job, far)?.clear();
    let lead = u64::try_from(rehearsal.elapsed().as_micros())? + 200 * MILLISECOND;

    let driver = loop_with_timers::<D>(job, |random| lead + random.u64(..SPREAD))?;
    let end = driver.now()? + lead + 2 * SPREAD;
    driver.add_reader(ready_fd()?)?;
    let mut longest = Duration::ZERO;
    let mut serve_until = |driver: &mut D, end| {
        let mut last = probes::cpu_time();
        loop {
            driver.run_for(1)?;
            let now = probes::cpu_time();
            longest = longest.max(now - last);
            last = now;
            if driver.now()? >= end {
                return anyhow::Ok(());
            }
        }
    };
    serve_until(driver, 0)?;
    for id in 0..job.size {
        driver.reset_timer(id, 60 * SECOND)?;
    }
    let end = end.max(u64::try_from(probes::monotonic().as_micros())? + SPREAD);
    serve_until(driver, end)?;
    ensure!(tally::id_sum() == 0, "a timer fired");
    Ok(longest.as_secs_f64() * 1e6)
}

fn allocations(counter: &AllocationCounter, driver: &mut impl Driver) -> Result<f64> {
    driver.run_for(10_000)?;
    let before = counter.read();
    driver.run_for(10_000)?;
    Ok((counter.read() - before) as f64)
}

fn ring_allocations<D: Relays>(job: &Job) -> Result<f64> {
    let counter = AllocationCounter::install()?;
    allocations(&counter, loop_with_ring::<D>(job)?.0)
}

fn mixed_allocations<D: Sources>(job: &Job) -> Result<f64> {
    let counter = AllocationCounter::install()?;
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add_reader(ready_fd()?)?;
        driver.add(Kind::RearmedIo(ready_fd()?))?;
        driver.add(Kind::RearmedTimer)?;
        driver.add_defer()?;
        driver.add(Kind::Post)?;
    }
    allocations(&counter, driver)
}

fn idle<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, done) = (loop_with_timers::<D>(job, far)?, idle_fd()?);
    driver.add_reader(done)?;
    let clock = CpuClock::of_this_thread()?;
    let watcher = thread::spawn(move || {
        // The loop needs a moment to fall asleep.
        thread::sleep(Duration::from_millis(200));
        let before = clock.read()?;
        thread::sleep(Duration::from_millis(500));
        let spent = clock.read()? - before;
        make_ready(done)?;
        Ok(spent.as_nanos() as f64)
    });
    run_each_once(driver, 1)?;
    watcher
        .join()
        .map_err(|_| anyhow!("the watcher panicked"))?
}

fn wake_ups<D: Sources>(job: &Job) -> Result<f64> {
    // Wake-ups snap to a grid of this step, so every run must start in the same phase of it.
    const GRID: u64 = 250 * MILLISECOND;
    // Times are multiples of this and accuracies lie halfway between, so a slightly late wake-up
    // serves the same timers as a punctual one.
    const STEP: u64 = 4 * MILLISECOND;
    let (driver, mut random) = (D::open(job)?, random());
    let now = driver.now()?;
    let start = (now + 5 * STEP).next_multiple_of(GRID) - now;
    for steps in [0, 2, 12, 62].into_iter().cycle().take(job.size) {
        driver.use_accuracy(steps * STEP + STEP / 2);
        driver.add_timer(start + random.u64(..100) * STEP)?;
    }
    let before = probes::sleeps()?;
    run_each_once(driver, job.size)?;
    Ok((probes::sleeps()? - before) as f64)
}
