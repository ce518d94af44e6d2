//! A loop's view of time, real or simulated.

use std::time::Duration;

use rustix::time as kernel;

use crate::{BootOffset, ClockId, NEVER, SimulatedTime, Window, micros_rounded_up};

type Readings = [u64; ClockId::ALL.len()];

const UNREAD: Readings = [NEVER; _];

/// Reads the clocks for one loop and remembers the current iteration's readings.
///
/// A clock is read at its first use after a [`tick`](Self::tick), so an
/// iteration that does not ask for the time pays nothing for it.
#[derive(Debug)]
pub struct Timekeeper {
    /// The readings by clock; [`NEVER`] where there is none yet.
    readings: Readings,
    ticked: bool,
    simulated: Option<SimulatedTime>,
    offset: Option<BootOffset>,
}

impl Default for Timekeeper {
    fn default() -> Self {
        Self::real()
    }
}

impl Timekeeper {
    /// Follows the kernel's clocks.
    pub fn real() -> Self {
        Self {
            readings: UNREAD,
            ticked: false,
            simulated: None,
            offset: None,
        }
    }

    /// Follows simulated clocks, with a boot offset of zero.
    pub fn simulated() -> Self {
        Self {
            simulated: Some(SimulatedTime::default()),
            offset: Some(BootOffset::default()),
            ..Self::real()
        }
    }

    /// Whether the clocks are simulated.
    #[inline]
    pub fn is_simulated(&self) -> bool {
        self.simulated.is_some()
    }

    /// The simulated clocks, to be moved.
    pub fn simulation(&mut self) -> Option<&mut SimulatedTime> {
        self.simulated.as_mut()
    }

    /// Makes [`now`](Self::now) read the clocks again.
    pub fn forget_readings(&mut self) {
        self.readings = UNREAD;
    }

    /// Starts a new iteration's time.
    #[inline]
    pub fn tick(&mut self) {
        self.readings = UNREAD;
        self.ticked = true;
    }

    /// Whether there has been a [`tick`](Self::tick).
    pub fn has_ticked(&self) -> bool {
        self.ticked
    }

    /// The iteration's time. Before the first tick, every call reads afresh.
    #[inline]
    pub fn now(&mut self, clock: ClockId) -> u64 {
        self.kept(clock)
            .unwrap_or_else(|| self.read_and_keep(clock))
    }

    /// The iteration's time, if it has been read.
    #[inline]
    pub fn kept(&self, clock: ClockId) -> Option<u64> {
        Some(self.readings[clock as usize]).filter(|&reading| reading != NEVER)
    }

    #[inline(never)]
    fn read_and_keep(&mut self, clock: ClockId) -> u64 {
        let reading = self.kept(clock.base()).unwrap_or_else(|| self.read(clock));
        if self.ticked {
            self.readings[clock as usize] = reading;
            self.readings[clock.base() as usize] = reading;
        }
        reading
    }

    /// A fresh reading, rounded down so that no deadline seems due too soon.
    #[inline]
    pub fn read(&self, clock: ClockId) -> u64 {
        let time = self.since_epoch(clock);
        time.as_secs() * 1_000_000 + u64::from(time.subsec_micros())
    }

    /// The time `delay` from this moment, rounded up; `None` on overflow.
    #[inline]
    pub fn after(&self, clock: ClockId, delay: Duration) -> Option<u64> {
        // Rounding up would make a timer without delay miss the very next poll.
        if delay.is_zero() {
            return Some(self.read(clock));
        }
        Some(micros_rounded_up(
            self.since_epoch(clock).checked_add(delay)?,
        ))
        .filter(|&time| time != NEVER)
    }

    #[inline]
    fn since_epoch(&self, clock: ClockId) -> Duration {
        if let Some(simulated) = &self.simulated {
            return Duration::from_micros(simulated.read(clock));
        }
        let time = kernel::clock_gettime(match clock {
            ClockId::Realtime | ClockId::RealtimeAlarm => kernel::ClockId::Realtime,
            ClockId::Monotonic => kernel::ClockId::Monotonic,
            ClockId::Boottime | ClockId::BoottimeAlarm => kernel::ClockId::Boottime,
        });
        time.try_into().unwrap_or_default()
    }

    /// When to wake up for `window`.
    pub fn sleep_between(&mut self, window: Window) -> u64 {
        self.boot_offset().sleep_between(window)
    }

    /// The boot offset, which is looked up at first use.
    pub fn boot_offset(&mut self) -> BootOffset {
        *self.offset.get_or_insert_with(BootOffset::of_this_boot)
    }

    /// Replaces the boot offset.
    pub fn set_boot_offset(&mut self, offset: BootOffset) {
        self.offset = Some(offset);
    }
}
