//! Descriptors, and the epoll calls that take them by number.
//!
//! A program may close a watched descriptor behind the loop's back, so these
//! calls never claim that one is open. None reads, writes or closes it.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr::null;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

use super::checked;

/// Moves a new descriptor out of the way of a closed stdin, stdout or stderr,
/// which the program may write to or reopen at any time.
pub(crate) fn above_stdio(fd: OwnedFd) -> Result<OwnedFd> {
    if fd.as_raw_fd() > 2 {
        Ok(fd)
    } else {
        fcntl_dupfd_cloexec(&fd, 3)
    }
}

/// An operation on an epoll set's entry.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Control {
    Add,
    Modify,
    Delete,
}

#[inline(always)]
pub(crate) fn epoll_control(
    set: BorrowedFd<'_>,
    control: Control,
    fd: RawFd,
    events: u32,
    token: u64,
) -> Result<()> {
    if fd < 0 {
        return Err(Errno::BADF);
    }
    // SAFETY: it is not -1, and only its number is used: the kernel checks that it is open.
    let fd = unsafe { BorrowedFd::borrow_raw(fd) };
    let (token, events) = (
        epoll::EventData::new_u64(token),
        epoll::EventFlags::from_bits_retain(events),
    );
    match control {
        Control::Add => epoll::add(set, fd, token, events),
        Control::Modify => epoll::modify(set, fd, token, events),
        Control::Delete => epoll::delete(set, fd),
    }
}

/// Replaces `events` with as many as fit in its capacity.
#[inline(always)]
pub(crate) fn epoll_wait(
    set: BorrowedFd<'_>,
    events: &mut Vec<epoll::Event>,
    timeout: Option<Duration>,
) -> Result<()> {
    events.clear();
    let timeout = match timeout {
        None => None,
        Some(Duration::ZERO) => Some(&Timespec {
            tv_sec: 0,
            tv_nsec: 0,
        }),
        Some(timeout) => return epoll_wait_for(set, events, timeout),
    };
    epoll::wait(set, spare_capacity(events), timeout).map(drop)
}

/// Valgrind and older seccomp filters refuse `epoll_pwait2`, which leaves whole milliseconds.
fn epoll_wait_for(
    set: BorrowedFd<'_>,
    events: &mut Vec<epoll::Event>,
    timeout: Duration,
) -> Result<()> {
    static REFUSED: AtomicBool = AtomicBool::new(false);
    if !REFUSED.load(Relaxed) {
        match epoll_pwait2(set, events, timeout) {
            Err(Errno::NOSYS | Errno::PERM) => REFUSED.store(true, Relaxed),
            result => return result,
        }
    }
    let longest = Duration::from_millis(i32::MAX as u64);
    let timeout = Timespec::try_from(timeout.min(longest)).ok();
    epoll::wait(set, spare_capacity(events), timeout.as_ref()).map(drop)
}

/// rustix would round the timeout up to a millisecond.
fn epoll_pwait2(
    set: BorrowedFd<'_>,
    events: &mut Vec<epoll::Event>,
    timeout: Duration,
) -> Result<()> {
    let timeout = [
        i64::try_from(timeout.as_secs()).unwrap_or(i64::MAX),
        timeout.subsec_nanos().into(),
    ];
    let room = i32::try_from(events.capacity()).unwrap_or(i32::MAX);
    // SAFETY: the buffer has room for `room` events, which have the kernel's
    // layout, and the kernel's timespec is two `i64` on every architecture.
    let count = checked(unsafe {
        libc::syscall(
            libc::SYS_epoll_pwait2,
            set.as_raw_fd(),
            events.as_mut_ptr(),
            room,
            timeout.as_ptr(),
            null::<()>(),
            0_usize,
        )
    })?;
    // SAFETY: the kernel has written that many events.
    unsafe { events.set_len(count as usize) };
    Ok(())
}

/// `poll` without waiting.
pub(crate) fn poll_at_once(fds: &mut [libc::pollfd]) -> Result<()> {
    // SAFETY: the slice is valid for writing, and the kernel checks the descriptors.
    checked(unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, 0) }).map(drop)
}
