//! Sources that have a descriptor of their own in the epoll set.

use std::os::fd::RawFd;

use super::{Driver, Flags, Inner, Registration, Target};
use crate::{Enabled, Error, Events, Result};

#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) fd: RawFd,
    /// Meaningful while the source is pending. The kernel reports no higher bit.
    revents: u16,
    /// What it asks for, with `EDGE` moved to the top bit of these.
    events: u16,
    /// Its registration's, or 0 while it is out of the set.
    pub(super) stamp: u32,
}

impl Watch {
    pub(super) const fn new(fd: RawFd) -> Self {
        Self {
            fd,
            revents: 0,
            events: 0,
            stamp: 0,
        }
    }

    #[inline]
    pub(crate) fn events(&self) -> Events {
        Events::from_bits_truncate(
            u32::from(self.events) << 16 & Events::EDGE.bits() | u32::from(self.events),
        )
    }

    fn ask_for(&mut self, events: Events) {
        self.events = (events.bits() >> 16 | events.bits()) as u16;
    }

    #[inline]
    pub(crate) fn set_revents(&mut self, events: Events) {
        self.revents = events.bits() as u16;
    }

    #[inline]
    fn revents(&self) -> Events {
        Events::from_bits_retain(self.revents.into())
    }

    fn registration(&self) -> Option<Registration> {
        (self.stamp != 0).then_some(Registration {
            fd: self.fd,
            stamp: self.stamp,
        })
    }

    /// Takes a report in, unless it is for an earlier registration.
    #[inline]
    pub(super) fn record(&mut self, stamp: u32, events: Events, pending: bool) -> bool {
        if stamp == self.stamp {
            self.set_revents(if pending {
                self.revents() | events
            } else {
                events
            });
        }
        stamp == self.stamp
    }

    /// The descriptor and its events, as a handler's word.
    #[inline]
    pub(super) fn word(&self) -> u64 {
        u64::from(self.fd.cast_unsigned()) << 32 | u64::from(self.revents)
    }
}

impl super::Call<'_> {
    /// The descriptor and events that a watch is called for.
    #[inline]
    pub(crate) fn readiness(&self) -> (RawFd, Events) {
        (
            (self.word >> 32) as RawFd,
            Events::from_bits_retain(self.word as u32),
        )
    }
}

pub(crate) struct WatchDriver;

impl Driver for WatchDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        let fd = inner.table[index].watch().fd;
        inner.register(index, fd)
    }

    #[inline(always)]
    fn stop(&self, inner: &mut Inner, index: u32) {
        let watch = inner.table[index].watch();
        if let Some(registration) = watch.registration() {
            watch.stamp = 0;
            inner.poller.delete(registration);
        }
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        if let Some(registration) = inner.table[index].watch().registration() {
            inner
                .poller
                .set_priority(registration, inner.pending.priority(level));
        }
        Ok(())
    }
}

impl Inner {
    /// Puts `fd` in the set, in place of any descriptor that the source has there.
    #[inline(always)]
    fn register(&mut self, index: u32, fd: RawFd) -> Result<()> {
        let events = self.table[index].watch().events() | self.oneshot_flag(index);
        let priority = self.priority(index);
        let Registration { stamp, .. } =
            self.poller
                .add(fd, Target::Source(index), events, Some(priority))?;
        WatchDriver.stop(self, index);
        let watch = self.table[index].watch();
        (watch.fd, watch.stamp) = (fd, stamp);
        Ok(())
    }

    pub(crate) fn set_fd(&mut self, index: u32, fd: RawFd) -> Result<()> {
        let watch = self.table[index].watch();
        if fd < 0 {
            return Err(Error::BadDescriptor(fd));
        }
        if watch.stamp != 0 && watch.fd != fd {
            return self.register(index, fd);
        }
        watch.fd = fd;
        Ok(())
    }

    /// Registers `fd` afresh, since its number may now mean another file. On
    /// failure the source turns off, as its old descriptor is gone.
    pub(crate) fn follow_fd(&mut self, index: u32, fd: RawFd) -> Result<()> {
        WatchDriver.stop(self, index);
        self.lower(index);
        self.table[index].watch().fd = fd;
        if self.table[index].is_live() {
            self.register(index, fd)
                .inspect_err(|_| self.turn_off(index))?;
        }
        Ok(())
    }

    pub(crate) fn set_events(&mut self, index: u32, events: Events) -> Result<()> {
        if !Events::all().contains(events) {
            return Err(Error::InvalidArgument(
                "the event mask has bits that a source cannot ask for",
            ));
        }
        // Asking for edges again makes the kernel report a descriptor that is still ready.
        if events == self.table[index].watch().events() && !events.contains(Events::EDGE) {
            return Ok(());
        }
        if let Some(registration) = self.table[index].watch().registration() {
            self.poller
                .set_events(registration, events | self.oneshot_flag(index))?;
        }
        self.table[index].watch().ask_for(events);
        self.lower(index);
        Ok(())
    }

    /// Keeps the kernel from reporting a one-shot source at every poll while it waits for its turn.
    fn oneshot_flag(&self, index: u32) -> Events {
        let oneshot = self.table[index].is_io() && self.table[index].enabled == Enabled::Oneshot;
        Events::from_bits_retain(if oneshot {
            libc::EPOLLONESHOT as u32
        } else {
            0
        })
    }

    /// Follows a switch between on and oneshot. As upstream, that reports a ready descriptor again.
    #[inline(never)]
    pub(super) fn renew_watch(&mut self, index: u32) {
        let events = self.table[index].watch().events() | self.oneshot_flag(index);
        if let Some(registration) = self.table[index].watch().registration() {
            // It fails only if the descriptor was closed, and is silent anyway.
            _ = self.poller.set_events(registration, events);
        }
    }

    pub(crate) fn revents(&mut self, index: u32) -> Option<Events> {
        let slot = &mut self.table[index];
        slot.flags
            .contains(Flags::PENDING)
            .then(|| slot.watch().revents())
    }
}
