//! The crate's only unsafe code: the calls that go through the C library, where rustix would go
//! straight to the kernel. A program under libfaketime takes its deadlines from there.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use rustix::io::{Errno, Result};

use crate::ClockId;

/// The clock as the rest of the program sees it: its whole seconds in microseconds, and the
/// nanoseconds beyond them. Those are left undivided, so that a deadline takes one division.
#[inline]
pub(crate) fn read_clock(clock: ClockId) -> (u64, u32) {
    read(match clock {
        // std knows how to get past the year 2038.
        ClockId::Realtime | ClockId::RealtimeAlarm if size_of::<libc::timespec>() < 16 => {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            return split(time.as_secs(), time.subsec_nanos());
        }
        ClockId::Realtime | ClockId::RealtimeAlarm => libc::CLOCK_REALTIME,
        ClockId::Monotonic => libc::CLOCK_MONOTONIC,
        ClockId::Boottime | ClockId::BoottimeAlarm => libc::CLOCK_BOOTTIME,
    })
}

/// The monotonic clock at the kernel's last tick, in microseconds.
#[inline]
pub(crate) fn read_coarse_clock() -> u64 {
    rounded_down(read(libc::CLOCK_MONOTONIC_COARSE))
}

#[inline]
fn read(clock: libc::clockid_t) -> (u64, u32) {
    // SAFETY: the struct holds only numbers, and outlives the call, which cannot fail for our clocks.
    let time = unsafe {
        let mut time = zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    // Only a faked clock can be negative.
    split(time.tv_sec.max(0) as u64, time.tv_nsec as u32)
}

#[inline]
pub(crate) fn split(seconds: u64, nanos: u32) -> (u64, u32) {
    (seconds * 1_000_000, nanos)
}

#[inline]
pub(crate) fn rounded_down((micros, nanos): (u64, u32)) -> u64 {
    micros + u64::from(nanos / 1000)
}

/// Makes a timerfd fire once `delay` has passed as the rest of the program sees time.
pub(crate) fn set_timer_after(timer: BorrowedFd<'_>, delay: Duration) -> Result<()> {
    // A zero would disarm it.
    let delay = delay.max(Duration::from_micros(1));
    // SAFETY: the struct holds only numbers, and outlives the call.
    let result = unsafe {
        let mut setting: libc::itimerspec = zeroed();
        setting.it_value.tv_sec = delay.as_secs().min(i32::MAX as u64) as _;
        setting.it_value.tv_nsec = delay.subsec_nanos() as _;
        libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, null_mut())
    };
    if result < 0 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    Ok(())
}
