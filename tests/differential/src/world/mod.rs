//! The real descriptors, signals, processes and time that a program's sources watch.
//!
//! Each call here returns only once its effect can be seen, so a trace does not
//! depend on how the kernel schedules anything.

pub(crate) mod channel;
pub(crate) mod child;
pub(crate) mod files;
pub(crate) mod pressure;
pub(crate) mod signals;
pub(crate) mod stopwatch;

use std::os::fd::RawFd;
use std::time::Duration;

/// The events that `fd` has now, out of `wanted` and those always reported.
pub(crate) fn events(fd: RawFd, wanted: i16) -> i16 {
    events_within(fd, wanted, Duration::ZERO)
}

/// The same, but waits up to `timeout` for there to be any.
pub(crate) fn events_within(fd: RawFd, wanted: i16, timeout: Duration) -> i16 {
    let mut entry = libc::pollfd {
        fd,
        events: wanted,
        revents: 0,
    };
    // SAFETY: the pointer is to one entry.
    unsafe { libc::poll(&mut entry, 1, timeout.as_millis() as i32) };
    entry.revents
}

/// How many descriptors are open. No program comes near the highest one looked at.
pub(crate) fn open_descriptors() -> usize {
    (0..96)
        .filter(|&fd| events(fd, 0) != libc::POLLNVAL)
        .count()
}
