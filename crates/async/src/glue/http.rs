//! hyper 1 on the loop's thread. An [`Async`] is a connection as it is, and [`Timer`] and [`Executor`] are the rest.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::{self, ReadBufCursor};
use sdevent::{Accuracy, Monotonic, Timestamp};
use send_wrapper::SendWrapper;

use crate::io::Async;
use crate::task::{current, spawn};
use crate::time::{Sleep, sleep, sleep_until};

const LONGEST_READ: usize = 64 * 1024;
const LONGEST_COPY: usize = 512;

/// hyper's timeouts are of seconds, and a busy server has thousands.
const ACCURACY: Accuracy = Accuracy::within(Duration::from_millis(1));

thread_local! {
    /// hyper's own buffer is not initialised, and only unsafe code could read into it.
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

impl<T: AsFd + io::Read> rt::Read for Async<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(LONGEST_READ, 0);
            let room = &mut buffer[..cursor.remaining().min(LONGEST_READ)];
            let count = ready!(AsyncRead::poll_read(self, cx, room))?;
            cursor.put_slice(&room[..count]);
            Poll::Ready(Ok(()))
        })
    }
}

impl<T: AsFd + io::Write> rt::Write for Async<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        AsyncWrite::poll_write(self, cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // The kernel takes longer over a vector than copying a short answer does.
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > LONGEST_COPY {
            return AsyncWrite::poll_write_vectored(self, cx, slices);
        }
        let (mut bytes, mut length) = ([0; LONGEST_COPY], 0);
        for slice in slices {
            bytes[length..][..slice.len()].copy_from_slice(slice);
            length += slice.len();
        }
        AsyncWrite::poll_write(self, cx, &bytes[..length])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_flush(self, cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_close(self, cx)
    }
}

/// Runs hyper's background work, such as HTTP/2 streams, as tasks with the priority of their connection's.
///
/// # Panics
/// If hyper uses it outside a task.
#[derive(Debug, Clone, Copy, Default)]
pub struct Executor;

impl<F: Future + 'static> rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        let task = spawn(async {
            future.await;
            Ok(())
        });
        task.expect("hyper runs inside a task").detach();
    }
}

/// Times hyper's timeouts on the loop's clock, be it simulated.
///
/// # Panics
/// If hyper uses it outside a task.
#[derive(Debug, Clone, Copy)]
pub struct Timer {
    /// Stands for the zero of the loop's clock. hyper only adds to what `now` gives it.
    zero: Instant,
}

impl Timer {
    /// A timer for the loop of whichever task uses it.
    pub fn new() -> Self {
        Self {
            zero: Instant::now(),
        }
    }
}

impl Default for Timer {
    fn default() -> Self {
        Self::new()
    }
}

impl rt::Timer for Timer {
    fn sleep(&self, delay: Duration) -> Pin<Box<dyn rt::Sleep>> {
        ThreadBound::boxed(sleep(delay))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        ThreadBound::boxed(sleep_until(Timestamp::ZERO + (deadline - self.zero)))
    }

    fn now(&self) -> Instant {
        let now = current::with(|current| Ok(current.task.ev().read_clock::<Monotonic>()));
        self.zero + (now.expect("hyper runs inside a task") - Timestamp::ZERO)
    }
}

/// hyper wants a sleep to be `Send`, but keeps it in the connection, which is not.
struct ThreadBound(SendWrapper<Sleep>);

impl ThreadBound {
    fn boxed(sleep: Sleep) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Self(SendWrapper::new(sleep.accuracy(ACCURACY))))
    }
}

impl Future for ThreadBound {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let slept = Pin::new(&mut *self.0).poll(cx);
        slept.map(|slept| slept.expect("hyper runs inside a task"))
    }
}

impl rt::Sleep for ThreadBound {}
