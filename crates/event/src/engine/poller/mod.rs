//! The epoll set, and a record of what is in it.
//!
//! The kernel keys an entry by descriptor number and open file together. If a
//! program closes a watched descriptor while a duplicate is open, the entry
//! cannot be deleted and keeps reporting. Each registration therefore has a
//! stamp; a report with a stale one makes us rebuild the set from the record.

mod priorities;
mod set;
mod urgent;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::rc::Rc;

use rustix::event::epoll;
use rustix::io::Errno;
use sdevent_prioq::smaller_capacity;

use self::priorities::Priorities;
pub(super) use self::set::Reports;
use self::set::{Entries, Entry, each, explain, is_reused, new_set, token_of};
use self::urgent::UrgentSets;
use crate::node::NodeRef;
use crate::sys::Descriptor;
use crate::sys::descriptor::{Control, epoll_control};
use crate::sys::file::is_never_pollable;
use crate::types::{Error, Events, Result};

/// What a source wants of a descriptor.
#[derive(Clone, Copy)]
pub(super) struct Interest {
    pub(super) events: Events,
    pub(super) priority: i64,
    pub(super) pollable_only: bool,
}

pub(super) enum Report<'a, O: 'static> {
    Source(&'a NodeRef<O>, RawFd, Events),
    Alarm(RawFd),
    /// It is for an entry that the record no longer has.
    Stale,
}

pub(super) struct Poller<O: 'static> {
    /// `None` only until a failed rebuild has been retried.
    set: Option<Descriptor>,
    /// Holds `set`, so that a host's descriptor survives a rebuild.
    host_set: Option<Rc<OwnedFd>>,
    entries: Entries<O>,
    len: usize,
    /// The entries that are always ready and have something to report.
    always_ready: Vec<RawFd>,
    priorities: Priorities,
    urgent: UrgentSets,
    spare_reports: Reports,
    last_stamp: u32,
    deletions: u32,
    /// The set may hold an entry that the record does not.
    may_have_stale_entries: bool,
    /// The descriptors that a rebuild has found to be closed or reused.
    #[cfg(sdevent_invariants)]
    pub(super) given_up: Vec<RawFd>,
}

impl<O> Default for Poller<O> {
    fn default() -> Self {
        Self {
            set: None,
            host_set: None,
            entries: Vec::new(),
            len: 0,
            always_ready: Vec::new(),
            priorities: Priorities::default(),
            urgent: UrgentSets::default(),
            spare_reports: Vec::new(),
            last_stamp: 0,
            deletions: 0,
            may_have_stale_entries: false,
            #[cfg(sdevent_invariants)]
            given_up: Vec::new(),
        }
    }
}

fn nest(host_set: &OwnedFd, control: Control, set: &OwnedFd) -> Result<()> {
    epoll_control(
        host_set.as_fd(),
        control,
        set.as_raw_fd(),
        Events::IN.bits(),
        0,
    )
    .map_err(Error::os("epoll_ctl"))
}

