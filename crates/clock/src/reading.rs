//! Where real time comes from.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use crate::{BootOffset, ClockId};

/// The clocks as the rest of the program sees them. Under libfaketime, that is not as the kernel does.
pub trait ProgramClocks: Default {
    /// The time on `clock`.
    fn read(clock: ClockId) -> Reading;

    /// The monotonic time at the kernel's last tick, which is cheaper.
    fn read_coarse() -> Reading;

    /// This machine's offset, which the first call reads from a file.
    fn boot_offset() -> BootOffset {
        BootOffset::of_this_boot()
    }

    /// Makes a timerfd fire once `delay`, which is not zero, has passed on these clocks.
    ///
    /// # Errors
    /// Those of `timerfd_settime`.
    fn set_timer_after(timer: BorrowedFd<'_>, delay: Duration) -> rustix::io::Result<()>;
}

/// A clock's time, to the nanosecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    pub(crate) micros: u64,
    /// Those beyond `micros`. They are left undivided, so that a deadline takes one division.
    pub(crate) nanos: u32,
}

impl Reading {
    /// The time that a `timespec` with these fields holds.
    #[inline]
    pub fn new(seconds: u64, nanos: u32) -> Self {
        let micros = seconds * 1_000_000;
        Self { micros, nanos }
    }

    #[inline]
    pub(crate) fn rounded_down(self) -> u64 {
        self.micros + u64::from(self.nanos / 1000)
    }
}
