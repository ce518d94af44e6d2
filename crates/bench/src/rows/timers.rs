//! Changing, adding and firing timers.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;

use super::common::{on, random, run_each_once, time_turns};
use crate::drivers::{Kind, MILLISECOND, SECOND, Sources, Timers, tally};
use crate::harness::Target::{Outruns, Speedup, Within};
use crate::harness::{Job, Peer, Row, TooSlow, cpu_spent};
use crate::probes::cpu_time;

const OPERATIONS_PER_ITERATION: u64 = 1024;
const SPREAD: u64 = 50 * MILLISECOND;
const DAY: u64 = 86_400 * SECOND;

pub(super) fn rows() -> Vec<Row> {
    let moves = [
        Row::new(
            "timer-postpone",
            "Postpone a random one of n timers to `now` + 60 s",
            on!(postpone, Libev, Libuv, Calloop, Tokio),
        ),
        Row::new(
            "timer-move",
            "Move a random one of n timers to a random time 30 to 60 s ahead",
            on!(move_randomly, Libev, Libuv, Calloop, Tokio),
        ),
    ];
    let replace = Row::new(
        "timer-replace",
        "Drop a random one of n timers, and add another 30 to 60 s ahead",
        on!(replace, Libev, Libuv, Calloop, Tokio),
    );
    let fire = Row::new(
        "timer-fire",
        "Add one of n timers spread over 50 ms to a new loop, and fire it once all are due",
        on!(fire, Libev, Libuv, Calloop, Tokio),
    );
    let stream = Row::new(
        "timer-stream",
        "As timer-fire, but each fires as it comes due, so going to sleep and waking count too",
        on!(stream, Libev, Libuv, Calloop, Tokio),
    )
    .target(Within(1.0, Peer::Libsystemd));
    let others = [
        Row::new(
            "timer-soon",
            "Drop a random one of n timers, and add another 1 to 20 ms ahead; some fire",
            on!(replace_soon),
        ),
        Row::new(
            "timer-days",
            "Move a random one of n timers to a random time 1 to 30 days ahead",
            on!(move_by_days),
        ),
        Row::new(
            "timer-accuracies",
            "As timer-move, with accuracies from 1 µs to 1 min",
            on!(move_mixed),
        ),
        Row::new(
            "timer-rearm",
            "Fire one of n one-shot timers, which makes itself due again",
            on!(rearm),
        ),
        Row::new(
            "timer-periodic",
            "One tick of one of n timers with a fixed rate of 1,000 a second",
            on!(periodic),
        ),
    ];

    let mut rows = Vec::new();
    for row in moves {
        let small = [row.at(1_000), row.at(30_000)];
        rows.extend(small.map(|row| row.targets(Speedup(2.9), Speedup(2.0))));
        let large = [row.at(400_000), row.at(1_000_000).longer()];
        rows.extend(large.map(|row| row.target(Speedup(1.7))));
    }
    rows.extend([
        replace.at(1_000).target(Speedup(2.0)),
        replace.at(1_000_000).longer().target(Speedup(1.5)),
        fire.at(1_000).target(Outruns(1.0, Peer::Libev)),
        fire.at(200_000).target(Outruns(3.0, Peer::Libev)),
        fire.at(1_000_000).target(Outruns(3.0, Peer::Libev)),
        stream.at(1_000),
        stream.at(10_000),
    ]);
    rows.extend(
        others
            .into_iter()
            .flat_map(|row| row.small_and_large(30, 30_000)),
    );
    rows
}

/// A delay that no measurement outlasts.
pub(super) fn far(random: &mut Rng) -> u64 {
    random.u32(30_000_000..60_000_000).into()
}

/// A loop with `job.size` timers.
pub(super) fn loop_with_timers<D: Timers>(
    job: &Job,
    delay: impl Fn(&mut Rng) -> u64,
) -> Result<&'static mut D> {
    let driver = D::open(job)?;
    add_timers(job, driver, delay)?;
    Ok(driver)
}

/// Adds `job.size` timers, but gives up on a rival whose cost for each grows with their number.
fn add_timers(job: &Job, driver: &mut impl Timers, delay: impl Fn(&mut Rng) -> u64) -> Result<()> {
    const CHECKED_EVERY: u32 = 16_384;
    const LIMIT: Duration = Duration::from_micros(10);
    // Everything is slow under a profiler, which is what fixed work is for.
    let may_give_up = job.peer.is_rival() && job.operations.is_none();
    let (mut random, start) = (random(), cpu_time());
    for added in 1..=u32::try_from(job.size)? {
        driver.add_timer(delay(&mut random))?;
        if added % CHECKED_EVERY == 0 && may_give_up && cpu_time() - start > LIMIT * added {
            bail!(TooSlow(format!(
                "adding many timers takes over {LIMIT:?} each"
            )));
        }
    }
    Ok(())
}

