//! The kernel timer that wakes a loop for one clock.

use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::time::{
    DynamicClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    clock_gettime, clock_gettime_dynamic, timerfd_create, timerfd_settime,
};

use crate::{ClockId, NEVER, ProgramClocks, Reading};

/// A timerfd that knows the time it holds, so it is never set to it again.
#[derive(Debug)]
pub struct Timerfd<C> {
    fd: OwnedFd,
    clock: ClockId,
    armed: u64,
    clocks: PhantomData<C>,
}

impl<C: ProgramClocks> Timerfd<C> {
    /// Opens a disarmed timer. `relocate` may move it to another descriptor.
    ///
    /// # Errors
    /// For an alarm clock, `EOPNOTSUPP` if the machine has no real-time clock
    /// and `EPERM` without `CAP_WAKE_ALARM`. Otherwise those of `timerfd_create`.
    pub fn open(clock: ClockId, relocate: impl FnOnce(OwnedFd) -> Result<OwnedFd>) -> Result<Self> {
        // The kernel creates alarm timers that it could never fire.
        let readable = |clock| clock_gettime_dynamic(clock).map_err(|_| Errno::OPNOTSUPP);
        let id =
            match clock {
                ClockId::Realtime => TimerfdClockId::Realtime,
                ClockId::Monotonic => TimerfdClockId::Monotonic,
                ClockId::Boottime => TimerfdClockId::Boottime,
                ClockId::RealtimeAlarm => readable(DynamicClockId::RealtimeAlarm)
                    .map(|_| TimerfdClockId::RealtimeAlarm)?,
                ClockId::BoottimeAlarm => readable(DynamicClockId::BoottimeAlarm)
                    .map(|_| TimerfdClockId::BoottimeAlarm)?,
            };
        let fd = timerfd_create(id, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        Ok(Self {
            fd: relocate(fd)?,
            clock,
            armed: NEVER,
            clocks: PhantomData,
        })
    }

    /// The time it will fire at, or [`NEVER`].
    #[inline]
    pub fn armed(&self) -> u64 {
        self.armed
    }

    /// Makes it fire at `time`, and forgets an earlier expiry.
    ///
    /// # Errors
    /// Those of `timerfd_settime`.
    pub fn arm(&mut self, time: u64) -> Result<()> {
        if time != self.armed {
            match self.faked_reading().filter(|_| time != NEVER) {
                // libfaketime translates a delay for every clock, but a time only for the wall clock.
                Some(now) => {
                    let delay = Duration::from_micros(time.saturating_sub(now).max(1));
                    C::set_timer_after(self.fd.as_fd(), delay)?;
                }
                None => self.set(time, TimerfdTimerFlags::ABSTIME)?,
            }
            self.armed = time;
        }
        Ok(())
    }

    /// Records that it has fired, so that arming it for the same time works.
    pub fn fired(&mut self) {
        self.armed = NEVER;
    }

    /// Makes a realtime timer readable whenever the wall clock is set. Reading
    /// it then fails with `ECANCELED`, once for each change.
    ///
    /// # Errors
    /// Those of `timerfd_settime`.
    pub fn watch_clock_changes(&self) -> Result<()> {
        self.set(
            NEVER - 1,
            TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET,
        )
    }

    /// The program's reading of the clock, if it does not fall between two of the kernel's.
    fn faked_reading(&self) -> Option<u64> {
        let id = match self.clock {
            ClockId::Realtime | ClockId::RealtimeAlarm => rustix::time::ClockId::Realtime,
            ClockId::Monotonic => rustix::time::ClockId::Monotonic,
            ClockId::Boottime | ClockId::BoottimeAlarm => rustix::time::ClockId::Boottime,
        };
        let kernels = || {
            let time = clock_gettime(id);
            Reading::new(time.tv_sec as u64, time.tv_nsec as u32)
        };
        let (before, reading, after) = (kernels(), C::read(self.clock), kernels());
        // A clock that was set back in between proves nothing.
        (before <= after && !(before..=after).contains(&reading)).then_some(reading.rounded_down())
    }

    fn set(&self, time: u64, flags: TimerfdTimerFlags) -> Result<()> {
        let zero = Timespec::default();
        let it_value = match time {
            NEVER => zero,
            // A zero would disarm it.
            0 => Timespec { tv_nsec: 1, ..zero },
            _ => Timespec {
                tv_sec: (time / 1_000_000) as _,
                tv_nsec: (time % 1_000_000 * 1000) as _,
            },
        };
        timerfd_settime(
            &self.fd,
            flags,
            &Itimerspec {
                it_interval: zero,
                it_value,
            },
        )
        .map(drop)
    }
}

impl<C> AsFd for Timerfd<C> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
