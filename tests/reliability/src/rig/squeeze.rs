//! Real shortages that last for one call into the library.

use std::os::fd::{AsFd, FromRawFd, OwnedFd};

use anyhow::{Result, ensure};
use rustix::io::fcntl_dupfd_cloexec;

use crate::census;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Squeeze {
    None,
    /// Only so many more descriptors can be opened.
    SpareDescriptors(usize),
    ClosedStdio,
    /// Nothing is short, but signals keep coming in bursts.
    SignalBursts,
}

impl Squeeze {
    pub(super) fn around<R>(self, call: impl FnOnce() -> R) -> Result<R> {
        let copy_of_stderr = || fcntl_dupfd_cloexec(std::io::stderr().as_fd(), 3);
        match self {
            Self::None | Self::SignalBursts => Ok(call()),
            Self::SpareDescriptors(spare) => {
                let mut all: Vec<_> = std::iter::from_fn(|| copy_of_stderr().ok()).collect();
                all.truncate(all.len() - spare);
                Ok(call())
            }
            Self::ClosedStdio => {
                let closed = ClosedStdio::new()?;
                let result = call();
                let taken = (0..3).find(|&fd| census::flags(fd).is_some());
                drop(closed);
                ensure!(taken.is_none(), "the library kept descriptor {taken:?}");
                Ok(result)
            }
        }
    }
}

/// Holds copies of stdin, stdout and stderr, and puts them back.
struct ClosedStdio(Vec<OwnedFd>);

impl ClosedStdio {
    fn new() -> Result<Self> {
        // SAFETY: nothing else owns them, and nothing uses them until they are back.
        let originals = (0..3).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
        let copies = originals.map(|fd| fcntl_dupfd_cloexec(fd, 3));
        Ok(Self(copies.collect::<Result<_, _>>()?))
    }
}

impl Drop for ClosedStdio {
    fn drop(&mut self) {
        for (copy, fd) in self.0.iter().zip(0..) {
            // SAFETY: these numbers are the standard streams' own.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(copy), fd) };
        }
    }
}