/// # The set
impl<O> Poller<O> {
    /// The set, made from the record if there is none.
    #[inline]
    pub(super) fn open(&mut self) -> Result<BorrowedFd<'_>> {
        if self.set.is_none() {
            self.set = Some(self.build()?.into());
        }
        Ok(self.set.as_ref().expect("it has just been built").as_fd())
    }

    #[cold]
    fn build(&self) -> Result<OwnedFd> {
        let set = new_set()?;
        for (fd, entry) in each(&self.entries).filter(|(_, entry)| !entry.is_always_ready) {
            match epoll_control(
                set.as_fd(),
                Control::Add,
                fd,
                entry.events.bits(),
                entry.token(fd),
            ) {
                // Closed behind our back, and perhaps reused for what cannot be polled.
                Err(Errno::BADF | Errno::PERM | Errno::INVAL | Errno::LOOP)
                    if entry.node.is_some() => {}
                Ok(()) => {}
                Err(errno) => return Err(explain(fd)(errno)),
            }
        }
        if let Some(host_set) = &self.host_set {
            nest(host_set, Control::Add, &set)?;
        }
        Ok(set)
    }

    /// Closing first leaves a descriptor free for the new set.
    #[cold]
    pub(super) fn rebuild(&mut self) -> Result<()> {
        (self.urgent, self.may_have_stale_entries) = Default::default();
        if let Some(set) = self.set.take() {
            let polled = each(&self.entries).filter(|(_, entry)| entry.is_polled_for_a_source());
            let reused: Vec<_> = polled
                .map(|(fd, _)| fd)
                .filter(|&fd| is_reused(set.as_fd(), fd))
                .collect();
            #[cfg(sdevent_invariants)]
            self.given_up.extend(&reused);
            reused.into_iter().for_each(|fd| self.record(fd, None));
            if let Some(host_set) = &self.host_set {
                // A forked child may keep the old set open.
                _ = nest(host_set, Control::Delete, &set);
            }
        }
        self.open().map(drop)
    }

    pub(super) fn open_host_set(&mut self) -> Result<Rc<OwnedFd>> {
        let host_set = new_set()?;
        if let Some(set) = &self.set {
            nest(&host_set, Control::Add, set)?;
        }
        Ok(Rc::clone(self.host_set.insert(Rc::new(host_set))))
    }

    #[inline]
    pub(super) fn host_set(&self) -> Option<&Rc<OwnedFd>> {
        self.host_set.as_ref()
    }
}

/// # Its entries
///
/// A source can change only its own entry, which a later one may have replaced: the
/// descriptor was then closed, and its number reused.
impl<O> Poller<O> {
    #[inline]
    fn get(&self, fd: RawFd) -> Option<&Entry<O>> {
        self.entries.get(fd.cast_unsigned() as usize)?.as_ref()
    }

    #[inline]
    fn own(&self, fd: RawFd, node: &NodeRef<O>) -> Option<&Entry<O>> {
        self.get(fd)
            .filter(|entry| entry.node.as_ref() == Some(node))
    }

    /// Adds one of the loop's own descriptors. Edge-triggered, it never has to be read.
    pub(super) fn add_alarm(&mut self, fd: RawFd) -> Result<()> {
        self.insert(
            fd,
            None,
            Interest {
                events: Events::IN | Events::EDGE,
                priority: i64::MAX,
                pollable_only: true,
            },
        )
    }

    #[inline(always)]
    pub(super) fn add(&mut self, fd: RawFd, node: &NodeRef<O>, interest: Interest) -> Result<()> {
        if self
            .host_set
            .as_ref()
            .is_some_and(|host_set| host_set.as_raw_fd() == fd)
        {
            return Err(Error::InvalidArgument(
                "a loop cannot watch its own descriptor",
            ));
        }
        self.insert(fd, Some(node.clone()), interest)
    }

    #[inline(always)]
    fn insert(&mut self, fd: RawFd, node: Option<NodeRef<O>>, interest: Interest) -> Result<()> {
        self.last_stamp = self.last_stamp % (u32::MAX >> 1) + 1;
        let Interest {
            events,
            priority,
            pollable_only,
        } = interest;
        let mut entry = Entry {
            node,
            priority,
            events,
            stamp: self.last_stamp,
            is_always_ready: false,
        };
        let old = self.get(fd).map(|old| old.is_always_ready);
        match self.control(Control::Add, fd, &entry) {
            // An undeletable entry has come back into reach, and we can take it over.
            Err(Error::AlreadyWatched(_)) if old.is_none() => {
                self.control(Control::Modify, fd, &entry)?
            }
            Err(Error::NotPollable(_)) if !pollable_only && old == Some(true) => {
                return Err(Error::AlreadyWatched(fd));
            }
            Err(Error::NotPollable(_)) if !pollable_only && is_never_pollable(fd) => {
                entry.is_always_ready = true
            }
            result => result?,
        }
        self.record(fd, Some(entry));
        Ok(())
    }

