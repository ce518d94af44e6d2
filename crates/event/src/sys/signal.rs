//! Signal masks and signalfd.

use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use rustix::io::{Errno, Result};

use super::descriptor::above_stdio;
use super::{Descriptor, Uncancellable, checked};
use crate::types::Signal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SignalSet(u64);

impl SignalSet {
    pub(crate) const EMPTY: Self = Self(0);

    pub(crate) fn only(signal: Signal) -> Self {
        Self(1 << (signal.as_raw() - 1))
    }

    pub(crate) fn with(self, signal: Signal, member: bool) -> Self {
        let bit = Self::only(signal).0;
        Self(if member { self.0 | bit } else { self.0 & !bit })
    }

    pub(crate) fn iter(mut self) -> impl Iterator<Item = Signal> {
        std::iter::from_fn(move || {
            let signal = Signal::from_raw(self.0.trailing_zeros() as i32 + 1)?;
            self = self.with(signal, false);
            Some(signal)
        })
    }

    /// The signals that this thread blocks.
    pub(crate) fn blocked() -> Self {
        let mask = thread_mask();
        Self(u64::MAX).iter().fold(Self::EMPTY, |set, signal| {
            set.with(signal, is_member(&mask, signal))
        })
    }

    pub(super) fn to_libc(self) -> libc::sigset_t {
        // SAFETY: all zeros is the empty set on Linux, and `sigaddset` checks the number.
        unsafe {
            let mut set = zeroed();
            for signal in self.iter() {
                libc::sigaddset(&mut set, signal.as_raw());
            }
            set
        }
    }
}

fn thread_mask() -> libc::sigset_t {
    let mut mask = SignalSet::EMPTY.to_libc();
    // SAFETY: `mask` is valid for writing, and a null new set changes nothing.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask) };
    mask
}

fn is_member(set: &libc::sigset_t, signal: Signal) -> bool {
    // SAFETY: `set` is initialised, and `sigismember` checks the number.
    unsafe { libc::sigismember(set, signal.as_raw()) == 1 }
}

/// Whether this thread blocks `signal`.
pub(crate) fn is_blocked(signal: Signal) -> bool {
    is_member(&thread_mask(), signal)
}

/// Keeps a signal blocked, or unblocked, in this thread until it is dropped.
#[derive(Debug)]
pub(crate) struct MaskChange {
    signal: Signal,
    undo: libc::c_int,
}

impl MaskChange {
    /// `None` if the signal was so already, and so must stay so.
    pub(crate) fn new(signal: Signal, block: bool) -> Option<Self> {
        let (how, undo) = if block {
            (libc::SIG_BLOCK, libc::SIG_UNBLOCK)
        } else {
            (libc::SIG_UNBLOCK, libc::SIG_BLOCK)
        };
        let mut before = SignalSet::EMPTY.to_libc();
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &SignalSet::only(signal).to_libc(), &mut before) };
        (is_member(&before, signal) != block).then(|| Self { signal, undo })
    }
}

impl Drop for MaskChange {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe {
            libc::pthread_sigmask(
                self.undo,
                &SignalSet::only(self.signal).to_libc(),
                null_mut(),
            )
        };
    }
}

#[derive(Debug)]
pub(crate) struct Signalfd(Descriptor);

impl Signalfd {
    pub(crate) fn new(signals: SignalSet) -> Result<Self> {
        // SAFETY: the set is valid.
        let fd = checked(unsafe {
            libc::signalfd(
                -1,
                &signals.to_libc(),
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            )
        })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        above_stdio(unsafe { OwnedFd::from_raw_fd(fd) }).map(|fd| Self(fd.into()))
    }

    pub(crate) fn listen_for(&self, signals: SignalSet) -> Result<()> {
        // SAFETY: the set is valid, and the descriptor is our signalfd.
        checked(unsafe { libc::signalfd(self.0.as_raw_fd(), &signals.to_libc(), 0) }).map(drop)
    }

    /// Takes one signal out of the kernel, if one is waiting.
    pub(crate) fn take(&self) -> Result<Option<libc::signalfd_siginfo>> {
        let _uncancellable = Uncancellable::begin();
        let mut info = blank_info();
        // SAFETY: `info` is valid for that many bytes, and any bytes are a valid value of it.
        match checked(unsafe {
            libc::read(
                self.0.as_raw_fd(),
                (&raw mut info).cast(),
                size_of_val(&info),
            )
        }) {
            Ok(_) => Ok(Some(info)),
            Err(Errno::AGAIN | Errno::INTR) => Ok(None),
            Err(errno) => Err(errno),
        }
    }
}

impl AsFd for Signalfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(super) fn blank_info() -> libc::signalfd_siginfo {
    // SAFETY: it holds only integers.
    unsafe { zeroed() }
}
