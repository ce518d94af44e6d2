//! The virtual machine, seen from inside. Whatever would harm a host needs a [`Machine`].
//!
//! Its clocks count instructions and skip idle time, so waiting costs nothing
//! and a busy host makes nothing late.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::time::{ClockId, Timespec, clock_settime};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
/// Only a lost event reaches this.
pub(crate) const PATIENCE: Duration = Duration::from_secs(40);
/// How long a test watches to see that nothing more happens.
pub(crate) const A_WHILE: Duration = Duration::from_secs(5);

/// Proof that this is the test machine.
pub(crate) struct Machine(());

impl Machine {
    /// Puts the clock and the zone back as every test expects them.
    pub(crate) fn claim() -> Result<Self> {
        let machine = Self::recognise(&fs::read_to_string("/proc/cmdline")?)?;
        machine.set_zone("Etc/UTC")?;
        machine.set_clock("2040-06-01T06:00Z")?;
        Ok(machine)
    }

    fn recognise(kernel_arguments: &str) -> Result<Self> {
        ensure!(
            kernel_arguments
                .split_whitespace()
                .any(|argument| argument == "sdevent.vm"),
            "this test changes the whole machine, so it runs only under `cargo xtask vm`"
        );
        Ok(Self(()))
    }

    pub(crate) fn set_clock(&self, time: &str) -> Result<()> {
        let tv_sec = time.parse::<jiff::Timestamp>()?.as_second();
        Ok(clock_settime(
            ClockId::Realtime,
            Timespec { tv_sec, tv_nsec: 0 },
        )?)
    }

    /// Replaces the link in one step, as `timedatectl` does.
    pub(crate) fn set_zone(&self, zone: &str) -> Result<()> {
        symlink(format!("/usr/share/zoneinfo/{zone}"), "/etc/localtime.new")?;
        Ok(fs::rename("/etc/localtime.new", "/etc/localtime")?)
    }

    /// Returns when an alarm has woken the machine. That takes real time, and may be late.
    pub(crate) fn suspend(&self) -> Result<()> {
        Ok(fs::write("/sys/power/state", "mem")?)
    }

    /// Runs a command whose words hold no spaces, and returns what it printed.
    pub(crate) fn run(&self, command: &str) -> Result<String> {
        let mut words = command.split(' ');
        let output = Command::new(words.next().unwrap_or_default())
            .args(words)
            .output()?;
        ensure!(
            output.status.success(),
            "{command}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}

/// Waits until `observe` gives `expected`.
pub(crate) fn eventually<T, U>(expected: U, mut observe: impl FnMut() -> Result<T>) -> Result<()>
where
    T: PartialEq<U> + std::fmt::Debug,
    U: std::fmt::Debug,
{
    let start = Instant::now();
    loop {
        let seen = observe()?;
        if seen == expected {
            return Ok(());
        }
        ensure!(
            start.elapsed() < PATIENCE,
            "waited for {expected:?}, but still see {seen:?}"
        );
        thread::sleep(Duration::from_millis(250));
    }
}

/// A file under `/run` to which a job adds a line each time it runs.
pub(crate) struct Marks(String);

impl Marks {
    /// Starts the count from zero.
    pub(crate) fn new(_: &Machine, name: &str) -> Result<Self> {
        let path = format!("/run/{name}");
        fs::write(&path, "")?;
        Ok(Self(path))
    }

    pub(crate) fn count(&self) -> Result<usize> {
        Ok(fs::read_to_string(&self.0)?.lines().count())
    }

    pub(crate) fn reach(&self, count: usize) -> Result<()> {
        eventually(count, || self.count())
    }

    pub(crate) fn stay_at(&self, count: usize) -> Result<()> {
        thread::sleep(A_WHILE);
        assert_eq!(self.count()?, count, "runs marked in {}", self.0);
        Ok(())
    }
}

#[test]
fn an_ordinary_machine_is_refused() {
    assert!(Machine::recognise("root=/dev/vda1 ro quiet\n").is_err());
    assert!(Machine::recognise("sdevent.vm=no\n").is_err());
}