    pub(super) fn modify(&mut self, fd: RawFd, node: &NodeRef<O>, events: Events) -> Result<()> {
        let old = self.own(fd, node).ok_or(Error::BadDescriptor(fd))?;
        let entry = Entry {
            events,
            node: Some(node.clone()),
            ..*old
        };
        self.control(Control::Modify, fd, &entry)?;
        self.record(fd, Some(entry));
        Ok(())
    }

    pub(super) fn set_priority(&mut self, fd: RawFd, node: &NodeRef<O>, priority: i64) {
        if let Some(old) = self.own(fd, node) {
            self.record(
                fd,
                Some(Entry {
                    priority,
                    node: Some(node.clone()),
                    ..*old
                }),
            );
        }
    }

    #[inline(always)]
    pub(super) fn delete(&mut self, fd: RawFd, node: &NodeRef<O>) {
        let Some(entry) = self.own(fd, node) else {
            return;
        };
        if !entry.is_always_ready {
            // If this fails, the stamp shows up any entry that is left.
            let deleted = self
                .open()
                .is_ok_and(|set| epoll_control(set, Control::Delete, fd, 0, 0).is_ok());
            self.may_have_stale_entries |= !deleted;
        }
        self.deletions = self.deletions.wrapping_add(1);
        self.record(fd, None);
    }

    /// As [`delete`](Self::delete), without a word to the kernel, for a loop that will not poll again.
    pub(super) fn forget(&mut self, fd: RawFd, node: &NodeRef<O>) {
        if self.own(fd, node).is_some() {
            self.entries[fd as usize] = None;
        }
    }

    /// Changes with each deletion.
    #[inline]
    pub(super) fn deletions(&self) -> u32 {
        self.deletions
    }

    #[inline(always)]
    fn control(&mut self, control: Control, fd: RawFd, entry: &Entry<O>) -> Result<()> {
        if entry.is_always_ready {
            return Ok(());
        }
        epoll_control(
            self.open()?,
            control,
            fd,
            entry.events.bits(),
            entry.token(fd),
        )
        .map_err(explain(fd))
    }

    /// Updates the record for a descriptor that the kernel has accepted, and all that follows from it.
    fn record(&mut self, fd: RawFd, new: Option<Entry<O>>) {
        if self.entries.len() <= fd as usize {
            self.entries.resize_with(fd as usize + 1, || None);
        }
        let old = std::mem::replace(&mut self.entries[fd as usize], new);
        let (old, new) = (old.as_ref(), self.entries[fd as usize].as_ref());
        self.len = self.len + usize::from(new.is_some()) - usize::from(old.is_some());
        let [before, after] = [old, new].map(|entry| {
            entry
                .filter(|entry| entry.node.is_some())
                .map(|entry| entry.priority)
        });
        if before != after {
            after.inspect(|&priority| self.priorities.add(priority));
            before.inspect(|&priority| self.priorities.remove(priority));
        }
        if old.is_some_and(|old| old.is_always_ready) {
            self.always_ready.retain(|&other| other != fd);
        }
        if new.is_some_and(|new| {
            new.is_always_ready && new.events.intersects(Events::IN | Events::OUT)
        }) {
            self.always_ready.push(fd);
        }
        if let Some(set) = &self.set {
            self.urgent.follow(set.as_fd(), fd, old, new);
        }
    }

    /// Gives back the memory of a past peak.
    pub(super) fn shrink(&mut self) {
        while self.entries.pop_if(|entry| entry.is_none()).is_some() {}
        if let Some(capacity) =
            smaller_capacity::<Entry<O>>(self.entries.len(), self.entries.capacity())
        {
            self.entries.shrink_to(capacity);
            self.spare_reports = Vec::new();
        }
    }

    /// Every entry that is a source's, with its priority.
    #[cfg(sdevent_invariants)]
    pub(super) fn watches(&self) -> impl Iterator<Item = (RawFd, &NodeRef<O>, i64)> {
        each(&self.entries)
            .filter_map(|(fd, entry)| Some((fd, entry.node.as_ref()?, entry.priority)))
    }
}

