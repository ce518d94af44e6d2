//! What kind of file a descriptor is, and what it is ready for.
//!
//! As in [`descriptor`](super::descriptor), a number is never taken to be open.

use std::io::IoSlice;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use rustix::fs::{FileType, Mode, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::{Errno, FdFlags, ReadWriteFlags, Result, fcntl_getfd, pwritev2, retry_on_intr};
use rustix::net::{SendFlags, SocketType, sockopt};

use super::descriptor::poll_at_once;
use crate::types::Events;

const STDERR: RawFd = 2;

/// A line this long fits in any pipe that has room at all.
const LONGEST_LINE: usize = libc::PIPE_BUF;

fn ask<T>(fd: RawFd, question: impl FnOnce(BorrowedFd<'_>) -> Result<T>) -> Result<T> {
    if fd < 0 {
        return Err(Errno::BADF);
    }
    // SAFETY: it is not -1, and only its number is used: the kernel checks that it is open.
    question(unsafe { BorrowedFd::borrow_raw(fd) })
}

fn file_type(fd: RawFd) -> Result<FileType> {
    ask(fd, |fd| fstat(fd)).map(|stat| FileType::from_raw_mode(stat.st_mode))
}

/// What a poll finds. Some files tell only one poll of `PRI`, so the caller must not drop that.
pub(crate) fn events_now(fd: RawFd, events: Events) -> Events {
    let mut polled = [libc::pollfd {
        fd,
        events: events.bits() as i16,
        revents: 0,
    }];
    _ = retry_on_intr(|| poll_at_once(&mut polled));
    Events::from_bits_truncate(polled[0].revents.cast_unsigned().into())
}

/// Whether a poll would report `fd`. It leaves out `PRI`, which some files tell only one poll of.
pub(crate) fn is_ready(fd: RawFd, events: Events) -> bool {
    !events.contains(Events::PRI) && !events_now(fd, events).is_empty()
}

/// Whether epoll can have refused `fd` for what it is, rather than for want of permission.
pub(crate) fn is_never_pollable(fd: RawFd) -> bool {
    use FileType::{BlockDevice, CharacterDevice, Directory, RegularFile};
    matches!(
        file_type(fd),
        Ok(RegularFile | Directory | CharacterDevice | BlockDevice)
    )
}

/// Whether `fd` is a stream socket that is not listening, or anything whose peer has hung up.
pub(crate) fn is_connection(fd: RawFd) -> bool {
    let is_stream = matches!(
        ask(fd, |fd| sockopt::socket_type(fd)),
        Ok(SocketType::STREAM | SocketType::SEQPACKET)
    );
    if is_stream {
        return ask(fd, |fd| sockopt::socket_acceptconn(fd)) == Ok(false);
    }
    // It has no peer, and asking could take an event that it tells only one poll of.
    if file_type(fd) == Ok(FileType::RegularFile) {
        return false;
    }
    // The writing end of a pipe reports an error in place of a hang-up.
    let events = events_now(fd, Events::RDHUP);
    events.intersects(Events::HUP | Events::RDHUP)
        || events.contains(Events::ERR) && file_type(fd) == Ok(FileType::Fifo)
}

/// Makes `fd` non-blocking, and returns whether it now is. It leaves out standard input, output and
/// error and their duplicates, since other processes share the flag.
///
/// # Errors
/// Those of `fcntl`.
pub fn make_non_blocking(fd: BorrowedFd<'_>) -> std::io::Result<bool> {
    let flags = fcntl_getfl(fd)?;
    if flags.contains(OFlags::NONBLOCK) {
        return Ok(true);
    }
    let identity = |fd| {
        ask(fd, |fd| fstat(fd))
            .ok()
            .map(|stat| (stat.st_dev, stat.st_ino))
    };
    let own = identity(fd.as_raw_fd());
    // A number that the process has filled since it started is closed on exec.
    let is_inherited = |stdio| {
        ask(stdio, |fd| fcntl_getfd(fd)).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC))
    };
    if (0..=STDERR).any(|stdio| identity(stdio) == own && is_inherited(stdio)) {
        return Ok(false);
    }
    fcntl_setfl(fd, flags | OFlags::NONBLOCK)?;
    Ok(true)
}

/// Writes one line to stderr if there is room for it at once. Returns whether there was.
///
/// It takes no lock, which a thread that is stuck writing might hold.
pub(crate) fn print_without_blocking(mut line: String) -> bool {
    line.truncate(line.floor_char_boundary(LONGEST_LINE - 1));
    line.push('\n');
    let bytes = line.as_bytes();
    let if_room = |stderr: BorrowedFd<'_>| match events_now(STDERR, Events::OUT) {
        Events::OUT => rustix::io::write(stderr, bytes),
        _ => Err(Errno::AGAIN),
    };
    let written = ask(STDERR, |stderr| match file_type(STDERR)? {
        FileType::Socket => {
            rustix::net::send(stderr, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
        }
        // Another process may fill a pipe between a poll and a write, but only newer kernels have this flag.
        FileType::Fifo => match pwritev2(
            stderr,
            &[IoSlice::new(bytes)],
            u64::MAX,
            ReadWriteFlags::NOWAIT,
        ) {
            Err(Errno::OPNOTSUPP) => if_room(stderr),
            written => written,
        },
        FileType::CharacterDevice => write_to_terminal(stderr, bytes),
        _ => if_room(stderr),
    });
    written == Ok(bytes.len())
}

/// A terminal says that it has room when it has any, and a blocking write then waits for the rest.
fn write_to_terminal(stderr: BorrowedFd<'_>, bytes: &[u8]) -> Result<usize> {
    if events_now(STDERR, Events::OUT) != Events::OUT {
        return Err(Errno::AGAIN);
    }
    let own_flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    if let Ok(own) = rustix::fs::open("/proc/self/fd/2", own_flags, Mode::empty()) {
        return rustix::io::write(own, bytes);
    }
    // Other processes share the flag, so it is the last resort, and is set only for this write.
    let flags = fcntl_getfl(stderr)?;
    fcntl_setfl(stderr, flags | OFlags::NONBLOCK)?;
    let written = rustix::io::write(stderr, bytes);
    fcntl_setfl(stderr, flags).and(written)
}
