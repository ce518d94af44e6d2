//! The adapter for anything that has a descriptor.

use std::future::poll_fn;
use std::os::fd::{AsFd, BorrowedFd};
use std::{fmt, io};

use sdevent::kind::make_non_blocking;

use super::access::{Access, Habit, check_ready};
use super::readiness::{Direction, Place, Readiness};

/// A socket, pipe, terminal or device that tasks can wait for, at their own priorities.
///
/// It has futures-io's `AsyncRead` and `AsyncWrite` where `T` has `Read` and `Write`, and so has
/// `&Async<T>` where `&T` has, for one reader and one writer at a time. Closing it as an
/// `AsyncWrite` shuts down a socket's writing half. For any other call there is
/// [`read_with`](Self::read_with), which any number of tasks may await at once.
///
/// After 64 reads or 64 writes that did not have to wait, it makes the task let others run.
///
/// # Errors
/// Besides the descriptor's own, waiting fails outside a task, and if the descriptor has a source in the loop.
pub struct Async<T> {
    // Leaves the loop before the descriptor is closed.
    readiness: Readiness,
    /// It is standard input, output or error, and has to be asked before each call.
    would_block_thread: bool,
    habit: Habit,
    object: T,
}

impl<T: AsFd + 'static> Async<T> {
    /// Makes the descriptor non-blocking, unless it is standard input, output or error, which other
    /// processes share. Those work all the same. A regular file is always ready, and may block.
    ///
    /// # Errors
    /// Those of `fcntl`.
    pub fn new(object: T) -> io::Result<Self> {
        Ok(Self {
            would_block_thread: !make_non_blocking(object.as_fd())?,
            ..Self::non_blocking(object)
        })
    }

    /// For a descriptor that is known to be so.
    pub(super) fn non_blocking(object: T) -> Self {
        Self {
            readiness: Readiness::default(),
            would_block_thread: false,
            habit: Habit::of::<T>(),
            object,
        }
    }
}

impl<T: AsFd> Async<T> {
    /// The object.
    pub fn get_ref(&self) -> &T {
        &self.object
    }

    /// Takes the descriptor out of the loop and returns the object, still non-blocking.
    pub fn into_inner(self) -> T {
        self.object
    }

    /// Waits until a read would not block.
    pub async fn readable(&self) -> io::Result<()> {
        self.read_with(|object| check_ready(object, Direction::Read))
            .await
    }

    /// Waits until a write would not block.
    pub async fn writable(&self) -> io::Result<()> {
        self.write_with(|object| check_ready(object, Direction::Write))
            .await
    }

    /// Calls `read`, and again whenever the descriptor becomes readable, until it does not return `WouldBlock`.
    ///
    /// ```
    /// use std::os::unix::net::UnixDatagram;
    /// use sdevent_async::Async;
    ///
    /// sdevent_async::run(async |_| {
    ///     let (ours, theirs) = UnixDatagram::pair()?;
    ///     let (socket, mut buffer) = (Async::new(ours)?, [0; 64]);
    ///     theirs.send(b"ping")?;
    ///     let length = socket.read_with(|socket| socket.recv(&mut buffer)).await?;
    ///     Ok(assert_eq!(&buffer[..length], b"ping"))
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
    /// ```
    pub async fn read_with<R>(&self, read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.retry(Direction::Read, read).await
    }

    /// As [`read_with`](Self::read_with), for writing.
    pub async fn write_with<R>(&self, write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.retry(Direction::Write, write).await
    }

    async fn retry<R>(
        &self,
        direction: Direction,
        mut call: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut place = Place::new(self.readiness.side(direction));
        poll_fn(|cx| {
            let call = |object: &mut &T| call(object);
            self.shared().poll(cx, direction, Some(&mut place), call)
        })
        .await
    }

    #[inline]
    pub(super) fn shared(&self) -> Access<'_, &T> {
        Access {
            readiness: &self.readiness,
            would_block_thread: self.would_block_thread,
            habit: self.habit,
            object: &self.object,
        }
    }

    #[inline]
    pub(super) fn exclusive(&mut self) -> Access<'_, &mut T> {
        Access {
            readiness: &self.readiness,
            would_block_thread: self.would_block_thread,
            habit: self.habit,
            object: &mut self.object,
        }
    }
}

impl<T: AsFd> AsFd for Async<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.object.as_fd()
    }
}

/// It never pins the object.
impl<T> Unpin for Async<T> {}

impl<T: fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(&self.object).finish()
    }
}
