//! Socket pairs in a ring: what arrives at one is passed to the next.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};

use super::{Fd, SECOND, tally};

pub(crate) struct Ring {
    /// The reading and the writing end of each pair.
    pairs: Vec<(UnixStream, UnixStream)>,
}

impl Ring {
    /// The idle timeout that each relay pushes back.
    pub(crate) const TIMEOUT: u64 = 60 * SECOND;

    pub(crate) fn new(size: usize) -> Result<&'static Self> {
        let pair = |_| {
            let pair = UnixStream::pair().context("cannot make a socket pair; see ulimit -Hn")?;
            pair.0.set_nonblocking(true)?;
            Ok(pair)
        };
        let pairs = (0..size).map(pair).collect::<Result<_>>()?;
        Ok(Box::leak(Box::new(Self { pairs })))
    }

    pub(super) fn input(&'static self, id: usize) -> Fd {
        self.pairs[id].0.as_fd()
    }

    pub(crate) fn send(&self, id: usize, bytes: &[u8]) {
        let mut output = &self.pairs[id].1;
        output.write_all(bytes).expect("the socket has room");
    }

    /// Passes on what waits at `id`. The read is short, so it leaves the socket empty.
    pub(super) fn relay(&self, id: usize) {
        let mut bytes = [0; 64];
        let mut input = &self.pairs[id].0;
        let length = input.read(&mut bytes).expect("a ready socket has input");
        self.send((id + 1) % self.pairs.len(), &bytes[..length]);
        tally::hit(id);
    }

    /// Takes the bytes that are on their way, and counts them.
    pub(crate) fn drain(&self) -> usize {
        let waiting = |(input, _): &(UnixStream, _)| (&*input).read(&mut [0; 64]).unwrap_or(0);
        self.pairs.iter().map(waiting).sum()
    }
}
