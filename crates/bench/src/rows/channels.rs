//! Feeding a loop from other threads.

use std::thread;
use std::time::Instant;

use anyhow::Result;

use super::common::run_each_once;
use crate::drivers::{Calloop, Channels, RustApi};
use crate::harness::Target::Speedup;
use crate::harness::{Job, Peer, Row};

const MESSAGES_PER_SENDER: usize = 50_000;

pub(super) fn rows() -> Vec<Row> {
    macro_rules! on_both {
        ($workload:ident) => {
            &[
                (Peer::Rust, $workload::<RustApi>),
                (Peer::Calloop, $workload::<Calloop>),
            ]
        };
    }
    let floods = [
        Row::new(
            "channel",
            "Elapsed time for one message, while n threads flood an unbounded channel",
            on_both!(unbounded),
        ),
        Row::new(
            "channel-bounded",
            "As channel, with room for 1,024 messages",
            on_both!(bounded),
        ),
    ];
    let singles = [
        Row::new(
            "channel-single",
            "Send one message from the loop's own thread, and dispatch it",
            on_both!(single),
        ),
        Row::new(
            "waker",
            "Wake the loop from its own thread, and dispatch that; calloop uses its ping",
            on_both!(waker),
        ),
    ];
    let floods = floods.map(|row| [1, 4].map(|n| row.at(n).target(Speedup(2.0))));
    let singles = singles.map(|row| row.target(Speedup(1.0)));
    [floods.as_flattened(), &singles].concat()
}

fn unbounded<D: Channels>(job: &Job) -> Result<f64> {
    time_flood::<D>(job, None)
}

fn bounded<D: Channels>(job: &Job) -> Result<f64> {
    time_flood::<D>(job, Some(1024))
}

fn time_flood<D: Channels>(job: &Job, capacity: Option<usize>) -> Result<f64> {
    let driver = D::open(job)?;
    let send = driver.add_channel(capacity)?;
    let total = job.size * MESSAGES_PER_SENDER;
    job.time_cycles(|| {
        let start = Instant::now();
        for first in (0..total).step_by(MESSAGES_PER_SENDER) {
            let send = send.clone();
            thread::spawn(move || (first..first + MESSAGES_PER_SENDER).for_each(send));
        }
        Ok((run_each_once(driver, total)?, start.elapsed()))
    })
}

fn single<D: Channels>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    let send = driver.add_channel(None)?;
    job.time_repeated(|| {
        send(0);
        run_each_once(driver, 1)
    })
}

fn waker<D: Channels>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    let wake = driver.add_waker()?;
    job.time_repeated(|| {
        wake();
        run_each_once(driver, 1)
    })
}
