//! What a loop should not spend: allocations, idle time and wake-ups.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::common::{idle_fd, make_ready, on, random, ready_fd, run_each_once};
use super::descriptors::loop_with_ring;
use super::timers::{far, loop_with_timers};
use crate::drivers::{Defers, Driver, Kind, MILLISECOND, Readers, Servers, Sources};
use crate::harness::Target::{AtMost, Speedup};
use crate::harness::{Job, Row, Unit};
use crate::probes::{self, AllocationCounter, CpuClock};

pub(super) fn rows() -> Vec<Row> {
    vec![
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
            "CPU time in about half a second with n far timers and no event; 0 proves no system call",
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

fn allocations(counter: &AllocationCounter, driver: &mut impl Driver) -> Result<f64> {
    driver.run_for(10_000)?;
    let before = counter.read();
    driver.run_for(10_000)?;
    Ok((counter.read() - before) as f64)
}

fn ring_allocations<D: Servers>(job: &Job) -> Result<f64> {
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
    let (clock, span) = (CpuClock::of_this_thread()?, job.budget * 8);
    let watcher = thread::spawn(move || {
        // The loop needs a moment to fall asleep.
        thread::sleep(Duration::from_millis(200));
        let before = clock.read()?;
        thread::sleep(span);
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
