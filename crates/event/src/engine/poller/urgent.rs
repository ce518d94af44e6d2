//! Small epoll sets that hold only the descriptors more urgent than a batch.
//!
//! They are a cache of the main set: whenever one is missing or in doubt, a
//! full poll gives the right answer.
//!
//! Every set reports each edge of an edge-triggered entry, so only one set's reports may count,
//! and those of the others merely say to ask it. That is the main set at first. Once an entry has
//! fired during a batch, the urgent set takes over, so that its edges cost no more full polls.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::set::{EDGE, Entries, Entry, Reports, each, is_reused, new_set, token_of};
use crate::sys::Descriptor;
use crate::sys::descriptor::{Control, epoll_control, epoll_wait, poll_at_once};
use crate::types::Events;
use crate::types::NumberSet;

/// Each set costs a descriptor, and a system call when one of its entries changes.
const MOST_SETS: usize = 4;

/// Unlike a set, `poll` takes time for each descriptor that it is given.
const MOST_POLLED_DIRECTLY: usize = 64;

struct UrgentSet {
    batch: i64,
    set: Descriptor,
    /// Members that wait for `PRI`. Pressure files and mount tables report an event to one poll
    /// only, and adding them to a set is such a poll, so they are polled directly.
    polled_directly: Vec<libc::pollfd>,
    /// The tokens of the members whose edges count when this set reports them.
    counts_edges_of: NumberSet<u64>,
    /// Those that it takes over after the next full poll.
    takes_over: Vec<u64>,
}

impl UrgentSet {
    fn build<O>(main: BorrowedFd<'_>, batch: i64, entries: &Entries<O>) -> Option<Self> {
        let set = new_set().ok()?.into();
        let mut urgent = Self {
            batch,
            set,
            polled_directly: Vec::new(),
            counts_edges_of: NumberSet::default(),
            takes_over: Vec::new(),
        };
        each(entries)
            .all(|(fd, entry)| urgent.follow(main, fd, None, Some(entry)).is_ok())
            .then_some(urgent)
    }

    fn follow<O>(
        &mut self,
        main: BorrowedFd<'_>,
        fd: RawFd,
        old: Option<&Entry<O>>,
        new: Option<&Entry<O>>,
    ) -> Result<()> {
        let urgent =
            |entry: &&Entry<O>| entry.is_polled_for_a_source() && entry.priority < self.batch;
        let (old, new) = (old.filter(urgent), new.filter(urgent));
        let is_polled_directly = |entry: &&Entry<O>| entry.events.contains(Events::PRI);
        if old.as_ref().is_some_and(is_polled_directly) {
            self.polled_directly.retain(|polled| polled.fd != fd);
        }
        if let Some(Entry { events, .. }) = new.filter(is_polled_directly) {
            // `poll` knows no edges.
            if events.contains(Events::EDGE) || self.polled_directly.len() == MOST_POLLED_DIRECTLY {
                return Err(Errno::OPNOTSUPP);
            }
            self.polled_directly.push(libc::pollfd {
                fd,
                events: events.bits() as i16,
                revents: 0,
            });
        }
        let member = |entry: &&Entry<O>| !is_polled_directly(entry);
        let (old, new) = (old.filter(member), new.filter(member));
        if let Some(old) = old {
            self.counts_edges_of.remove(&old.token(fd));
            self.takes_over.retain(|&token| token != old.token(fd));
        }
        let (control, entry) = match (old, new) {
            (None, None) => return Ok(()),
            (None, Some(_)) if is_reused(main, fd) => return Ok(()),
            (None, Some(new)) => (Control::Add, new),
            (Some(_), Some(new)) => (Control::Modify, new),
            (Some(old), None) => (Control::Delete, old),
        };
        match epoll_control(
            self.set.as_fd(),
            control,
            fd,
            entry.events.bits(),
            entry.token(fd),
        ) {
            // Closed behind our back, so it is silent in the main set too.
            Err(Errno::BADF) if old.is_none() => Ok(()),
            result => result,
        }
    }

    #[inline(always)]
    fn poll(&self, reports: &mut Reports) -> Result<()> {
        epoll_wait(self.set.as_raw_fd(), reports, Some(Duration::ZERO))
    }

