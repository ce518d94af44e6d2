//! Small epoll sets that hold only the descriptors more urgent than a batch.
//!
//! They are a cache of the main set: whenever one is missing or in doubt, a
//! full poll gives the right answer.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::epoll;
use rustix::io::{Errno, Result};

use super::poller::{Entries, Entry, is_reused, new_set};
use crate::Events;
use crate::sys::descriptor::{Control, epoll_control, epoll_wait, poll_at_once};

/// Each set costs a descriptor, and a system call when one of its entries changes.
const MOST_SETS: usize = 4;

/// Unlike a set, `poll` takes time for each descriptor that it is given.
const MOST_APART: usize = 64;

/// Marks an edge-triggered entry. Both sets report each edge, so only the main
/// set's report counts, and this one merely calls for a full poll.
const HINT: u64 = 1 << 63;

struct UrgentSet {
    below: i64,
    set: OwnedFd,
    /// Members that wait for `PRI`. Pressure files and mount tables report an event to one poll
    /// only, and adding them to a set is such a poll, so they are polled directly.
    apart: Vec<libc::pollfd>,
}

impl UrgentSet {
    fn build(main: BorrowedFd<'_>, below: i64, entries: &Entries) -> Option<Self> {
        let mut urgent = Self {
            below,
            apart: Vec::new(),
            set: new_set().ok()?,
        };
        entries
            .iter()
            .all(|(&fd, &entry)| urgent.follow(main, fd, None, Some(entry)).is_ok())
            .then_some(urgent)
    }

    fn follow(
        &mut self,
        main: BorrowedFd<'_>,
        fd: RawFd,
        old: Option<Entry>,
        new: Option<Entry>,
    ) -> Result<()> {
        let urgent = |entry: &Entry| entry.priority.is_some_and(|priority| priority < self.below);
        let (old, new) = (old.filter(urgent), new.filter(urgent));
        let stays_apart = |entry: &Entry| entry.events.contains(Events::PRI);
        if old.as_ref().is_some_and(stays_apart) {
            self.apart.retain(|polled| polled.fd != fd);
        }
        if let Some(Entry { events, .. }) = new.filter(stays_apart) {
            // `poll` knows no edges.
            if events.contains(Events::EDGE) || self.apart.len() == MOST_APART {
                return Err(Errno::OPNOTSUPP);
            }
            self.apart.push(libc::pollfd {
                fd,
                events: events.bits() as i16,
                revents: 0,
            });
        }
        let member = |entry: &Entry| !stays_apart(entry);
        let (old, new) = (old.filter(member), new.filter(member));
        let (control, entry) = match (old, new) {
            (None, None) => return Ok(()),
            (None, Some(_)) if is_reused(main, fd) => return Ok(()),
            (None, Some(new)) => (Control::Add, new),
            (Some(_), Some(new)) => (Control::Modify, new),
            (Some(old), None) => (Control::Delete, old),
        };
        let hint = if entry.events.contains(Events::EDGE) {
            HINT
        } else {
            0
        };
        match epoll_control(
            self.set.as_fd(),
            control,
            fd,
            entry.events.bits(),
            entry.token | hint,
        ) {
            // Closed behind our back, so it is silent in the main set too.
            Err(Errno::BADF) if old.is_none() => Ok(()),
            result => result,
        }
    }

    #[inline(never)]
    fn poll_apart(
        &mut self,
        main: BorrowedFd<'_>,
        entries: &Entries,
        buffer: &mut Vec<epoll::Event>,
    ) -> Result<()> {
        poll_at_once(&mut self.apart)?;
        for &libc::pollfd { fd, revents, .. } in &self.apart {
            let is_ready = revents & !libc::POLLNVAL != 0 && !is_reused(main, fd);
            if let Some(entry) = entries.get(&fd).filter(|_| is_ready) {
                let flags = epoll::EventFlags::from_bits_retain(revents.cast_unsigned().into());
                buffer.push(epoll::Event {
                    flags,
                    data: epoll::EventData::new_u64(entry.token),
                });
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct UrgentSets {
    /// Most recently built last.
    sets: Vec<UrgentSet>,
    /// What full polls have cost for want of a set, in reports.
    debt: usize,
    /// Whether the next full poll is such a one.
    owing: bool,
    /// A set may have given up an edge that no full poll has found yet.
    hinted: bool,
}

impl UrgentSets {
    /// Keeps the sets in step with a change to the main set.
    pub(super) fn follow(
        &mut self,
        main: BorrowedFd<'_>,
        fd: RawFd,
        old: Option<Entry>,
        new: Option<Entry>,
    ) {
        self.sets
            .retain_mut(|set| set.follow(main, fd, old, new).is_ok());
    }

    #[inline]
    pub(super) fn note_full_poll(&mut self, reports: usize) {
        self.hinted = false;
        if std::mem::take(&mut self.owing) {
            self.debt += reports + 1;
        }
    }

    /// Fills `buffer` with the ready entries more urgent than `below`. Returns
    /// `false` if it takes a full poll to know them.
    #[inline(always)]
    pub(super) fn check(
        &mut self,
        main: BorrowedFd<'_>,
        below: i64,
        entries: &Entries,
        buffer: &mut Vec<epoll::Event>,
    ) -> bool {
        let Some(urgent) = self.sets.iter_mut().find(|urgent| urgent.below == below) else {
            self.consider_building(main, below, entries);
            return false;
        };
        let polled = epoll_wait(urgent.set.as_fd(), buffer, Some(Duration::ZERO)).is_ok();
        self.hinted |= buffer
            .iter()
            .any(|&epoll::Event { data, .. }| data.u64() & HINT != 0);
        // Last, since what it finds cannot be found again.
        polled
            && !self.hinted
            && (urgent.apart.is_empty() || urgent.poll_apart(main, entries, buffer).is_ok())
    }

    /// Builds a set once doing without has cost about as much as building it would.
    #[cold]
    fn consider_building(&mut self, main: BorrowedFd<'_>, below: i64, entries: &Entries) {
        self.owing = self.debt < entries.len() + 32;
        if !self.owing {
            self.debt = 0;
            if self.sets.len() == MOST_SETS {
                self.sets.remove(0);
            }
            self.sets.extend(UrgentSet::build(main, below, entries));
        }
    }
}
