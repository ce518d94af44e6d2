//! The clocks by way of the C library, where rustix would go straight to the kernel.
//! A program under libfaketime takes its deadlines from there.

use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;
use std::time::{Duration, SystemTime};

use rustix::io::Result;
use sdevent_clock::{BootOffset, ClockId, ProgramClocks, Reading};

use super::{Uncancellable, checked};

/// How the loop reads time. The timer service reads it the same way.
pub type Timekeeper = sdevent_clock::Timekeeper<LibcClocks>;
pub(crate) type Timerfd = sdevent_clock::Timerfd<LibcClocks>;

/// The clocks that `clock_gettime(3)` gives.
#[derive(Debug, Default)]
pub struct LibcClocks;

impl ProgramClocks for LibcClocks {
    #[inline]
    fn read(clock: ClockId) -> Reading {
        read(match clock {
            // std knows how to get past the year 2038.
            ClockId::Realtime | ClockId::RealtimeAlarm if size_of::<libc::timespec>() < 16 => {
                let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                return Reading::new(time.as_secs(), time.subsec_nanos());
            }
            ClockId::Realtime | ClockId::RealtimeAlarm => libc::CLOCK_REALTIME,
            ClockId::Monotonic => libc::CLOCK_MONOTONIC,
            ClockId::Boottime | ClockId::BoottimeAlarm => libc::CLOCK_BOOTTIME,
        })
    }

    #[inline]
    fn read_coarse() -> Reading {
        read(libc::CLOCK_MONOTONIC_COARSE)
    }

    fn boot_offset() -> BootOffset {
        let _uncancellable = Uncancellable::begin();
        BootOffset::of_this_boot()
    }

    fn set_timer_after(timer: BorrowedFd<'_>, delay: Duration) -> Result<()> {
        // SAFETY: the struct holds only numbers, and outlives the call.
        let result = unsafe {
            let mut setting: libc::itimerspec = zeroed();
            setting.it_value.tv_sec = delay.as_secs().min(i32::MAX as u64) as _;
            setting.it_value.tv_nsec = delay.subsec_nanos() as _;
            libc::timerfd_settime(timer.as_raw_fd(), 0, &setting, null_mut())
        };
        checked(result).map(drop)
    }
}

#[inline]
fn read(clock: libc::clockid_t) -> Reading {
    // SAFETY: the struct holds only numbers, and outlives the call, which cannot fail for our clocks.
    let time = unsafe {
        let mut time = zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    // Only a faked clock can be negative.
    Reading::new(time.tv_sec.max(0) as u64, time.tv_nsec as u32)
}
