//! What a server's handler does with a readable connection, which is the same in every loop.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};

use super::tally;

/// A descriptor that stays open for the rest of the process.
pub(crate) type Fd = BorrowedFd<'static>;

/// Numbered connections, and the work for input on one of them.
pub(crate) trait Work: Sync + 'static {
    /// Whether [`Work::handle`] leaves nothing to read, which an edge-triggered loop must know.
    const READS_INPUT: bool = true;

    fn input(&'static self, id: usize) -> Fd;

    /// Handles input on connection `id`, and reports to the [`tally`].
    fn handle(&self, id: usize);
}

/// Descriptors that stay ready because nothing reads them, so that only the loop's cost shows.
pub(crate) struct AlwaysReady(pub(crate) Vec<Fd>);

impl Work for AlwaysReady {
    const READS_INPUT: bool = false;

    fn input(&self, id: usize) -> Fd {
        self.0[id]
    }

    #[inline]
    fn handle(&self, id: usize) {
        tally::hit(id);
    }
}

/// Non-blocking TCP connections that get back what they send.
pub(crate) struct Echo(pub(crate) Vec<TcpStream>);

impl Work for Echo {
    fn input(&'static self, id: usize) -> Fd {
        self.0[id].as_fd()
    }

    fn handle(&self, id: usize) {
        pass_on(&self.0[id], &self.0[id]);
        tally::hit(id);
    }
}

/// Socket pairs in a ring: what arrives at one is passed to the next.
pub(crate) struct Ring {
    /// The reading and the writing end of each pair.
    pairs: Vec<(UnixStream, UnixStream)>,
}

impl Ring {
    pub(crate) fn new(size: usize) -> Result<Self> {
        let pair = |_| {
            let pair = UnixStream::pair().context("cannot make a socket pair; see ulimit -Hn")?;
            pair.0.set_nonblocking(true)?;
            Ok(pair)
        };
        let pairs = (0..size).map(pair).collect::<Result<_>>()?;
        Ok(Self { pairs })
    }

    pub(crate) fn send_byte(&self, id: usize) -> Result<()> {
        Ok((&self.pairs[id].1).write_all(b"x")?)
    }

    /// Takes the bytes that are on their way, and counts them.
    pub(crate) fn drain(&self) -> usize {
        let waiting = |(input, _): &(UnixStream, _)| (&*input).read(&mut [0; 64]).unwrap_or(0);
        self.pairs.iter().map(waiting).sum()
    }
}

impl Work for Ring {
    fn input(&'static self, id: usize) -> Fd {
        self.pairs[id].0.as_fd()
    }

    fn handle(&self, id: usize) {
        let next = (id + 1) % self.pairs.len();
        pass_on(&self.pairs[id].0, &self.pairs[next].1);
        tally::hit(id);
    }
}

/// The buffer is larger than any message, so one read leaves the socket empty.
fn pass_on(mut input: impl Read, mut output: impl Write) {
    let mut bytes = [0; 256];
    let length = input.read(&mut bytes).expect("a ready socket has input");
    let written = output.write_all(&bytes[..length]);
    written.expect("the socket has room");
}
