//! Running a loop on a clock that moves only when a test says so.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sdevent_clock::{
    BootOffset, ClockId, NEVER, Realtime, SimulatedTime, Timestamp, micros_rounded_up,
};

use super::event_loop::EventLoop;
use crate::sys::clock::Timekeeper;
use crate::types::{Error, Result, SourceId, State};

/// Handlers that may run at one instant before the loop counts as never idling, besides a few for each source.
const RUNS_AT_ONE_INSTANT: usize = 100_000;
const RUNS_PER_SOURCE: usize = 8;

/// How often `run_until` asks its condition, which a thread may make true without waking the loop.
const ASKS_EVERY: Duration = Duration::from_millis(2);

/// The sources that become ready when the simulated wall clock jumps, and whether it has for each.
#[derive(Debug, Default)]
pub(crate) struct ClockWatchers(pub(crate) RefCell<BTreeMap<SourceId, bool>>);

/// # Simulated time
///
/// Each of these calls, but for `simulated`, `run_until_idle` and `run_until`, fails with
/// [`Error::NotSimulated`] on a loop that runs on real time.
impl<S: 'static> EventLoop<S> {
    /// A loop whose clocks move only when told to. Descriptors, signals and
    /// children stay real.
    ///
    /// Unless it has an [error hook](Self::set_error_hook), a handler's failure fails the call
    /// that ran it, with [`Error::Failed`].
    ///
    /// It starts at 2025-01-01T00:00:00Z, an hour after boot, with a boot offset of zero.
    ///
    /// ```
    /// use std::time::Duration;
    /// use sdevent::{Accuracy, EventLoop};
    ///
    /// const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    /// let ev = EventLoop::<u32>::simulated()?;
    /// let _backup = ev.every(DAY, Accuracy::DEFAULT).attach(|backups, _, _| {
    ///     *backups += 1;
    ///     Ok(())
    /// })?;
    ///
    /// let mut backups = 0;
    /// ev.advance(&mut backups, 30 * DAY)?;
    /// assert_eq!(backups, 30);
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn simulated() -> Result<Self> {
        Self::with_time(Timekeeper::simulated())
    }

    /// Whether the loop's time is simulated.
    pub fn is_simulated(&self) -> bool {
        self.core.time.is_simulated()
    }

    /// Runs handlers until none is ready, or the loop has finished. It never waits.
    ///
    /// # Errors
    /// [`Error::NeverIdle`] after 100,000 handlers plus 8 for each source, and those of [`run`](Self::run).
    pub fn run_until_idle(&self, state: &mut S) -> Result<()> {
        for _ in 0..RUNS_AT_ONE_INSTANT + RUNS_PER_SOURCE * self.core.count_nodes() {
            self.core.needs_another_poll.set(false);
            let ran = self.run_once(state, Some(Duration::ZERO))?;
            if !ran && !self.core.needs_another_poll.get() || self.state() == State::Finished {
                return Ok(());
            }
        }
        Err(Error::NeverIdle)
    }

    /// Runs handlers until `done`, for a test that waits for a thread, a child or the
    /// network. The `timeout` is real, and simulated time stands still.
    ///
    /// ```
    /// use std::process::Command;
    /// use std::time::Duration;
    ///
    /// let ev = sdevent::EventLoop::<bool>::simulated()?;
    /// ev.spawn(&mut Command::new("true")).once(|ended, _, _| Ok(*ended = true))?;
    /// ev.run_until(&mut false, Duration::from_secs(60), |ended| *ended)?;
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TimedOut`]; [`Error::Finished`] if the loop exits first; and those of [`run`](Self::run).
    pub fn run_until(
        &self,
        state: &mut S,
        timeout: Duration,
        mut done: impl FnMut(&S) -> bool,
    ) -> Result<()> {
        let start = Instant::now();
        while !done(state) {
            let left = timeout.checked_sub(start.elapsed());
            self.run_once(state, Some(left.ok_or(Error::TimedOut)?.min(ASKS_EVERY)))?;
        }
        Ok(())
    }

    /// Lets `duration` pass as a running loop would see it: the clocks jump from
    /// one wake-up to the next, and handlers run at each. It ends with a poll, so
    /// every timer whose time has come has then run.
    ///
    /// Time stands still while another thread is [at work](crate::kind::Control::set_working)
    /// for a source, so that a test runs alike however long that work takes.
    ///
    /// # Errors
    /// Those of [`run_until_idle`](Self::run_until_idle).
    pub fn advance(&self, state: &mut S, duration: Duration) -> Result<()> {
        self.core.check_open()?;
        let now = || self.core.time.read(ClockId::Monotonic);
        self.simulated_time()?;
        let end = now()
            .saturating_add(micros_rounded_up(duration))
            .min(NEVER - 1);
        loop {
            self.run_until_idle(state)?;
            let finished = self.state() == State::Finished;
            if !finished && self.core.working.get() > 0 {
                self.run_once(state, Some(ASKS_EVERY))?;
                continue;
            }
            let left = end.saturating_sub(now());
            let next = if finished {
                NEVER
            } else {
                self.time_to_wake_up(|_| true)
            };
            if left == 0 && next > 0 {
                return Ok(());
            }
            self.simulated_time()?.advance(left.min(next));
            if next <= left {
                self.core.wakeups.borrow_mut().push(now());
            }
            if finished {
                return Ok(());
            }
        }
    }

    /// Moves every clock forward without running anything, as when the loop is
    /// stalled. A handler can call it to seem slow.
    pub fn elapse(&self, duration: Duration) -> Result<()> {
        self.simulated_time()
            .map(|time| time.advance(micros_rounded_up(duration)))
    }

    /// Suspends the machine for `duration`, or until a timer on an alarm clock
    /// wakes it. The monotonic clock stands still. Returns how long it slept.
    /// Handlers, those of clock-change sources too, run when the loop next does.
    pub fn suspend(&self, duration: Duration) -> Result<Duration> {
        self.simulated_time()?;
        let slept = self
            .time_to_wake_up(ClockId::is_alarm)
            .min(micros_rounded_up(duration));
        self.simulated_time()?.suspend(slept);
        self.announce_clock_change();
        Ok(Duration::from_micros(slept))
    }

    /// Sets the wall clock, forwards or back. Handlers, those of clock-change
    /// sources too, run when the loop next does.
    pub fn set_wall_clock(&self, time: impl Into<Timestamp<Realtime>>) -> Result<()> {
        let time = time.into().as_micros();
        self.simulated_time()?.set_realtime(time);
        self.announce_clock_change();
        Ok(())
    }

    /// Sets where in each minute coalesced wake-ups fall, which a real loop takes from the boot id.
    pub fn set_boot_offset(&self, offset: Duration) -> Result<()> {
        self.simulated_time()?;
        self.core.time.set_boot_offset(BootOffset::new(offset));
        Ok(())
    }

    /// The times at which timers, rate limits and the watchdog have woken the
    /// loop during [`advance`](Self::advance), since this was last called.
    pub fn take_wakeups(&self) -> Result<Vec<Timestamp>> {
        self.simulated_time()?;
        Ok(self
            .core
            .wakeups
            .take()
            .into_iter()
            .map(Timestamp::from_micros)
            .collect())
    }

    fn simulated_time(&self) -> Result<&SimulatedTime> {
        self.core.check_exists()?;
        let time = self.core.time.simulation().ok_or(Error::NotSimulated)?;
        // A test expects `now` to follow the move; a handler expects it to stand still.
        if !self.core.is_running.get() {
            self.core.time.forget_readings();
        }
        Ok(time)
    }

    /// How long until one of the chosen clocks wakes the loop, or [`NEVER`].
    fn time_to_wake_up(&self, chosen: impl Fn(ClockId) -> bool) -> u64 {
        let times = self.core.wake_times(usize::MAX).unwrap_or_default();
        let clocks = ClockId::ALL
            .into_iter()
            .zip(times)
            .filter(|&(clock, time)| chosen(clock) && time != NEVER);
        clocks
            .map(|(clock, time)| time.saturating_sub(self.core.time.read(clock)))
            .min()
            .unwrap_or(NEVER)
    }

    fn announce_clock_change(&self) {
        if let Some(watchers) = self.find_shared::<ClockWatchers>() {
            for (&id, has_jumped) in watchers.0.borrow_mut().iter_mut() {
                *has_jumped = true;
                self.core
                    .find(id)
                    .inspect(|node| self.core.request_check(node));
            }
        }
    }
}
