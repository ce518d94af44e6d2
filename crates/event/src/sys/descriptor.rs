//! Descriptors, and the epoll calls that take them by number.
//!
//! A program may close a watched descriptor behind the loop's back, so these
//! calls never claim that one is open. None reads, writes or closes it.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};

use super::{Descriptor, Uncancellable, checked};

/// Moves a new descriptor out of the way of a closed stdin, stdout or stderr,
/// which the program may write to or reopen at any time.
pub(crate) fn above_stdio(fd: OwnedFd) -> Result<OwnedFd> {
    if fd.as_raw_fd() > 2 {
        Ok(fd)
    } else {
        fcntl_dupfd_cloexec(Descriptor::from(fd), 3)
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

/// Replaces `events` with as many as fit in its capacity. A wait is a point of cancellation.
#[inline(always)]
pub(crate) fn epoll_wait(
    set: RawFd,
    events: &mut Vec<epoll::Event>,
    timeout: Option<Duration>,
) -> Result<()> {
    events.clear();
    let room = i32::try_from(events.capacity()).unwrap_or(i32::MAX);
    let count = match timeout {
        Some(Duration::ZERO) => {
            // SAFETY: it is not -1, and only its number is used: the kernel checks that it is open.
            let set = unsafe { BorrowedFd::borrow_raw(set) };
            return epoll::wait(set, spare_capacity(events), Some(&Timespec::default())).map(drop);
        }
        // SAFETY: the buffer has room for `room` events, which have the kernel's layout.
        None => checked(unsafe { cancellable::epoll_wait(set, events.as_mut_ptr(), room, -1) })?,
        // SAFETY: as above.
        Some(timeout) => unsafe { epoll_wait_for(set, events.as_mut_ptr(), room, timeout)? },
    };
    // SAFETY: the kernel has written that many events.
    unsafe { events.set_len(count as usize) };
    Ok(())
}

/// The C library's calls that `pthread_cancel` unwinds from.
mod cancellable {
    use std::ffi::{c_int, c_long};

    pub(super) const ASYNCHRONOUS: c_int = 1;

    unsafe extern "C-unwind" {
        pub(super) fn epoll_wait(
            set: c_int,
            events: *mut super::epoll::Event,
            room: c_int,
            millis: c_int,
        ) -> c_int;
        pub(super) fn pthread_setcanceltype(new: c_int, old: *mut c_int) -> c_int;
        pub(super) fn syscall(number: c_long, ...) -> c_long;
    }
}

/// Valgrind and older seccomp filters refuse `epoll_pwait2`, which leaves whole milliseconds.
///
/// # Safety
/// `events` has room for `room` events.
#[inline(never)]
unsafe fn epoll_wait_for(
    set: RawFd,
    events: *mut epoll::Event,
    room: i32,
    timeout: Duration,
) -> Result<i32> {
    static REFUSED: AtomicBool = AtomicBool::new(false);
    if !REFUSED.load(Relaxed) {
        let exact = [
            i64::try_from(timeout.as_secs()).unwrap_or(i64::MAX),
            timeout.subsec_nanos().into(),
        ];
        // SAFETY: the caller's promise, and the kernel's timespec is two `i64` on every architecture.
        // Not every C library wraps this call, so it is made cancellable as they do: this frame
        // owns nothing that a cancellation at any instruction could leave half done.
        let count = unsafe {
            let mut before = 0;
            cancellable::pthread_setcanceltype(cancellable::ASYNCHRONOUS, &mut before);
            let count = cancellable::syscall(
                libc::SYS_epoll_pwait2,
                set,
                events,
                room,
                exact.as_ptr(),
                null::<()>(),
                0_usize,
            );
            cancellable::pthread_setcanceltype(before, null_mut());
            count
        };
        match checked(count) {
            Err(Errno::NOSYS | Errno::PERM) => REFUSED.store(true, Relaxed),
            result => return result.map(|count| count as i32),
        }
    }
    let millis = i32::try_from(timeout.as_nanos().div_ceil(1_000_000)).unwrap_or(i32::MAX);
    // SAFETY: the caller's promise.
    checked(unsafe { cancellable::epoll_wait(set, events, room, millis) })
}

/// `poll` without waiting.
pub(crate) fn poll_at_once(fds: &mut [libc::pollfd]) -> Result<()> {
    let _uncancellable = Uncancellable::begin();
    // SAFETY: the slice is valid for writing, and the kernel checks the descriptors.
    checked(unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, 0) }).map(drop)
}
