//! An epoll set, and what the loop records of each entry.

use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

use rustix::event::epoll;
use rustix::io::Errno;

use crate::node::NodeRef;
use crate::sys::descriptor::{Control, above_stdio, epoll_control};
use crate::types::{Error, Events, Result};

/// What a poll found, in the kernel's order.
pub(in crate::engine) type Reports = Vec<epoll::Event>;

/// The bit of a token that marks an edge-triggered entry.
pub(super) const EDGE: u64 = 1 << 63;

pub(super) struct Entry<O: 'static> {
    /// `None` for the loop's own alarms, which only end a sleep.
    pub(super) node: Option<NodeRef<O>>,
    pub(super) priority: i64,
    pub(super) events: Events,
    /// Tells this registration from earlier ones of the same number. It is below 2³¹.
    pub(super) stamp: u32,
    /// Epoll refuses its file, which is always ready.
    pub(super) is_always_ready: bool,
}

impl<O> Entry<O> {
    pub(super) fn token(&self, fd: RawFd) -> u64 {
        let edge = if self.events.contains(Events::EDGE) {
            EDGE
        } else {
            0
        };
        edge | u64::from(self.stamp) << 32 | u64::from(fd.cast_unsigned())
    }

    /// Whether it is a source's, and in the kernel's set.
    pub(super) fn is_polled_for_a_source(&self) -> bool {
        self.node.is_some() && !self.is_always_ready
    }

    pub(super) fn report(&self, fd: RawFd, events: u32) -> epoll::Event {
        epoll::Event {
            flags: epoll::EventFlags::from_bits_retain(events),
            data: epoll::EventData::new_u64(self.token(fd)),
        }
    }
}

#[inline]
pub(super) fn token_of(&epoll::Event { data, .. }: &epoll::Event) -> u64 {
    data.u64()
}

/// The entries by descriptor, which the kernel keeps dense.
pub(super) type Entries<O> = Vec<Option<Entry<O>>>;

pub(super) fn each<O>(entries: &Entries<O>) -> impl Iterator<Item = (RawFd, &Entry<O>)> {
    (0..)
        .zip(entries)
        .filter_map(|(fd, entry)| Some((fd, entry.as_ref()?)))
}

pub(super) fn new_set() -> Result<OwnedFd> {
    epoll::create(epoll::CreateFlags::CLOEXEC)
        .and_then(above_stdio)
        .map_err(Error::os("epoll_create1"))
}

/// Whether `fd` was closed since it was put in `set`, and now stands for another file.
/// Copying its entry by number would hand that file to the old source.
pub(super) fn is_reused(set: BorrowedFd<'_>, fd: RawFd) -> bool {
    let added = epoll_control(set, Control::Add, fd, 0, 0);
    if added.is_ok() {
        _ = epoll_control(set, Control::Delete, fd, 0, 0);
    }
    // These errors are for files that could never have been in the set.
    matches!(
        added,
        Ok(()) | Err(Errno::PERM | Errno::INVAL | Errno::LOOP)
    )
}

pub(super) fn explain(fd: RawFd) -> impl Fn(Errno) -> Error {
    move |errno| match errno {
        Errno::BADF => Error::BadDescriptor(fd),
        Errno::PERM => Error::NotPollable(fd),
        Errno::EXIST => Error::AlreadyWatched(fd),
        _ => Error::os("epoll_ctl")(errno),
    }
}
