//! The kernel's clocks, which a test can have run ahead.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::time::{self as kernel, Itimerspec, TimerfdTimerFlags, timerfd_settime};
use sdevent_clock::{ClockId, ProgramClocks, Reading};

pub(crate) type Timekeeper = sdevent_clock::Timekeeper<Ahead<0>>;

#[derive(Default)]
pub(crate) struct Ahead<const SECONDS: u64>;

impl<const SECONDS: u64> ProgramClocks for Ahead<SECONDS> {
    fn read(clock: ClockId) -> Reading {
        let time = kernel::clock_gettime(match clock.base() {
            ClockId::Realtime => kernel::ClockId::Realtime,
            ClockId::Monotonic => kernel::ClockId::Monotonic,
            _ => kernel::ClockId::Boottime,
        });
        Reading::new(time.tv_sec as u64 + SECONDS, time.tv_nsec as u32)
    }

    fn read_coarse() -> Reading {
        Self::read(ClockId::Monotonic)
    }

    fn set_timer_after(timer: BorrowedFd<'_>, delay: Duration) -> rustix::io::Result<()> {
        let setting = Itimerspec {
            it_interval: Default::default(),
            it_value: delay.try_into().unwrap(),
        };
        timerfd_settime(timer, TimerfdTimerFlags::empty(), &setting).map(drop)
    }
}
