//! Many distinct priorities, where nothing can be batched.

use anyhow::Result;

use super::common::{expect_next, on, random, ready_fd, run_each_once};
use crate::drivers::{Kind, Mode, Sources};
use crate::harness::Target::Speedup;
use crate::harness::{Job, Row};

pub(super) fn rows() -> Vec<Row> {
    let defers = Row::new(
        "priority-defers",
        "Enable and run one of n one-shot defers, each with its own priority",
        on!(defers),
    );
    let change = Row::new(
        "priority-change",
        "Give a random one of n pending defers a random priority",
        on!(change),
    );
    // Strict priority needs a poll for each of these, so their cost may grow as libsystemd's does.
    let fds = Row::new(
        "priority-fds",
        "Enable and run one of n ready one-shot descriptors, each with its own priority",
        on!(descriptors),
    )
    .target(Speedup(1.0));
    [
        defers.small_and_large(7, 30_000),
        change.small_and_large(7, 30_000),
        [fds.at(7), fds.at(300)],
    ]
    .concat()
}

fn defers<D: Sources>(job: &Job) -> Result<f64> {
    time_one_per_priority::<D>(job, || Ok(Kind::Defer))
}

fn descriptors<D: Sources>(job: &Job) -> Result<f64> {
    time_one_per_priority::<D>(job, || ready_fd().map(Kind::Io))
}

fn time_one_per_priority<D: Sources>(
    job: &Job,
    kind: impl Fn() -> Result<Kind<'static>>,
) -> Result<f64> {
    let driver = D::open(job)?;
    let mut priorities: Vec<i64> = (0..job.size as i64).collect();
    random().shuffle(&mut priorities);
    for priority in priorities {
        driver.add_with(kind()?, Mode::Off, priority)?;
    }
    job.time_repeated(|| {
        for id in 0..job.size {
            driver.set_mode(id, Mode::Oneshot)?;
        }
        run_each_once(driver, job.size)
    })
}

fn change<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, mut random) = (D::open(job)?, random());
    for _ in 0..job.size {
        driver.add(Kind::Defer)?;
    }
    let figure = job.time_repeated(|| {
        driver.set_priority(random.usize(..job.size), random.i64(0..job.size as i64))?;
        Ok(1)
    })?;

    let chosen = job.size / 2;
    driver.set_priority(chosen, -1)?;
    expect_next(driver, chosen).map(|()| figure)
}
