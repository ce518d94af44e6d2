//! Learning which sources are ready, with as few system calls as the promises allow.
//!
//! The kernel's defences against speculation make each return after a system call a
//! misprediction, so the calls that lead to `epoll_wait` are all inlined.

use std::time::Duration;

use super::{Data, Flags, Inner, Target};
use crate::{Error, Events, Result, SourceKind};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

#[derive(PartialEq)]
enum Sleep {
    /// The descriptors have just been polled, and there is reason to stay awake.
    Skip,
    Poll,
    Wait,
}

impl Inner {
    /// Polls without waiting, and during a batch only for what is more urgent.
    #[inline(always)]
    pub(super) fn poll_before_dispatch(&mut self) -> Result<()> {
        if let Some(batch) = self.pending.open_batch()
            && self.poll_below(batch)?
        {
            return Ok(());
        }
        self.poll_fully(AT_ONCE).map(drop)
    }

    /// Checks the sources more urgent than `batch`. Returns `false` if only a full poll can.
    #[inline(always)]
    fn poll_below(&mut self, batch: i64) -> Result<bool> {
        if self.timers.holds_one_below(batch) {
            return Ok(false);
        }
        if self.poller.has_watch_below(batch) {
            if !self.poller.check_urgent(batch) {
                return Ok(false);
            }
            self.take_in()?;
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
        Ok(true)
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
    #[inline(always)]
    pub(super) fn sleep(&mut self, timeout: Option<Duration>, prepared: bool) -> Result<bool> {
        match self.prepare_to_sleep(timeout, prepared)? {
            Sleep::Skip => self.finish_full_poll().map(|()| false),
            sleep => self.poll_fully(if sleep == Sleep::Wait {
                timeout
            } else {
                AT_ONCE
            }),
        }
    }

    #[inline(always)]
    fn prepare_to_sleep(&mut self, timeout: Option<Duration>, prepared: bool) -> Result<Sleep> {
        // A host may poll our descriptor after any call, so it needs the timers armed.
        let hosted = !prepared && self.poller.has_host();
        if hosted {
            self.arm_for_host()?;
        }
        let armed = (prepared || hosted) && !self.timers.is_behind();
        if timeout == AT_ONCE || self.has_work() || self.is_idle_for_good() {
            self.timers.skipped_arming = !armed;
            return Ok(Sleep::Poll);
        }
        if !armed && self.timers.any_clock_is_open() && !self.timers_are_armed() {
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
                    return Ok(Sleep::Skip);
                }
            }
        }
        if self.time.is_simulated() {
            if self.has_come_in_simulation() {
                return Ok(Sleep::Poll);
            }
            if timeout.is_none() && !self.poller.has_watches() {
                return Err(Error::WouldHang);
            }
        }
        Ok(Sleep::Wait)
    }

    /// Returns whether a signal interrupted the wait.
    #[inline(always)]
    fn poll_fully(&mut self, timeout: Option<Duration>) -> Result<bool> {
        let interrupted = self.poll_descriptors(timeout)?;
        self.take_in()?;
        self.finish_full_poll()?;
        Ok(interrupted)
    }

    /// Polls the descriptors without waiting. Returns whether any but a timerfd was ready.
    #[inline(always)]
    fn probe(&mut self) -> Result<bool> {
        self.poll_descriptors(AT_ONCE)?;
        self.take_in()
    }

    /// Returns whether a signal interrupted the wait.
    #[inline(always)]
    fn poll_descriptors(&mut self, asked: Option<Duration>) -> Result<bool> {
        let mut timeout = asked;
        // Timers are found by reading the clock, so their descriptors alone need no poll.
        while (timeout != AT_ONCE || self.poller.is_worth_polling())
            && !self.poller.wait(timeout)?
        {
            // This finds the source that the signal's handler has made ready.
            timeout = AT_ONCE;
        }
        Ok(timeout != asked)
    }

    /// Descriptors have been queued; timers come after them, so that a reply beats its timeout.
    #[inline(always)]
    fn finish_full_poll(&mut self) -> Result<()> {
        self.time.tick();
        self.polled_below = None;
        if self.has_chores() {
            self.do_chores()?;
        }
        if self.timers.any_clock_is_open() {
            self.find_due_timers()?;
        }
        self.feed_watchdog();
        Ok(())
    }

    #[inline(never)]
    fn find_due_timers(&mut self) -> Result<()> {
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
    #[inline(always)]
    fn take_in(&mut self) -> Result<bool> {
        if self.poller.has_reports() {
            self.take_in_reports()
        } else {
            Ok(false)
        }
    }

    #[inline(never)]
    fn take_in_reports(&mut self) -> Result<bool> {
        let (mut any, mut haunted, mut result) = (false, false, Ok(()));
        while let Some((token, events)) = self.poller.next_report() {
            if let Some(index) = Target::source(token as u32) {
                any = true;
                haunted |= !self.watch_is_ready(index, (token >> 32) as u32, events);
            } else {
                any |= self.take_in_own(Target::decode(token as u32), &mut result);
            }
        }
        self.stirred |= any;
        if haunted {
            self.poller.rebuild()?;
        }
        result.map(|()| any)
    }

    /// Reads one of the loop's own descriptors. Returns whether it was not a timerfd.
    /// An edge is reported only once, so an error is kept in `result` while the rest are taken in.
    #[inline(never)]
    fn take_in_own(&mut self, target: Target, result: &mut Result<()>) -> bool {
        let read = match target {
            Target::Signals(level) => self.read_signal(level),
            Target::Inotify(level) => self.read_inotify(level),
            Target::Children => self.read_sigchld(),
            Target::Clock(clock) => {
                self.timers.fired(clock);
                return false;
            }
            Target::Source(_) => unreachable!("a source's descriptor is its own"),
        };
        if result.is_ok() {
            *result = read;
        }
        true
    }

    /// Returns `false` for an entry that was closed before it could be deleted.
    #[inline(always)]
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
        if slot.is_io() {
            self.raise(index);
        } else {
            self.other_watch_is_ready(index);
        }
        true
    }

    #[inline(never)]
    fn other_watch_is_ready(&mut self, index: u32) {
        let kind = self.table[index].kind;
        match kind {
            SourceKind::Child => self.child_has_ended(index),
            SourceKind::Pressure if self.is_unsent(index) => {}
            _ => self.raise(index),
        }
    }
}
