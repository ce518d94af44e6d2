//! What runs around a handler: post sources, prepare callbacks and rate limits.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::common::{expect_each_ran_once, idle_fd, on, run_each_once, time_turns};
use crate::drivers::{Kind, MILLISECOND, Mode, SECOND, Sources, tally};
use crate::harness::{Job, Row};

pub(super) fn rows() -> Vec<Row> {
    [
        Row::new(
            "post",
            "Run a defer or one of the n post sources that follow it",
            on!(post),
        ),
        Row::new(
            "prepare",
            "Run one of n prepare callbacks of idle descriptors",
            on!(prepare),
        ),
        Row::new(
            "ratelimit-count",
            "Dispatch one of n defers whose rate limit never trips",
            on!(count),
        ),
        Row::new(
            "ratelimit-trip",
            "Dispatch, limit and release one of n defers that may run once a millisecond",
            on!(trip),
        ),
    ]
    .map(|row| row.small_and_large(7, 3_000))
    .concat()
}

fn post<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add(Kind::Post)?;
    }
    driver.add_with(Kind::Defer, Mode::On, 1)?;
    job.time_repeated(|| run_each_once(driver, job.size + 1))
}

fn prepare<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add(Kind::PreparedIo(idle_fd()?))?;
    }
    job.time_repeated(|| {
        driver.poll()?;
        expect_each_ran_once(job.size as u64)
    })
}

fn loop_with_limits<D: Sources>(job: &Job, interval: u64, burst: u32) -> Result<&'static mut D> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        let id = driver.add_with(Kind::Defer, Mode::On, 0)?;
        driver.set_ratelimit(id, interval, burst)?;
    }
    Ok(driver)
}

fn count<D: Sources>(job: &Job) -> Result<f64> {
    time_turns(job, loop_with_limits::<D>(job, SECOND, u32::MAX)?)
}

fn trip<D: Sources>(job: &Job) -> Result<f64> {
    let (start, driver) = (Instant::now(), loop_with_limits::<D>(job, MILLISECOND, 1)?);
    let figure = job.time(|count| driver.run_for(count))?;
    let allowed = (start.elapsed().as_millis() as u64 + 1) * job.size as u64;
    ensure!(tally::calls() <= allowed, "the limits had no effect");
    Ok(figure)
}
