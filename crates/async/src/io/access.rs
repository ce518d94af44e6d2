//! Trying a call on a descriptor, and waiting if it would block.

use std::any::TypeId;
use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, IoSlice, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::task::{Context, Poll, ready};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pipe::PIPE_BUF;

use super::readiness::{Direction, Place, Readiness};

/// What is known of a type's reads and writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Habit {
    /// A short read has drained it. Other streams have boundaries, such as passed descriptors.
    Tcp,
    /// std's own buffer would hide input from a poll, so the descriptor is used directly.
    BufferedStdio,
    Unknown,
}

impl Habit {
    pub(super) fn of<T: 'static>() -> Self {
        let stdio = [
            TypeId::of::<io::Stdin>(),
            TypeId::of::<io::StdinLock<'_>>(),
            TypeId::of::<io::Stdout>(),
            TypeId::of::<io::StdoutLock<'_>>(),
        ];
        match TypeId::of::<T>() {
            id if id == TypeId::of::<TcpStream>() => Self::Tcp,
            id if stdio.contains(&id) => Self::BufferedStdio,
            _ => Self::Unknown,
        }
    }
}

/// An `Async` whose object is borrowed one way or the other.
pub(super) struct Access<'a, O> {
    pub(super) readiness: &'a Readiness,
    pub(super) would_block_thread: bool,
    pub(super) habit: Habit,
    pub(super) object: O,
}

impl<O: AsFd> Access<'_, O> {
    #[inline]
    pub(super) fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        direction: Direction,
        place: Option<&mut Place<'_>>,
        mut call: impl FnMut(&mut O) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let side = self.readiness.side(direction);
        while !side.is_stalled.get() {
            ready!(side.turns.take(cx));
            let checked = match self.would_block_thread {
                true => check_ready(&self.object, direction),
                false => Ok(()),
            };
            match checked.and_then(|()| call(&mut self.object)) {
                Err(error) if error.kind() == WouldBlock => side.is_stalled.set(true),
                Err(error) if error.kind() == Interrupted => {}
                result => return Poll::Ready(result),
            }
        }
        side.turns.reset();
        self.readiness
            .wait(self.object.as_fd(), direction, place, cx)?;
        Poll::Pending
    }

    #[inline]
    pub(super) fn poll_read(
        mut self,
        cx: &Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>>
    where
        O: Read,
    {
        let habit = self.habit;
        let count = ready!(self.poll(cx, Direction::Read, None, |object| match habit {
            Habit::BufferedStdio => Ok(rustix::io::read(object, &mut *buffer)?),
            _ => object.read(buffer),
        }))?;
        if habit == Habit::Tcp && (1..buffer.len()).contains(&count) {
            self.readiness.note_short_read();
        }
        Poll::Ready(Ok(count))
    }

    #[inline]
    pub(super) fn poll_write(mut self, cx: &Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>
    where
        O: Write,
    {
        // A pipe that has any room has this much.
        let part = bytes.get(..PIPE_BUF).filter(|_| self.would_block_thread);
        let (bytes, habit) = (part.unwrap_or(bytes), self.habit);
        self.poll(cx, Direction::Write, None, |object| match habit {
            Habit::BufferedStdio => Ok(rustix::io::write(object, bytes)?),
            _ => object.write(bytes),
        })
    }

    #[inline]
    pub(super) fn poll_write_vectored(
        mut self,
        cx: &Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>>
    where
        O: Write,
    {
        if self.would_block_thread || self.habit == Habit::BufferedStdio {
            let first = slices.iter().find(|slice| !slice.is_empty());
            return self.poll_write(cx, first.map_or(&[], |slice| slice));
        }
        self.poll(cx, Direction::Write, None, |object| {
            object.write_vectored(slices)
        })
    }

    /// Most objects buffer nothing, and must not be made to wait for room to send it in.
    #[inline]
    pub(super) fn poll_flush(mut self, cx: &Context<'_>) -> Poll<io::Result<()>>
    where
        O: Write,
    {
        if !self.would_block_thread {
            match self.object.flush() {
                Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {}
                result => return Poll::Ready(result),
            }
        }
        self.poll(cx, Direction::Write, None, O::flush)
    }
}

/// Fails with `WouldBlock` unless the descriptor is ready at this moment.
pub(super) fn check_ready(object: &impl AsFd, direction: Direction) -> io::Result<()> {
    let flags = match direction {
        Direction::Read => PollFlags::IN,
        Direction::Write => PollFlags::OUT,
    };
    match poll(
        &mut [PollFd::new(object, flags)],
        Some(&Timespec::default()),
    )? {
        0 => Err(WouldBlock.into()),
        _ => Ok(()),
    }
}
