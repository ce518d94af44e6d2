//! What sources wait for.

use std::fmt;
use std::os::fd::RawFd;

bitflags::bitflags! {
    /// What to wait for on a descriptor, and what happened. `ERR` and `HUP` are always reported.
    #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Events: u32 {
        /// Reading will not block.
        #[doc(alias = "EPOLLIN")]
        const IN = libc::EPOLLIN as u32;
        /// Writing will not block.
        #[doc(alias = "EPOLLOUT")]
        const OUT = libc::EPOLLOUT as u32;
        /// The peer has shut down its writing half.
        const RDHUP = libc::EPOLLRDHUP as u32;
        /// There is urgent data, or another exceptional condition.
        const PRI = libc::EPOLLPRI as u32;
        /// An error is waiting.
        const ERR = libc::EPOLLERR as u32;
        /// The other end has hung up.
        const HUP = libc::EPOLLHUP as u32;
        /// Report only changes, not a descriptor that stays ready.
        #[doc(alias = "EPOLLET")]
        const EDGE = libc::EPOLLET as u32;
    }
}

/// Why a [kind](crate::kind::Kind::notice) is told to look for an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A descriptor that it watches has these events.
    Descriptor(RawFd, Events),
    /// Its [`Remote`](crate::kind::Remote) was woken.
    Woken,
    /// It [asked](crate::kind::Control::request_check) to be called after this poll.
    Check,
}

/// What tasks can be stalled on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    /// Memory. A handler should drop caches, and ask the allocator to return what is free.
    #[doc(alias = "sd_event_trim_memory")]
    Memory,
    /// Processor time.
    Cpu,
    /// Storage.
    Io,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Io => "io",
        })
    }
}
