//! A loop's view of time, real or simulated.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Duration;

use crate::{BootOffset, ClockId, NEVER, ProgramClocks, Reading, SimulatedTime, Window};

/// The most that the kernel's coarse clock is taken to lag: two ticks at its lowest rate.
const COARSE_LAG: u64 = 20_000;

/// Reads the clocks for one loop and remembers the current iteration's readings.
///
/// A clock is read at its first use after a [`tick`](Self::tick), so an
/// iteration that does not ask for the time pays nothing for it.
#[derive(Debug, Default)]
pub struct Timekeeper<C> {
    readings: [Cell<u64>; ClockId::ALL.len()],
    /// A bit for each clock whose reading is this iteration's.
    kept: Cell<u8>,
    ticked: Cell<bool>,
    simulated: Option<SimulatedTime>,
    offset: Cell<Option<BootOffset>>,
    clocks: PhantomData<C>,
}

impl<C: ProgramClocks> Timekeeper<C> {
    /// Follows the real clocks.
    pub fn real() -> Self {
        Self::default()
    }

    /// Follows simulated clocks, with a boot offset of zero.
    pub fn simulated() -> Self {
        Self {
            simulated: Some(SimulatedTime::default()),
            offset: Cell::new(Some(BootOffset::default())),
            ..Self::real()
        }
    }

    /// Whether the clocks are simulated.
    #[inline]
    pub fn is_simulated(&self) -> bool {
        self.simulated.is_some()
    }

    /// The simulated clocks, to be moved.
    pub fn simulation(&self) -> Option<&SimulatedTime> {
        self.simulated.as_ref()
    }

    /// Makes [`now`](Self::now) read the clocks again.
    #[inline]
    pub fn forget_readings(&self) {
        self.kept.set(0);
    }

    /// Starts a new iteration's time.
    #[inline]
    pub fn tick(&self) {
        self.forget_readings();
        self.ticked.set(true);
    }

    /// Whether there has been a [`tick`](Self::tick).
    #[inline]
    pub fn has_ticked(&self) -> bool {
        self.ticked.get()
    }

    /// The iteration's time. Before the first tick, every call reads afresh.
    #[inline]
    pub fn now(&self, clock: ClockId) -> u64 {
        self.kept(clock)
            .unwrap_or_else(|| self.read_and_keep(clock))
    }

    /// The iteration's time, if it has been read.
    #[inline]
    pub fn kept(&self, clock: ClockId) -> Option<u64> {
        (self.kept.get() & 1 << clock as u8 != 0).then(|| self.readings[clock as usize].get())
    }

    #[inline(never)]
    fn read_and_keep(&self, clock: ClockId) -> u64 {
        let reading = if clock.is_alarm() {
            self.now(clock.base())
        } else {
            self.read(clock)
        };
        self.readings[clock as usize].set(reading);
        self.kept
            .update(|kept| kept | u8::from(self.has_ticked()) << clock as u8);
        reading
    }

    /// Whether the iteration's monotonic time has reached `deadline`. While that is
    /// still far off, the coarse clock tells so at a fifth of the cost.
    #[inline]
    pub fn has_reached(&self, deadline: u64) -> bool {
        let may_have =
            self.is_simulated() || C::read_coarse().rounded_down() + COARSE_LAG >= deadline;
        may_have && self.now(ClockId::Monotonic) >= deadline
    }

    /// A fresh reading, rounded down so that no deadline seems due too soon.
    #[inline]
    pub fn read(&self, clock: ClockId) -> u64 {
        self.read_exactly(clock).rounded_down()
    }

    /// The time `delay` from this moment, rounded up; `None` if that is never.
    #[inline]
    pub fn after(&self, clock: ClockId, delay: Duration) -> Option<u64> {
        let now @ Reading { micros, nanos } = self.read_exactly(clock);
        // Rounding up would make a timer without delay miss the very next poll.
        if delay.is_zero() {
            return Some(now.rounded_down());
        }
        #[allow(
            clippy::manual_div_ceil,
            reason = "`div_ceil` takes a second multiplication"
        )]
        let fraction = (nanos + delay.subsec_nanos() + 999) / 1000;
        let time = micros
            .checked_add(delay.as_secs().checked_mul(1_000_000)?)?
            .checked_add(fraction.into());
        time.filter(|&time| time != NEVER)
    }

    #[inline]
    fn read_exactly(&self, clock: ClockId) -> Reading {
        if let Some(simulated) = &self.simulated {
            let micros = simulated.read(clock);
            return Reading { micros, nanos: 0 };
        }
        C::read(clock)
    }

    /// When to wake up for `window`.
    pub fn sleep_between(&self, window: Window) -> u64 {
        self.boot_offset().sleep_between(window)
    }

    /// The boot offset, which is looked up at first use.
    pub fn boot_offset(&self) -> BootOffset {
        let offset = self.offset.get().unwrap_or_else(C::boot_offset);
        self.set_boot_offset(offset);
        offset
    }

    /// Replaces the boot offset.
    pub fn set_boot_offset(&self, offset: BootOffset) {
        self.offset.set(Some(offset));
    }
}
