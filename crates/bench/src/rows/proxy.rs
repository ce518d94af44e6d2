//! A real program: the installed `systemd-socket-proxyd`, as it is and with libsdevent preloaded.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::load::{Load, Role, STALLED};
use crate::harness::Target::Speedup;
use crate::harness::{Job, Missing, Peer, Row, Unit};
use crate::probes::CpuClock;

const INSTALLED: [&str; 2] = [
    "/usr/lib/systemd/systemd-socket-proxyd",
    "/lib/systemd/systemd-socket-proxyd",
];

/// Socket activation of the listener on standard input. Only the shell knows the pid in time.
const ACTIVATE: &str = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null"#;

pub(super) fn rows() -> Vec<Row> {
    let row = Row::new(
        "proxy",
        "`systemd-socket-proxyd`'s CPU time for a 64-byte round trip on one of n busy connections; \
         the libsystemd column is the program as installed",
        &[(Peer::C, round_trip), (Peer::Libsystemd, round_trip)],
    )
    .unit(Unit::Microseconds)
    .longer();
    let sizes = [(1, 1.0), (100, 3.0), (1_000, 8.0)];
    Vec::from(sizes.map(|(size, gain)| row.at(size).target(Speedup(gain))))
}

fn round_trip(job: &Job) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let [front, back, log] = ["front", "back", "linker"].map(|name| folder.path().join(name));
    let backend = UnixListener::bind(&back)?;
    let mut command = Proxy::command(&front, &back, job.size)?;
    if job.peer == Peer::C {
        command.env("LD_PRELOAD", job.libraries.libsdevent()?);
        // The linker says at start-up who serves each call, and nothing later.
        command.envs([("LD_BIND_NOW", "1"), ("LD_DEBUG", "bindings")]);
        command.env("LD_DEBUG_OUTPUT", &log);
    }
    let proxy = Proxy(command.spawn()?);
    let mut load = connect(&front, &backend, job.size)?;
    if job.peer == Peer::C {
        let log = log.with_added_extension(proxy.0.id().to_string());
        expect_preloaded(&log, &job.libraries.libsdevent()?)?;
    }

    load.run(job.budget / 4)?;
    let clock = CpuClock::of_process(proxy.0.id())?;
    let before = clock.read()?;
    let trips = load.run(job.budget)?;
    Ok((clock.read()? - before).as_secs_f64() * 1e6 / trips as f64)
}

/// Opens `count` connections through the proxy, one at a time so that no backlog overflows.
fn connect(front: &Path, backend: &UnixListener, count: usize) -> Result<Load> {
    let mut load = Load::new()?;
    for _ in 0..count {
        load.add(UnixStream::connect(front)?, Role::EchoClient)?;
        let called = poll(&mut [PollFd::new(backend, PollFlags::IN)], Some(&STALLED))?;
        ensure!(called == 1, "the proxy did not connect");
        load.add(backend.accept()?.0, Role::EchoServer)?;
    }
    Ok(load)
}

/// Checks the dynamic linker's log: `library` serves all of the proxy's own sd-event calls.
fn expect_preloaded(log: &Path, library: &Path) -> Result<()> {
    let log = fs::read_to_string(log).context("the dynamic linker wrote no log")?;
    let is_call = |line: &&str| line.contains("-proxyd [") && line.contains("`sd_event_");
    let calls: Vec<&str> = log.lines().filter(is_call).collect();
    let ours = format!(" to {} ", library.display());
    ensure!(
        !calls.is_empty() && calls.iter().all(|call| call.contains(&ours)),
        "libsdevent does not serve the proxy's calls: {calls:#?}"
    );
    Ok(())
}

/// Ends with the measurement.
struct Proxy(Child);

impl Proxy {
    fn command(front: &Path, back: &Path, connections: usize) -> Result<Command> {
        let program = INSTALLED.iter().find(|path| Path::new(path).exists());
        let program = program.ok_or(Missing("systemd-socket-proxyd is not installed".into()))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ACTIVATE, "sh", program]);
        command.arg(format!("--connections-max={}", connections + 1));
        command.arg(back);
        command.env_clear().env("SYSTEMD_LOG_TARGET", "console");
        command.stdin(OwnedFd::from(UnixListener::bind(front)?));
        // SAFETY: the closure makes one system call, which is safe after a fork.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        Ok(command)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
