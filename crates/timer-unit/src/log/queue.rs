//! Writes to standard output and error on a thread, so that a stalled reader never stops the loop.
//!
//! One thread serves both, which keeps their lines in order when they lead to the same place.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use sdevent::Waker;

/// A wake-up that was asked for comes once fewer bytes than this wait.
const NEARLY_EMPTY: usize = 64 << 10;

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    pub(super) waker: Waker,
}

#[derive(Default)]
struct State {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    /// Includes the piece that is being written.
    bytes: usize,
    is_wake_up_wanted: bool,
}

impl Queue {
    pub(super) fn start() -> anyhow::Result<Arc<Self>> {
        let queue = Arc::new(Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            waker: Waker::new()?,
        });
        let shared = queue.clone();
        thread::Builder::new()
            .name("log".into())
            .spawn(move || shared.work())?;
        Ok(queue)
    }

    pub(super) fn push(&self, stream: Stream, lines: Vec<u8>) {
        let mut state = self.lock();
        state.bytes += lines.len();
        state.pieces.push_back((stream, lines));
        self.changed.notify_all();
    }

    /// Whether more than `limit` bytes wait. If so, the waker tells when to ask again.
    pub(super) fn exceeds(&self, limit: usize) -> bool {
        let mut state = self.lock();
        state.is_wake_up_wanted |= state.bytes > limit;
        state.bytes > limit
    }

    /// Waits for all to be written, and returns whether the reader has taken any meanwhile.
    pub(super) fn flush(&self, patience: Duration) -> bool {
        let state = self.lock();
        let before = state.bytes;
        let waited = self
            .changed
            .wait_timeout_while(state, patience, |state| state.bytes > 0);
        waited.is_ok_and(|(state, _)| state.bytes < before)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some((stream, lines)) = self.next() {
            // Jobs must go on when the reader has gone.
            let _ = match stream {
                Stream::Stdout => write_all(rustix::stdio::stdout(), &lines),
                Stream::Stderr => write_all(rustix::stdio::stderr(), &lines),
            };
            let mut state = self.lock();
            state.bytes -= lines.len();
            if state.bytes < NEARLY_EMPTY && std::mem::take(&mut state.is_wake_up_wanted) {
                self.waker.wake();
            }
            self.changed.notify_all();
        }
    }

    fn next(&self) -> Option<(Stream, Vec<u8>)> {
        let waited = self
            .changed
            .wait_while(self.lock(), |state| state.pieces.is_empty());
        waited.ok()?.pieces.pop_front()
    }
}

/// Unlike std's, this also serves a descriptor that another process has made non-blocking.
fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