/// # Polling it
impl<O> Poller<O> {
    /// Whether any source has an entry.
    #[inline]
    pub(super) fn has_watches(&self) -> bool {
        self.priorities.most_urgent().is_some()
    }

    /// Whether a poll could find anything but alarms. A host is woken until those too are taken.
    #[inline]
    pub(super) fn is_worth_polling(&self) -> bool {
        self.has_watches() || self.may_have_stale_entries || self.host_set.is_some()
    }

    #[inline]
    pub(super) fn has_more_urgent_watch(&self, priority: i64) -> bool {
        self.priorities
            .most_urgent()
            .is_some_and(|most_urgent| most_urgent < priority)
    }

    /// Whether a poll would find something of which the kernel knows nothing.
    #[inline]
    pub(super) fn has_always_ready(&self) -> bool {
        !self.always_ready.is_empty()
    }

    /// Room for every entry: a poll that left some out could break priority order.
    #[inline(always)]
    fn take_buffer(&mut self) -> Reports {
        let mut reports = std::mem::take(&mut self.spare_reports);
        reports.clear();
        reports.reserve(self.len + 1);
        reports
    }

    #[inline(always)]
    pub(super) fn recycle(&mut self, reports: Reports) {
        self.spare_reports = reports;
    }

    /// The set and a buffer, for waiting with nothing borrowed.
    #[inline(always)]
    pub(super) fn begin_full_poll(&mut self) -> Result<(RawFd, Reports)> {
        Ok((self.open()?.as_raw_fd(), self.take_buffer()))
    }

    /// Returns the reports, unless a signal interrupted the wait.
    #[inline(always)]
    pub(super) fn end_full_poll(
        &mut self,
        mut reports: Reports,
        waited: Result<(), Errno>,
    ) -> Result<Option<Reports>> {
        if let Err(errno) = waited {
            self.recycle(reports);
            return if errno == Errno::INTR {
                Ok(None)
            } else {
                Err(Error::os("epoll_wait")(errno))
            };
        }
        self.urgent.follow_full_poll(&mut reports);
        self.add_always_ready(None, &mut reports);
        Ok(Some(reports))
    }

    /// Polls only the entries more urgent than `priority`, unless that cannot be done.
    #[inline(always)]
    pub(super) fn poll_more_urgent(&mut self, priority: i64) -> Option<Reports> {
        let mut reports = self.take_buffer();
        let set = self.set.as_ref();
        if set.is_some_and(|set| {
            self.urgent.check(
                set.as_fd(),
                priority,
                (&self.entries, self.len),
                &mut reports,
            )
        }) {
            self.add_always_ready(Some(priority), &mut reports);
            return Some(reports);
        }
        self.recycle(reports);
        None
    }

    #[inline(always)]
    fn add_always_ready(&mut self, batch: Option<i64>, reports: &mut Reports) {
        if self.always_ready.is_empty() {
            return;
        }
        self.always_ready.retain(|&fd| {
            let entry = self.entries[fd as usize].as_ref();
            let Some(entry) =
                entry.filter(|entry| batch.is_none_or(|batch| entry.priority < batch))
            else {
                return true;
            };
            reports.push(entry.report(fd, (entry.events & (Events::IN | Events::OUT)).bits()));
            // Its only edge is that of being watched.
            !entry.events.contains(Events::EDGE)
        });
    }

    #[inline(always)]
    pub(super) fn look_up(&self, report: &epoll::Event) -> Report<'_, O> {
        let (token, flags) = (token_of(report), report.flags);
        let fd = token as RawFd;
        match self
            .get(fd)
            .filter(|entry| entry.stamp == (token << 1 >> 33) as u32)
        {
            Some(Entry {
                node: Some(node), ..
            }) => Report::Source(node, fd, Events::from_bits_retain(flags.bits())),
            Some(_) => Report::Alarm(fd),
            None => Report::Stale,
        }
    }
}
