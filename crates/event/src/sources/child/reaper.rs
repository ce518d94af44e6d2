//! Reaping a process whose source has gone, without holding the loop up.

use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::kind::{Cause, Control, Kind};
use crate::{EventLoop, Events, Origin, Outcome, Priority, Result, Source, SourceKind, sys};

/// Reaps the process if it has ended. Returns whether it is gone.
pub(super) fn try_reap(pidfd: RawFd) -> bool {
    !matches!(
        sys::process::wait(pidfd, libc::WEXITED | libc::WNOHANG),
        Ok(None)
    )
}

/// Blocks until the process has ended, and reaps it.
pub(super) fn wait_until_reaped(pidfd: BorrowedFd<'_>) {
    // With a non-blocking pidfd, `waitid` does not wait.
    while let Err(Errno::AGAIN) = sys::process::wait(pidfd.as_raw_fd(), libc::WEXITED) {
        _ = poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], None);
    }
}

/// A helper that waits for the process to end.
pub(super) struct Reaper<P: AsFd> {
    pidfd: P,
    /// The process has been killed and not yet reaped, so a loop that ends first waits for it.
    is_dying: Cell<bool>,
    origin: Origin,
}

impl<P: AsFd + 'static> Reaper<P> {
    pub(super) fn start(ev: &EventLoop, pidfd: P, is_dying: bool, origin: Origin) {
        let reaper = Self {
            pidfd,
            is_dying: Cell::new(is_dying),
            origin,
        };
        _ = ev.add_helper(reaper, Priority::NORMAL).map(Source::float);
    }

    fn try_reap(&self, reaper: &Control<Self>) {
        if try_reap(self.pidfd.as_fd().as_raw_fd()) {
            self.is_dying.set(false);
            reaper.remove();
        }
    }
}

impl<P: AsFd + 'static> Kind for Reaper<P> {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("reaper");

    fn started(&self, reaper: &Control<Self>) -> Result<()> {
        // A tracer can hold a dead process, whose pidfd stays readable.
        if reaper
            .watch(&self.pidfd, Events::IN | Events::EDGE)
            .is_err()
        {
            // Without room in epoll, it tries whenever the loop is awake.
            reaper.request_flush();
        }
        Ok(())
    }

    fn notice(&self, reaper: &Control<Self>, _: Cause) -> Result<()> {
        self.try_reap(reaper);
        Ok(())
    }

    fn flush(&self, reaper: &Control<Self>) -> Outcome {
        self.try_reap(reaper);
        reaper.request_flush();
        Ok(())
    }

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        Ok(())
    }
}

impl<P: AsFd> Drop for Reaper<P> {
    fn drop(&mut self) {
        match self.origin.is_here() {
            true if self.is_dying.get() => wait_until_reaped(self.pidfd.as_fd()),
            true => _ = try_reap(self.pidfd.as_fd().as_raw_fd()),
            false => {}
        }
    }
}
