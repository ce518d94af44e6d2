//! What workloads can ask of a loop.

use std::path::Path;
use std::process::Child;

use anyhow::Result;

use super::{Fd, Work, tally};
use crate::harness::Job;

pub(crate) const MILLISECOND: u64 = 1_000;
pub(crate) const SECOND: u64 = 1_000_000;
/// The period of [`Kind::Periodic`].
pub(crate) const PERIOD: u64 = MILLISECOND;
/// The idle timeout of a connection.
pub(super) const TIMEOUT: u64 = 60 * SECOND;

pub(crate) trait Driver: Sized + 'static {
    /// Makes a loop, with room in the driver for `job.size` timers.
    fn new(job: &Job) -> Result<Self>;

    /// Runs one iteration without sleeping.
    fn poll(&mut self) -> Result<()>;

    /// Runs until the [`tally`] has reached its goal.
    fn run(&mut self) -> Result<()>;

    /// A loop that has a cached time. It is never freed, which would only hold the run up.
    fn open(job: &Job) -> Result<&'static mut Self> {
        let driver = Box::leak(Box::new(Self::new(job)?));
        driver.poll()?;
        Ok(driver)
    }

    /// Runs at least `calls` handlers, and returns how many ran.
    fn run_for(&mut self, calls: u64) -> Result<u64> {
        tally::count(calls, || self.run())
    }
}

/// One-shot monotonic timers with an accuracy of 1 ms.
pub(crate) trait Timers: Driver {
    fn add_timer(&mut self, delay: u64) -> Result<()>;

    /// Gives a timer that has not fired a new time.
    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()>;

    /// Puts a new timer in the place of one, which is cancelled.
    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()>;
}

pub(crate) trait Readers: Driver {
    /// Watches `fd` for input, level-triggered. The handler reads nothing.
    fn add_reader(&mut self, fd: Fd) -> Result<()>;
}

pub(crate) trait Defers: Readers {
    /// Adds a handler that runs whenever the loop lets it.
    fn add_defer(&mut self) -> Result<()>;
}

pub(crate) trait Servers: Driver {
    /// On input to connection `id`, does the `work` and restarts a timer of [`TIMEOUT`].
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()>;

    /// Feeds the watchdog that the environment names. Returns false if the loop cannot feed one.
    fn feed_watchdog(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// The sending end of a channel.
pub(crate) trait SendMessage: Fn(usize) + Clone + Send + 'static {}

impl<F: Fn(usize) + Clone + Send + 'static> SendMessage for F {}

/// Sources that other threads feed.
pub(crate) trait Channels: Driver {
    /// Adds a channel whose handler reports each message as if it were a source's number.
    fn add_channel(&mut self, capacity: Option<usize>) -> Result<impl SendMessage + use<Self>>;

    /// Adds source 0, which runs after a call of the result.
    fn add_waker(&mut self) -> Result<impl Fn() + use<Self>>;
}

/// A source of sd-event's, in the mode that it starts with there.
pub(crate) enum Kind<'a> {
    Io(Fd),
    /// An `Io` with a prepare callback, which counts as a handler in the [`tally`].
    PreparedIo(Fd),
    /// A one-shot source that its handler enables again.
    RearmedIo(Fd),
    /// A one-shot timer that its handler makes due at once and enables again.
    RearmedTimer,
    /// A timer with a fixed rate. In C, its handler sets the next time.
    Periodic,
    Signal(i32),
    Child(Child),
    /// Reports changes to the file's attributes.
    Inotify(&'a Path),
    Defer,
    Post,
    Exit,
}

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Off,
    On,
    Oneshot,
}

/// What only sdevent and libsystemd have.
pub(crate) trait Sources: Timers {
    /// Adds a source and returns its number.
    fn add(&mut self, kind: Kind) -> Result<usize>;
    fn set_mode(&mut self, id: usize, mode: Mode) -> Result<()>;
    fn set_priority(&mut self, id: usize, priority: i64) -> Result<()>;
    fn set_ratelimit(&mut self, id: usize, interval: u64, burst: u32) -> Result<()>;
    /// Drops the timers that `keep` refuses, in order, and the driver's room for them.
    fn retain_timers(&mut self, keep: impl FnMut() -> bool);
    /// Drops every source and timer, and the driver's room for them.
    fn clear(&mut self);

    /// Sets the accuracy of the timers that are added from now on.
    fn use_accuracy(&mut self, accuracy: u64);
    /// The loop's cached monotonic time.
    fn now(&self) -> Result<u64>;
    /// Runs until nothing is left but exit sources, then runs those.
    fn run_to_idle_exit(&mut self) -> Result<()>;

    /// Adds a source and sets its mode and priority.
    fn add_with(&mut self, kind: Kind, mode: Mode, priority: i64) -> Result<usize> {
        let id = self.add(kind)?;
        self.set_mode(id, mode)?;
        self.set_priority(id, priority)?;
        Ok(id)
    }
}

impl<D: Sources> Readers for D {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        self.add(Kind::Io(fd)).map(drop)
    }
}

impl<D: Sources> Defers for D {
    fn add_defer(&mut self) -> Result<()> {
        self.add_with(Kind::Defer, Mode::On, 0).map(drop)
    }
}