fn postpone<D: Timers>(job: &Job) -> Result<f64> {
    let driver = loop_with_timers(job, far)?;
    time_far_changes(job, driver, D::reset_timer, |_| 60 * SECOND)
}

fn move_randomly<D: Timers>(job: &Job) -> Result<f64> {
    time_far_changes(job, loop_with_timers(job, far)?, D::reset_timer, far)
}

fn replace<D: Timers>(job: &Job) -> Result<f64> {
    time_far_changes(job, loop_with_timers(job, far)?, D::replace_timer, far)
}

fn move_by_days<D: Timers>(job: &Job) -> Result<f64> {
    let days = |random: &mut Rng| random.u64(DAY..30 * DAY);
    time_far_changes(job, loop_with_timers(job, days)?, D::reset_timer, days)
}

fn move_mixed<D: Sources>(job: &Job) -> Result<f64> {
    let accuracies = [1, MILLISECOND, 250 * MILLISECOND, SECOND, 60 * SECOND];
    let (driver, mut random) = (D::open(job)?, random());
    for accuracy in accuracies.into_iter().cycle().take(job.size) {
        driver.use_accuracy(accuracy);
        driver.add_timer(far(&mut random))?;
    }
    time_far_changes(job, driver, D::reset_timer, far)
}

fn replace_soon<D: Timers>(job: &Job) -> Result<f64> {
    let soon = |random: &mut Rng| random.u64(MILLISECOND..20 * MILLISECOND);
    let driver = loop_with_timers(job, soon)?;
    let figure = time_changes(job, driver, D::replace_timer, soon)?;
    // Shows that such a timer fires.
    driver.replace_timer(0, MILLISECOND)?;
    driver.run_for(1)?;
    Ok(figure)
}

/// Times `change` on random timers, with the loop's iterations in between.
fn time_changes<D: Timers>(
    job: &Job,
    driver: &mut D,
    change: impl Fn(&mut D, usize, u64) -> Result<()>,
    delay: impl Fn(&mut Rng) -> u64,
) -> Result<f64> {
    let (size, mut random, mut done) = (u32::try_from(job.size)?, random(), 0);
    driver.poll()?;
    job.time(|count| {
        for operation in done + 1..done + 1 + count {
            let id = random.u32(..size) as usize;
            change(driver, id, delay(&mut random))?;
            if operation % OPERATIONS_PER_ITERATION == 0 {
                driver.poll()?;
            }
        }
        done += count;
        Ok(count)
    })
}

/// As [`time_changes`], then checks that no timer fired and that `change` does move a timer.
fn time_far_changes<D: Timers>(
    job: &Job,
    driver: &mut D,
    change: impl Fn(&mut D, usize, u64) -> Result<()>,
    delay: impl Fn(&mut Rng) -> u64,
) -> Result<f64> {
    ensure!(job.size >= 2, "this workload needs two timers");
    let figure = time_changes(job, driver, &change, delay)?;
    ensure!(tally::calls() == 0, "a timer fired early");

    // Timer 0 is pulled in. So is timer 1, but it is pushed back again.
    change(driver, 0, 2 * MILLISECOND)?;
    change(driver, 1, MILLISECOND)?;
    change(driver, 1, 60 * SECOND)?;
    sleep(Duration::from_millis(3));
    run_each_once(driver, 1)?;
    driver.poll()?;
    ensure!(tally::calls() == 0, "a timer fired at its old time");
    Ok(figure)
}

fn fire<D: Timers>(job: &Job) -> Result<f64> {
    time_adding_and_firing::<D>(job, Duration::from_micros(SPREAD + MILLISECOND))
}

fn stream<D: Timers>(job: &Job) -> Result<f64> {
    time_adding_and_firing::<D>(job, Duration::ZERO)
}

/// Times adding timers and running the loop until all have fired, but not the `pause` in between.
fn time_adding_and_firing<D: Timers>(job: &Job, pause: Duration) -> Result<f64> {
    job.time_cycles(|| {
        let driver = D::open(job)?;
        let ((), adding) = cpu_spent(|| add_timers(job, driver, |random| random.u64(..SPREAD)))?;
        sleep(pause);
        let (fired, firing) = cpu_spent(|| run_each_once(driver, job.size))?;
        Ok((fired, adding + firing))
    })
}

fn rearm<D: Sources>(job: &Job) -> Result<f64> {
    time_repeating::<D>(job, || Kind::RearmedTimer)
}

fn periodic<D: Sources>(job: &Job) -> Result<f64> {
    time_repeating::<D>(job, || Kind::Periodic)
}

fn time_repeating<D: Sources>(job: &Job, kind: fn() -> Kind<'static>) -> Result<f64> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add(kind())?;
    }
    time_turns(job, driver)
}
