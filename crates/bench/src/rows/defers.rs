//! Sources that wait for nothing, and the life of a loop.

use anyhow::Result;

use super::common::{expect_each_ran_once, idle_fd, on, run_each_once, time_turns};
use crate::drivers::{Defers, Kind, SECOND, Sources};
use crate::harness::Target::{AtMost, Speedup};
use crate::harness::{Job, Row};

pub(super) fn rows() -> Vec<Row> {
    let always_on = Row::new(
        "defer",
        "Dispatch one of n always-on defers beside an idle descriptor",
        on!(always_on, Libev, Libuv, Calloop, Tokio),
    );
    let once = Row::new(
        "defer-once",
        "Add, run and drop one of n one-shot defers",
        on!(once),
    );
    let create = Row::new(
        "loop-create",
        "Make a loop with one timer, run one iteration, and free it",
        on!(create),
    );
    let exit = Row::new(
        "loop-exit",
        "Add and run one of n defers or n exit sources, on a new loop that exits on idle",
        on!(exit_on_idle),
    );
    [
        [
            always_on.at(1).target(Speedup(1.0)),
            always_on.at(50).target(AtMost(12.0)),
            always_on.at(100).target(AtMost(12.0)),
        ]
        .as_slice(),
        &once.small_and_large(7, 30_000),
        &[create.target(Speedup(1.0))],
        &exit.small_and_large(7, 3_000),
    ]
    .concat()
}

fn always_on<D: Defers>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add_defer()?;
    }
    driver.add_reader(idle_fd()?)?;
    time_turns(job, driver)
}

fn once<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    job.time_repeated(|| {
        for _ in 0..job.size {
            driver.add(Kind::Defer)?;
        }
        let calls = run_each_once(driver, job.size)?;
        driver.clear();
        Ok(calls)
    })
}

fn create<D: Sources>(job: &Job) -> Result<f64> {
    job.time_repeated(|| {
        let mut driver = D::new(job)?;
        driver.add_timer(60 * SECOND)?;
        driver.poll()?;
        Ok(1)
    })
}

fn exit_on_idle<D: Sources>(job: &Job) -> Result<f64> {
    job.time_repeated(|| {
        let mut driver = D::new(job)?;
        for _ in 0..job.size {
            driver.add(Kind::Defer)?;
            driver.add(Kind::Exit)?;
        }
        driver.run_to_idle_exit()?;
        expect_each_ran_once(2 * job.size as u64)
    })
}
