//! The epoll set, and a record of what is in it.
//!
//! The kernel keys an entry by descriptor number and open file together. If a
//! program closes a watched descriptor while a duplicate is open, the entry
//! cannot be deleted and keeps reporting. Each registration therefore has a
//! stamp; a report with a stale one makes us rebuild the set from the record.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::rc::Rc;
use std::time::Duration;

use rustix::event::epoll;
use rustix::io::Errno;

use super::hash::NumberMap;
use super::priorities::Priorities;
use super::urgent::UrgentSets;
use crate::sys::descriptor::{Control, above_stdio, epoll_control, epoll_wait};
use crate::{ClockId, Error, Events, Result};

/// Whom an entry's reports are for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Target {
    Source(u32),
    Clock(ClockId),
    /// The signalfd of a priority level.
    Signals(u32),
    /// The inotify descriptor of a priority level.
    Inotify(u32),
    Children,
}

impl Target {
    const TAG_SHIFT: u32 = 29;

    fn encode(self) -> u32 {
        let (tag, payload) = match self {
            Self::Source(index) => return index,
            Self::Clock(clock) => (4, clock as u32),
            Self::Signals(level) => (5, level),
            Self::Inotify(level) => (6, level),
            Self::Children => (7, 0),
        };
        tag << Self::TAG_SHIFT | payload
    }

    /// [`decode`](Self::decode), for the usual case.
    #[inline(always)]
    pub(super) fn source(word: u32) -> Option<u32> {
        (word >> Self::TAG_SHIFT < 4).then_some(word)
    }

    #[inline]
    pub(super) fn decode(word: u32) -> Self {
        let payload = word % (1 << Self::TAG_SHIFT);
        match word >> Self::TAG_SHIFT {
            0..4 => Self::Source(word),
            4 => Self::Clock(ClockId::ALL[payload as usize]),
            5 => Self::Signals(payload),
            6 => Self::Inotify(payload),
            _ => Self::Children,
        }
    }
}

/// Proof of one entry in the set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Registration {
    pub(crate) fd: RawFd,
    /// Never 0, and below 2³¹.
    pub(super) stamp: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub(super) token: u64,
    pub(super) events: Events,
    /// `None` for a timerfd, which only ends a sleep.
    pub(super) priority: Option<i64>,
}

impl Entry {
    /// Whether a source watches it, as opposed to the loop itself.
    fn is_a_sources(&self) -> bool {
        Target::source(self.token as u32).is_some()
    }
}

pub(super) type Entries = NumberMap<RawFd, Entry>;

#[derive(Default)]
pub(crate) struct Poller {
    /// `None` only until a failed rebuild has been retried.
    set: Option<OwnedFd>,
    /// Holds `set`, so that a host's descriptor survives a rebuild.
    host_set: Option<Rc<OwnedFd>>,
    pub(super) entries: Entries,
    priorities: Priorities,
    urgent: UrgentSets,
    /// What the last poll found, in the kernel's order, and how much of it has been taken.
    reports: Vec<epoll::Event>,
    taken: usize,
    last_stamp: u32,
    /// The set may hold an entry that the record does not.
    maybe_haunted: bool,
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

fn explain(fd: RawFd) -> impl Fn(Errno) -> Error {
    move |errno| match errno {
        Errno::BADF => Error::BadDescriptor(fd),
        Errno::PERM => Error::NotPollable(fd),
        Errno::EXIST => Error::AlreadyWatched(fd),
        _ => Error::os("epoll_ctl")(errno),
    }
}

impl Poller {
    /// The set, made from the record if there is none.
    pub(super) fn open(&mut self) -> Result<BorrowedFd<'_>> {
        let set = match self.set.take() {
            Some(set) => set,
            None => self.build()?,
        };
        Ok(OwnedFd::as_fd(self.set.insert(set)))
    }

