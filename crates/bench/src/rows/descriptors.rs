//! Dispatching, relaying and registering descriptors.

use anyhow::{Result, ensure};

use super::common::{
    URGENT, expect_next, idle_fd, loop_serving, make_ready, on, random, ready_fd, run_each_once,
    time_turns,
};
use crate::drivers::{Fd, Kind, Mode, Readers, Ring, Servers, Sources};
use crate::harness::Target::{Above, Speedup, Within};
use crate::harness::{Job, Peer, Row};

pub(super) fn rows() -> Vec<Row> {
    let ready = Row::new(
        "fd-ready",
        "Dispatch one of n always-ready descriptors",
        on!(ready, Libev, Libuv, Calloop, Epoll),
    )
    .target(Within(1.15, Peer::Epoll));
    let urgent = Row::new(
        "fd-urgent",
        "As fd-ready, beside one idle and more urgent descriptor",
        on!(ready_beside_urgent),
    )
    .target(Above(250.0, "fd-ready"));
    let ring = Row::new(
        "fd-ring",
        "Relay a byte round a ring of n socket pairs, a tenth active, and restart a timeout \
         (bare epoll has no timer)",
        on!(ring, Libev, Libuv, Calloop, Tokio, Epoll),
    )
    .target(Speedup(1.0));
    let others = [
        Row::new(
            "fd-rearm",
            "Dispatch one of n ready one-shot descriptors, which enables itself again",
            on!(rearm),
        ),
        Row::new(
            "fd-toggle",
            "Disable a random one of n idle descriptors and enable it again",
            on!(toggle),
        ),
        Row::new(
            "fd-add",
            "Add one of n idle descriptors, and later drop it",
            on!(add_and_drop),
        ),
    ];
    [
        &[1, 100, 10_000].map(|size| ready.at(size)),
        &[100, 10_000].map(|size| urgent.at(size))[..],
        &[ring.at(10), ring.at(1_000), ring.at(9_000).longer()],
        others
            .map(|row| row.small_and_large(7, 3_000))
            .as_flattened(),
    ]
    .concat()
}

fn idle_fds(count: usize) -> Result<Vec<Fd>> {
    (0..count).map(|_| idle_fd()).collect()
}

fn loop_with_ready_fds<D: Readers>(job: &Job) -> Result<&'static mut D> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add_reader(ready_fd()?)?;
    }
    Ok(driver)
}

fn ready<D: Readers>(job: &Job) -> Result<f64> {
    time_turns(job, loop_with_ready_fds::<D>(job)?)
}

fn ready_beside_urgent<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, urgent) = (loop_with_ready_fds::<D>(job)?, idle_fd()?);
    let id = driver.add_with(Kind::Io(urgent), Mode::On, URGENT)?;
    let figure = time_turns(job, driver)?;
    make_ready(urgent)?;
    expect_next(driver, id).map(|()| figure)
}

/// A loop that serves a ring of `job.size` sockets, with the ring and the bytes going round it.
pub(super) fn loop_with_ring<D: Servers>(
    job: &Job,
) -> Result<(&'static mut D, &'static Ring, usize)> {
    let (driver, ring) = loop_serving(job, Ring::new(job.size)?)?;
    let active = (0..job.size).step_by(10);
    active.clone().try_for_each(|id| ring.send_byte(id))?;
    Ok((driver, ring, active.len()))
}

fn ring<D: Servers>(job: &Job) -> Result<f64> {
    let (driver, ring, bytes) = loop_with_ring::<D>(job)?;
    // Some loops register with the kernel only now.
    driver.poll()?;
    let figure = job.time(|count| driver.run_for(count))?;
    ensure!(ring.drain() == bytes, "bytes were lost or repeated");
    Ok(figure)
}

fn rearm<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    for _ in 0..job.size {
        driver.add(Kind::RearmedIo(ready_fd()?))?;
    }
    time_turns(job, driver)
}

fn toggle<D: Sources>(job: &Job) -> Result<f64> {
    let (driver, mut random) = (D::open(job)?, random());
    let fds = idle_fds(job.size)?;
    for &fd in &fds {
        driver.add(Kind::Io(fd))?;
    }
    let figure = job.time_repeated(|| {
        let id = random.usize(..job.size);
        driver.set_mode(id, Mode::Off)?;
        driver.set_mode(id, Mode::On)?;
        Ok(1)
    })?;
    make_ready(fds[0])?;
    run_each_once(driver, 1)?;
    Ok(figure)
}

/// Adding a descriptor again fails unless dropping it did remove it.
fn add_and_drop<D: Sources>(job: &Job) -> Result<f64> {
    let driver = D::open(job)?;
    let fds = idle_fds(job.size)?;
    job.time_repeated(|| {
        for &fd in &fds {
            driver.add(Kind::Io(fd))?;
        }
        driver.clear();
        Ok(job.size as u64)
    })
}