    #[inline(never)]
    fn poll_directly<O>(
        &mut self,
        main: BorrowedFd<'_>,
        entries: &Entries<O>,
        reports: &mut Reports,
    ) -> Result<()> {
        poll_at_once(&mut self.polled_directly)?;
        for &libc::pollfd { fd, revents, .. } in &self.polled_directly {
            let is_ready = revents & !libc::POLLNVAL != 0 && !is_reused(main, fd);
            let entry = entries[fd as usize].as_ref().filter(|_| is_ready);
            reports.extend(entry.map(|entry| entry.report(fd, revents.cast_unsigned().into())));
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct UrgentSets {
    /// Most recently built last.
    sets: Vec<UrgentSet>,
    /// What full polls have cost for want of a set, in reports.
    cost_without_set: usize,
    /// Whether the next full poll is such a one.
    counts_next_poll: bool,
    /// A set has given up an edge that only a full poll can count.
    needs_full_poll: bool,
    /// Edges that count, from a check that then had to give way to a full poll.
    kept_edges: Reports,
}

impl UrgentSets {
    /// Keeps the sets in step with a change to the main set.
    #[inline]
    pub(super) fn follow<O>(
        &mut self,
        main: BorrowedFd<'_>,
        fd: RawFd,
        old: Option<&Entry<O>>,
        new: Option<&Entry<O>>,
    ) {
        if !self.sets.is_empty() {
            self.sets
                .retain_mut(|set| set.follow(main, fd, old, new).is_ok());
        }
    }

    /// Replaces the main set's reports of edges by those that count.
    #[inline]
    pub(super) fn follow_full_poll(&mut self, reports: &mut Reports) {
        self.needs_full_poll = false;
        if std::mem::take(&mut self.counts_next_poll) {
            self.cost_without_set += reports.len() + 1;
        }
        if !self.sets.is_empty() || !self.kept_edges.is_empty() {
            self.settle_edges(reports);
        }
    }

    #[inline(never)]
    fn settle_edges(&mut self, reports: &mut Reports) {
        self.sets.retain_mut(|set| {
            let counts = |report: &_| set.counts_edges_of.contains(&token_of(report));
            if !set.counts_edges_of.is_empty() && reports.iter().any(counts) {
                let mut own = Reports::with_capacity(reports.capacity());
                // If the set fails, it goes, and the main set's reports count again.
                if set.poll(&mut own).is_err() {
                    return false;
                }
                reports.retain(|report| !counts(report));
                self.needs_full_poll |= own
                    .iter()
                    .any(|report| token_of(report) & EDGE != 0 && !counts(report));
                self.kept_edges.extend(own.into_iter().filter(counts));
            }
            true
        });
        reports.append(&mut self.kept_edges);
        for at in 0..self.sets.len() {
            while let Some(token) = self.sets[at].takes_over.pop() {
                self.sets
                    .iter_mut()
                    .for_each(|set| _ = set.counts_edges_of.remove(&token));
                self.sets[at].counts_edges_of.insert(token);
            }
        }
        // Only now has the main set given up the edges that the oldest has counted.
        self.sets.drain(..self.sets.len().saturating_sub(MOST_SETS));
    }

    /// Fills `reports` with the ready entries more urgent than `batch`. Returns
    /// `false` if it takes a full poll to know them.
    #[inline(always)]
    pub(super) fn check<O>(
        &mut self,
        main: BorrowedFd<'_>,
        batch: i64,
        (entries, count): (&Entries<O>, usize),
        reports: &mut Reports,
    ) -> bool {
        let Some(urgent) = self.sets.iter_mut().find(|urgent| urgent.batch == batch) else {
            self.consider_building(main, batch, entries, count);
            return false;
        };
        let polled = urgent.poll(reports).is_ok();
        for token in reports.iter().map(token_of) {
            if token & EDGE != 0 && !urgent.counts_edges_of.contains(&token) {
                urgent.takes_over.push(token);
                self.needs_full_poll = true;
            }
        }
        // Those polled directly come last, since what their poll finds cannot be found again.
        let checked = polled
            && !self.needs_full_poll
            && (urgent.polled_directly.is_empty()
                || urgent.poll_directly(main, entries, reports).is_ok());
        if !checked {
            let counts = |report: &_| urgent.counts_edges_of.contains(&token_of(report));
            self.kept_edges.extend(reports.drain(..).filter(counts));
        }
        checked
    }

    /// Builds a set once doing without has cost about as much as building it would.
    #[cold]
    fn consider_building<O>(
        &mut self,
        main: BorrowedFd<'_>,
        batch: i64,
        entries: &Entries<O>,
        count: usize,
    ) {
        self.counts_next_poll = self.cost_without_set < count + 32;
        if !self.counts_next_poll {
            self.cost_without_set = 0;
            self.sets.extend(UrgentSet::build(main, batch, entries));
        }
    }
}