    #[cold]
    fn build(&self) -> Result<OwnedFd> {
        let set = new_set()?;
        for (&fd, entry) in &self.entries {
            match epoll_control(
                set.as_fd(),
                Control::Add,
                fd,
                entry.events.bits(),
                entry.token,
            ) {
                // Closed behind our back, and perhaps reused for what cannot be polled.
                Err(Errno::BADF | Errno::PERM | Errno::INVAL | Errno::LOOP)
                    if entry.is_a_sources() => {}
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
        (self.urgent, self.maybe_haunted) = Default::default();
        if let Some(set) = self.set.take() {
            let mut reused: Vec<_> = self.entries.keys().copied().collect();
            reused.retain(|fd| self.entries[fd].is_a_sources() && is_reused(set.as_fd(), *fd));
            reused.into_iter().for_each(|fd| self.replace(fd, None));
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

    pub(crate) fn has_host(&self) -> bool {
        self.host_set.is_some()
    }

    /// Whether anything but timerfds is registered.
    #[inline]
    pub(super) fn has_watches(&self) -> bool {
        self.priorities.most_urgent().is_some()
    }

    /// Whether a poll could find anything but timerfds.
    #[inline]
    pub(super) fn is_worth_polling(&self) -> bool {
        self.has_watches() || self.maybe_haunted
    }

    #[inline]
    pub(super) fn has_watch_below(&self, priority: i64) -> bool {
        self.priorities
            .most_urgent()
            .is_some_and(|most_urgent| most_urgent < priority)
    }

    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        fd: RawFd,
        target: Target,
        events: Events,
        priority: Option<i64>,
    ) -> Result<Registration> {
        if self
            .host_set
            .as_ref()
            .is_some_and(|host_set| host_set.as_raw_fd() == fd)
        {
            return Err(Error::InvalidArgument(
                "a loop cannot watch its own descriptor",
            ));
        }
        self.last_stamp = self.last_stamp % (u32::MAX >> 1) + 1;
        let stamp = self.last_stamp;
        let entry = Entry {
            token: u64::from(stamp) << 32 | u64::from(target.encode()),
            events,
            priority,
        };
        match self.control(Control::Add, fd, entry) {
            // An undeletable entry has come back into reach, and we can take it over.
            Err(Error::AlreadyWatched(_)) if !self.entries.contains_key(&fd) => {
                self.control(Control::Modify, fd, entry)?
            }
            result => result?,
        }
        // Any entry that this replaces was closed, and its number reused.
        self.replace(fd, Some(entry));
        Ok(Registration { fd, stamp })
    }

    pub(super) fn set_events(&mut self, registration: Registration, events: Events) -> Result<()> {
        let fd = registration.fd;
        let entry = Entry {
            events,
            ..self.entry(registration).ok_or(Error::BadDescriptor(fd))?
        };
        self.control(Control::Modify, fd, entry)?;
        self.replace(fd, Some(entry));
        Ok(())
    }

    pub(super) fn set_priority(&mut self, registration: Registration, priority: i64) {
        if let Some(entry) = self.entry(registration) {
            self.replace(
                registration.fd,
                Some(Entry {
                    priority: Some(priority),
                    ..entry
                }),
            );
        }
    }

    #[inline(always)]
    pub(crate) fn delete(&mut self, registration: Registration) {
        if let Some(entry) = self.entry(registration) {
            // If this fails, the stamp shows up any entry that is left.
            self.maybe_haunted |= self
                .control(Control::Delete, registration.fd, entry)
                .is_err();
            self.replace(registration.fd, None);
        }
        if self.entries.capacity() > 4096 && self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to(self.entries.len() * 2);
            self.reports.shrink_to_fit();
        }
    }

    /// The entry, unless a later registration has taken its number.
    #[inline(always)]
    fn entry(&self, Registration { fd, stamp }: Registration) -> Option<Entry> {
        self.entries
            .get(&fd)
            .copied()
            .filter(|entry| (entry.token >> 32) as u32 == stamp)
    }

    #[inline(always)]
    fn control(&mut self, control: Control, fd: RawFd, entry: Entry) -> Result<()> {
        epoll_control(self.open()?, control, fd, entry.events.bits(), entry.token)
            .map_err(explain(fd))
    }

    /// Updates the record, and all that follows from it.
    fn replace(&mut self, fd: RawFd, new: Option<Entry>) {
        let old = match new {
            Some(entry) => self.entries.insert(fd, entry),
            None => self.entries.remove(&fd),
        };
        let [before, after] = [old, new].map(|entry| entry?.priority);
        if before != after {
            after.inspect(|&priority| self.priorities.add(priority));
            before.inspect(|&priority| self.priorities.remove(priority));
        }
        if let Some(set) = &self.set {
            self.urgent.follow(set.as_fd(), fd, old, new);
        }
    }

    /// Room for every entry: a poll that left some out could break priority order.
    #[inline(always)]
    fn clear_reports(&mut self) {
        self.reports.clear();
        self.reports.reserve(self.entries.len() + 1);
        self.taken = 0;
    }

    /// Returns `false` if a signal interrupted it.
    #[inline(always)]
    pub(super) fn wait(&mut self, timeout: Option<Duration>) -> Result<bool> {
        self.clear_reports();
        let set = match &self.set {
            Some(set) => set,
            None => self.set.insert(self.build()?),
        };
        match epoll_wait(set.as_fd(), &mut self.reports, timeout) {
            Ok(()) => self.urgent.note_full_poll(self.reports.len()),
            Err(Errno::INTR) => return Ok(false),
            Err(errno) => return Err(Error::os("epoll_wait")(errno)),
        }
        Ok(true)
    }

    /// Polls only the entries more urgent than `priority`. Returns `false` if that cannot be done.
    #[inline(always)]
    pub(super) fn check_urgent(&mut self, priority: i64) -> bool {
        self.clear_reports();
        let checked = self.set.as_ref().is_some_and(|set| {
            self.urgent
                .check(set.as_fd(), priority, &self.entries, &mut self.reports)
        });
        if !checked {
            self.reports.clear();
        }
        checked
    }

    #[inline(always)]
    pub(super) fn has_reports(&self) -> bool {
        self.taken < self.reports.len()
    }

    /// The next report's token, which is its stamp above its [`Target`], and what happened.
    #[inline(always)]
    pub(super) fn next_report(&mut self) -> Option<(u64, Events)> {
        let &epoll::Event { flags, data, .. } = self.reports.get(self.taken)?;
        self.taken += 1;
        Some((data.u64(), Events::from_bits_retain(flags.bits())))
    }
}
