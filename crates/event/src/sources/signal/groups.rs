//! Blocked signals: one signalfd for each priority, read one signal at a time.
//!
//! A signalfd listens only for live sources, so other signals wait in the
//! kernel. Whether a group may read is worked out from its sources each time,
//! so no change to one of them can stall the rest.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::os::fd::{AsFd, AsRawFd};

use super::{Detail, Signal};
use crate::engine::{Driver, Flags, Inner, Registration, Target};
use crate::sys::signal::{SignalSet, Signalfd};
use crate::{Error, Events, Result, SourceId};

struct Group {
    fd: Signalfd,
    registration: Registration,
    members: SignalSet,
    live: SignalSet,
}

#[derive(Default)]
pub(crate) struct Groups {
    by_level: BTreeMap<u32, Group>,
    /// The source of each signal, however it is delivered. It may have been removed since.
    pub(super) sources: BTreeMap<Signal, SourceId>,
    pub(super) exit_sources: Option<[SourceId; 2]>,
}

pub(crate) struct SignalfdDriver;

impl Driver for SignalfdDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        inner.listen(index, inner.table[index].level, true)?;
        inner.promote_signal(index);
        Ok(())
    }

    fn stop(&self, inner: &mut Inner, index: u32) {
        // If this fails, the signal is read anyway and kept for the source.
        _ = inner.listen(index, inner.table[index].level, false);
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        inner.join_signal_group(index, level)?;
        if inner.table[index].is_live() {
            inner
                .listen(index, level, true)
                .inspect_err(|_| inner.leave_signal_group(index, level))?;
            self.stop(inner, index);
        }
        self.detach(inner, index);
        Ok(())
    }

    fn detach(&self, inner: &mut Inner, index: u32) {
        inner.leave_signal_group(index, inner.table[index].level);
    }
}

impl Inner {
    pub(super) fn signal_source(&self, signal: Signal) -> Option<u32> {
        self.signals
            .sources
            .get(&signal)
            .filter(|&&id| self.table.get(id).is_some())
            .map(|id| id.index)
    }

    /// Whether the signal's source is waiting to run for an earlier one.
    pub(crate) fn is_signal_queued(&self, signal: Signal) -> bool {
        self.signal_source(signal)
            .is_some_and(|index| self.table[index].flags.contains(Flags::QUEUED))
    }

    fn signal_of(&mut self, index: u32) -> Signal {
        self.table.detail::<Detail>(index).signal
    }

    pub(super) fn join_signal_group(&mut self, index: u32, level: u32) -> Result<()> {
        let signal = self.signal_of(index);
        let group = match self.signals.by_level.entry(level) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let fd = Signalfd::new(SignalSet::EMPTY).map_err(Error::os("signalfd"))?;
                let priority = Some(self.pending.priority(level));
                let registration = self.poller.add(
                    fd.as_fd().as_raw_fd(),
                    Target::Signals(level),
                    Events::IN,
                    priority,
                )?;
                entry.insert(Group {
                    fd,
                    registration,
                    members: SignalSet::EMPTY,
                    live: SignalSet::EMPTY,
                })
            }
        };
        group.members = group.members.with(signal, true);
        Ok(())
    }

    fn leave_signal_group(&mut self, index: u32, level: u32) {
        let signal = self.signal_of(index);
        if let Entry::Occupied(mut entry) = self.signals.by_level.entry(level) {
            entry.get_mut().members = entry.get().members.with(signal, false);
            if entry.get().members == SignalSet::EMPTY {
                self.poller.delete(entry.get().registration);
                entry.remove();
            }
        }
    }

    fn listen(&mut self, index: u32, level: u32, listen: bool) -> Result<()> {
        let signal = self.signal_of(index);
        if let Some(group) = self.signals.by_level.get_mut(&level) {
            let live = group.live.with(signal, listen);
            group.fd.listen_for(live).map_err(Error::os("signalfd"))?;
            group.live = live;
        }
        Ok(())
    }

    /// Takes one signal from a ready signalfd, unless its last is still waiting to run.
    #[inline(never)]
    pub(crate) fn read_signal(&mut self, level: u32) -> Result<()> {
        let Some(group) = self.signals.by_level.get(&level) else {
            return Ok(());
        };
        if group
            .live
            .iter()
            .any(|signal| self.is_signal_queued(signal))
        {
            return Ok(());
        }
        if let Some(info) = group.fd.take().map_err(Error::os("reading a signalfd"))? {
            if info.ssi_signo == libc::SIGCHLD as u32 {
                self.children.note_sigchld();
            }
            self.deliver_signal(info);
        }
        Ok(())
    }

    /// Gives a signal that has left the kernel to its source, now or when that can take it.
    pub(crate) fn deliver_signal(&mut self, info: libc::signalfd_siginfo) {
        if let Some(index) =
            Signal::from_raw(info.ssi_signo as i32).and_then(|signal| self.signal_source(signal))
        {
            let next = &self.table.detail::<Detail>(index).next;
            next.set(next.get().or(Some(info)));
            self.promote_signal(index);
        }
    }

    fn promote_signal(&mut self, index: u32) {
        let (detail, slot) = (self.table.detail::<Detail>(index), &self.table[index]);
        if slot.is_live()
            && !slot.flags.contains(Flags::PENDING)
            && let Some(info) = detail.next.take()
        {
            detail.current.set(Some(info));
            self.raise(index);
        }
    }

    /// The signal that a source is being dispatched for.
    pub(super) fn take_signal(&mut self, index: u32) -> Option<libc::signalfd_siginfo> {
        let info = self.table.detail::<Detail>(index).current.take();
        self.promote_signal(index);
        info
    }
}
