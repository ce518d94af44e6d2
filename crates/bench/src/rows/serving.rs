//! A loop set up as a daemon's is: it feeds a watchdog, and each connection has an idle timeout
//! that its handler restarts. The other loops have no watchdog, and pay nothing for one.

use std::env;
use std::hint::black_box;
use std::os::unix::net::UnixDatagram;

use anyhow::{Context, Result, ensure};

use super::common::{
    URGENT, expect_next, idle_fd, loop_serving, make_ready, on, raise, ready_fd, time_turns,
};
use super::load::{Role, busy_connections};
use crate::drivers::{
    AlwaysReady, Channels, Echo, Kind, Mode, RustApi, SECOND, Servers, Sources, Work,
};
use crate::harness::Target::{Above, BehindByRow, Speedup};
use crate::harness::{Job, Peer, Row};
use crate::probes::monotonic;

pub(super) fn rows() -> Vec<Row> {
    let clock = Row::new(
        "clock-read",
        "Read the monotonic clock, with no loop",
        &[(Peer::Epoll, read_clock)],
    );
    let serve = Row::new(
        "serve",
        "Dispatch one of n always-ready descriptors, whose handler restarts its own timeout, with a \
         watchdog; tokio, being edge-triggered, never asks the kernel again",
        on!(serve, Libev, Libuv, Calloop, Tokio),
    )
    .target(BehindByRow(Peer::Libev, "clock-read"));
    let beside_urgent = [
        Row::new(
            "serve-signal",
            "As serve, beside an idle urgent signal; C must block it, which makes it a descriptor",
            on!(serve_beside_signal),
        )
        .targets(Above(20.0, "serve"), Above(200.0, "serve")),
        Row::new(
            "serve-channel",
            "As serve, beside an idle urgent channel",
            &[(Peer::Rust, serve_beside_channel)],
        )
        .target(Above(20.0, "serve")),
        Row::new(
            "serve-fd",
            "As serve, beside an idle urgent descriptor",
            on!(serve_beside_descriptor),
        )
        .target(Above(200.0, "serve")),
    ];
    let echo = Row::new(
        "echo",
        "The server's CPU time for a 64-byte TCP round trip on one of n busy connections, with \
         timeouts and a watchdog as in serve (bare epoll has neither)",
        on!(echo, Libev, Libuv, Calloop, Tokio, Epoll),
    )
    .target(Speedup(1.0));

    let mut rows = vec![clock];
    rows.extend([100, 1_000, 10_000].map(|size| serve.at(size)));
    rows.extend(
        beside_urgent
            .iter()
            .flat_map(|row| [row.at(100), row.at(10_000)]),
    );
    rows.extend([echo.at(1), echo.at(100), echo.at(5_000).longer()]);
    rows
}

fn read_clock(job: &Job) -> Result<f64> {
    job.time_repeated(|| {
        black_box(monotonic());
        Ok(1)
    })
}

/// A loop that serves `work`, and feeds a watchdog if it can.
fn daemon<D: Servers, W: Work>(
    job: &Job,
    work: impl FnOnce() -> Result<W>,
) -> Result<&'static mut D> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("notify");
    let manager = UnixDatagram::bind(&path)?;
    manager.set_nonblocking(true)?;
    // SAFETY: the process has one thread until `work` is called.
    unsafe {
        env::set_var("NOTIFY_SOCKET", path);
        // No measurement lasts until the second message is due.
        env::set_var("WATCHDOG_USEC", (3_600 * SECOND).to_string());
        env::remove_var("WATCHDOG_PID");
    }
    let (driver, _) = loop_serving::<D, _>(job, work()?)?;
    if driver.feed_watchdog()? {
        let mut message = [0; 64];
        let received = manager.recv(&mut message);
        let length = received.context("the watchdog was not fed")?;
        ensure!(
            message[..length].starts_with(b"WATCHDOG=1"),
            "not a feeding"
        );
    }
    Ok(driver)
}

fn daemon_with_ready_fds<D: Servers>(job: &Job) -> Result<&'static mut D> {
    let fds = (0..job.size).map(|_| ready_fd());
    daemon(job, || fds.collect::<Result<_>>().map(AlwaysReady))
}

fn serve<D: Servers>(job: &Job) -> Result<f64> {
    time_turns(job, daemon_with_ready_fds::<D>(job)?)
}

fn serve_beside_signal<D: Servers + Sources>(job: &Job) -> Result<f64> {
    let driver = daemon_with_ready_fds::<D>(job)?;
    let id = driver.add_with(Kind::Signal(libc::SIGUSR1), Mode::On, URGENT)?;
    let figure = time_turns(job, driver)?;
    raise(libc::SIGUSR1)?;
    expect_next(driver, id).map(|()| figure)
}

fn serve_beside_channel(job: &Job) -> Result<f64> {
    let driver = daemon_with_ready_fds::<RustApi>(job)?;
    let send = driver.add_channel(None)?;
    driver.set_priority(job.size, URGENT)?;
    let figure = time_turns(job, driver)?;
    send(job.size);
    expect_next(driver, job.size).map(|()| figure)
}

fn serve_beside_descriptor<D: Servers + Sources>(job: &Job) -> Result<f64> {
    let (driver, urgent) = (daemon_with_ready_fds::<D>(job)?, idle_fd()?);
    let id = driver.add_with(Kind::Io(urgent), Mode::On, URGENT)?;
    let figure = time_turns(job, driver)?;
    make_ready(urgent)?;
    expect_next(driver, id).map(|()| figure)
}

fn echo<D: Servers>(job: &Job) -> Result<f64> {
    let connections = || Ok(Echo(busy_connections(job.size, Role::EchoClient)?.0));
    let driver = daemon::<D, _>(job, connections)?;
    // Some loops register with the kernel only now.
    driver.poll()?;
    job.time(|count| driver.run_for(count))
}
