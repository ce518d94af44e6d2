//! Learning which sources are ready, with as few system calls as the promises allow.

use std::time::Duration;

use super::poller::Reports;
use super::{Data, Flags, Inner, Target};
use crate::{Error, Events, Result, SourceKind};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

impl Inner {
    /// Polls without waiting, and during a batch only for what is more urgent.
    #[inline]
    pub(super) fn poll_before_dispatch(&mut self) -> Result<()> {
        let Some(batch) = self.pending.open_batch() else {
            return self.poll_fully(AT_ONCE).map(drop);
        };
        if self.timers.holds_one_below(batch)
            || self.poller.has_watch_below(batch) && !self.poll_urgent(batch)?
        {
            return self.poll_fully(AT_ONCE).map(drop);
        }
        self.time.tick();
        self.polled_below = Some(batch);
        if self.has_chores() {
            self.do_chores()?;
        }
        if self.pending.has_timer_below(batch) {
            while self.expire_timers().is_err() {}
        }
        self.feed_watchdog();
        Ok(())
    }

    /// Catches up with what a host changed between `wait` and `dispatch`.
    pub(super) fn poll_if_too_much_was_skipped(&mut self) -> Result<()> {
        let Some(below) = self.polled_below.filter(|_| self.exit_code.is_none()) else {
            return Ok(());
        };
        if self.pending.open_batch() != Some(below) {
            self.poll_fully(AT_ONCE)?;
        }
        Ok(())
    }

    /// Waits until a source may be ready. Returns whether a signal cut that short.
    pub(super) fn sleep(&mut self, timeout: Option<Duration>, prepared: bool) -> Result<bool> {
        // A host may poll our descriptor after any call, so it needs the timers armed.
        let hosted = !prepared && self.poller.has_host();
        if hosted {
            self.arm_for_host()?;
        }
        let armed = (prepared || hosted) && !self.timers.is_behind();
        if timeout == AT_ONCE || self.has_work() || self.is_idle_for_good() {
            self.timers.skipped_arming = !armed;
            return self.poll_fully(AT_ONCE);
        }
        if !armed && !self.timers_are_armed() {
            // Arming costs more than a poll, and a busy loop would not have slept.
            let wake_times = loop {
                if self.probe()? {
                    break None;
                }
                if let Ok(wake_times) = self.wake_times() {
                    break Some(wake_times);
                }
            };
            match wake_times.filter(|wake_times| !self.has_come(wake_times)) {
                Some(wake_times) => self.arm(&wake_times)?,
                None => {
                    self.timers.skipped_arming = true;
                    return self.finish_full_poll().map(|()| false);
                }
            }
        }
        if self.time.is_simulated() {
            if self.has_come_in_simulation() {
                return self.poll_fully(AT_ONCE);
            }
            if timeout.is_none() && !self.poller.has_watches() {
                return Err(Error::WouldHang);
            }
        }
        self.poll_fully(timeout)
    }

    /// Returns whether a signal interrupted the wait.
    #[inline(never)]
    fn poll_fully(&mut self, timeout: Option<Duration>) -> Result<bool> {
        let mut interrupted = false;
        if timeout != AT_ONCE {
            let reports = self.poller.wait(timeout)?;
            interrupted = reports.is_none();
            if let Some(reports) = reports {
                self.take_in(reports)?;
            }
        }
        // After a signal, this finds the source that its handler has made ready.
        if timeout == AT_ONCE || interrupted {
            self.probe()?;
        }
        self.finish_full_poll()?;
        Ok(interrupted)
    }

    /// Polls the descriptors without waiting. Returns whether any but a timerfd was ready.
    #[inline]
    fn probe(&mut self) -> Result<bool> {
        // Timers are found by reading the clock, so their descriptors alone need no poll.
        while self.poller.has_watches() {
            if let Some(reports) = self.poller.wait(AT_ONCE)? {
                return self.take_in(reports);
            }
        }
        Ok(false)
    }

    /// Checks the descriptors more urgent than `priority`. Returns `false` if only a full poll can.
    #[inline(never)]
    fn poll_urgent(&mut self, priority: i64) -> Result<bool> {
        match self.poller.check_urgent(priority) {
            Some(reports) => self.take_in(reports).map(|_| true),
            None => Ok(false),
        }
    }

    /// Descriptors have been queued; timers come after them, so that a reply beats its timeout.
    #[inline]
    fn finish_full_poll(&mut self) -> Result<()> {
        self.time.tick();
        self.polled_below = None;
        if self.has_chores() {
            self.do_chores()?;
        }
        self.release_held_timers();
        while self.expire_timers().is_err() {
            // The rest can wait if no timer could come before what is ready.
            if self
                .pending
                .first_priority()
                .is_some_and(|first| !self.pending.has_timer_below(first))
            {
                break;
            }
            self.probe()?;
        }
        self.feed_watchdog();
        Ok(())
    }

    #[inline]
    pub(super) fn has_chores(&self) -> bool {
        self.children.needs_scan || self.inotify.has_buffered()
    }

    /// Finds the events that are known only to the loop.
    #[cold]
    fn do_chores(&mut self) -> Result<()> {
        // A child may have written more since the poll, and then stopped.
        if self.children.needs_scan && self.scan_children() {
            self.probe()?;
        }
        self.deliver_buffered_inotify();
        Ok(())
    }

    /// Queues the sources that the kernel reported. Returns whether any was not a timerfd.
    #[inline]
    fn take_in(&mut self, reports: Reports) -> Result<bool> {
        let (mut any, mut haunted, mut result) = (false, false, Ok(()));
        // An edge is reported only once, so an error must not skip the rest.
        for (target, stamp, events) in reports.iter() {
            any |= !matches!(target, Target::Clock(_));
            match target {
                Target::Source(index) => haunted |= !self.watch_is_ready(index, stamp, events),
                Target::Clock(clock) => self.timers.fired(clock),
                Target::Signals(level) => result = result.and(self.read_signal(level)),
                Target::Inotify(level) => result = result.and(self.read_inotify(level)),
                Target::Children => result = result.and(self.read_sigchld()),
            }
        }
        self.poller.recycle(reports);
        self.stirred |= any;
        if haunted {
            self.poller.rebuild()?;
        }
        result.map(|()| any)
    }

    /// Returns `false` for an entry that was closed before it could be deleted.
    #[inline]
    fn watch_is_ready(&mut self, index: u32, stamp: u32, events: Events) -> bool {
        let Some(slot) = self.table.at(index) else {
            return false;
        };
        let Data::Watch(watch) = &mut slot.data else {
            return false;
        };
        if !watch.record(stamp, events, slot.flags.contains(Flags::PENDING)) {
            return false;
        }
        let kind = slot.kind;
        match kind {
            SourceKind::Child => self.child_has_ended(index),
            SourceKind::Pressure if self.is_unsent(index) => {}
            _ => self.raise(index),
        }
        true
    }
}
