//! Learning which sources are ready, with as few system calls as the promises allow.
//!
//! The kernel's defences against speculation make each return after a system call a
//! misprediction, so the calls that lead to `epoll_wait` are all inlined.

use std::time::Duration;

use super::poller::{Report, Reports};
use super::state::{Core, MOST_JOINS, Node};
use crate::node::{Flags, Role};
use crate::sys::descriptor::epoll_wait;
use crate::sys::file::{events_now, is_ready};
use crate::types::{Cause, Events, Result};

pub(super) const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

/// So many reports make a poll worth avoiding.
const CROWD: usize = 16;

impl Core {
    /// Polls without waiting, and during a batch only for what is more urgent.
    #[inline(always)]
    pub(super) fn poll_before_dispatch(&self) -> Result<()> {
        let batch = self.ready.borrow_mut().open_batch();
        if let Some(batch) = batch
            && self.poll_more_urgent(batch)?
        {
            return Ok(());
        }
        self.poll_fully(AT_ONCE).map(drop)
    }

    /// Checks the sources more urgent than `batch`. Returns `false` if only a full poll can.
    #[inline(always)]
    fn poll_more_urgent(&self, batch: i64) -> Result<bool> {
        if self
            .parked_priority
            .get()
            .is_some_and(|parked| parked < batch)
        {
            return Ok(false);
        }
        if self.poller.borrow().has_more_urgent_watch(batch) {
            let Some(reports) = self.poller.borrow_mut().poll_more_urgent(batch) else {
                return Ok(false);
            };
            self.take_in(reports)?;
        }
        self.partial_poll_limit.set(Some(batch));
        self.look_in_memory()?;
        if self.timers.borrow_mut().has_more_urgent(batch) {
            self.find_due_timers()?;
        }
        self.feed_watchdog();
        Ok(true)
    }

    /// Catches up with what was changed between a poll and its dispatch.
    pub(super) fn poll_if_too_much_was_skipped(&self) -> Result<()> {
        let skipped = self
            .partial_poll_limit
            .get()
            .filter(|_| self.exit_code.get().is_none());
        if skipped.is_some_and(|skipped| {
            self.ready
                .borrow_mut()
                .open_batch()
                .is_none_or(|batch| batch > skipped)
        }) {
            self.poll_fully(AT_ONCE)?;
        }
        Ok(())
    }

    /// Returns whether a signal interrupted the wait.
    #[inline(always)]
    fn poll_fully(&self, timeout: Option<Duration>) -> Result<bool> {
        let (_, interrupted) = self.poll_descriptors(timeout)?;
        self.finish_full_poll().map(|()| interrupted)
    }

    /// Polls the descriptors without waiting. Returns whether there is reason to stay awake.
    #[inline(always)]
    pub(super) fn probe(&self) -> Result<bool> {
        Ok(self.poll_descriptors(AT_ONCE)?.0 || self.has_mail())
    }

    /// Returns whether a source's descriptor reported, and whether a signal interrupted the wait.
    #[inline(always)]
    pub(super) fn poll_descriptors(&self, asked: Option<Duration>) -> Result<(bool, bool)> {
        let mut timeout = asked;
        // Timers are found by reading the clock, so their descriptors alone need no poll.
        while timeout != AT_ONCE || self.poller.borrow().is_worth_polling() {
            let (set, mut reports) = self.poller.borrow_mut().begin_full_poll()?;
            let result = epoll_wait(set, &mut reports, timeout);
            let reports = self.poller.borrow_mut().end_full_poll(reports, result)?;
            match reports {
                Some(reports) => return Ok((self.take_in(reports)?, timeout != asked)),
                // This finds the source that the signal's handler has made ready.
                None => timeout = AT_ONCE,
            }
        }
        Ok((false, timeout != asked))
    }

    /// Descriptors have been queued; timers come after them, so that a reply beats its timeout.
    #[inline(always)]
    pub(super) fn finish_full_poll(&self) -> Result<()> {
        self.partial_poll_limit.set(None);
        self.joins_left.set(MOST_JOINS);
        self.look_in_memory()?;
        if self.parked_priority.get().is_some() {
            self.release_parked_timers();
        }
        if self.timers.borrow().has_lanes() {
            self.find_due_timers()?;
        }
        self.feed_watchdog();
        Ok(())
    }

    #[inline(never)]
    pub(super) fn find_due_timers(&self) -> Result<()> {
        while let Some(unfinished) = self.expire_timers() {
            // The rest can wait if none of it could come before what is ready.
            if self
                .ready
                .borrow()
                .first_priority()
                .is_some_and(|first| first <= unfinished)
            {
                break;
            }
            self.probe()?;
            self.look_in_memory()?;
            self.feed_watchdog();
        }
        Ok(())
    }

    /// Starts the iteration's time, and finds the events that no descriptor announces.
    #[inline(always)]
    fn look_in_memory(&self) -> Result<()> {
        self.time.tick();
        if self.has_mail() || !self.checks.borrow().is_empty() {
            self.ask_kinds()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn ask_kinds(&self) -> Result<()> {
        let mut result = self.read_mail();
        // Those that ask again wait for the next poll.
        let asked = self.checks.borrow().len();
        for _ in 0..asked {
            let id = self.checks.borrow_mut().pop_front();
            if let Some(node) = id.and_then(|id| self.find(id)) {
                node.clear(Flags::WANTS_CHECK);
                result = result.and(self.tell(&node, Cause::Check));
            }
        }
        if self.repeats_poll.take() {
            self.probe()?;
        }
        result.and(self.check_open())
    }

    /// Queues the sources that the kernel reported. Returns whether there was any.
    #[inline(always)]
    fn take_in(&self, reports: Reports) -> Result<bool> {
        if reports.is_empty() {
            self.poller.borrow_mut().recycle(reports);
            return Ok(false);
        }
        self.take_in_reports(reports)
    }

    #[inline(never)]
    fn take_in_reports(&self, reports: Reports) -> Result<bool> {
        // An edge is reported only once, so an error waits while the rest are taken in.
        let (mut any, mut has_stale_entry, mut result) = (false, false, Ok(()));
        let deletions = self.poller.borrow().deletions();
        let mut left = reports.iter();
        'reports: loop {
            let (poller, mut ready) = (self.poller.borrow(), self.ready.borrow_mut());
            let (node, cause) = loop {
                let Some(report) = left.next() else {
                    break 'reports;
                };
                match poller.look_up(report) {
                    Report::Source(node, _, events) if node.class().role == Role::Io => {
                        any = true;
                        if node.has(Flags::PENDING) {
                            node.set_revents(node.watch().revents | events);
                        } else {
                            node.set_revents(events);
                            self.enqueue(&mut ready, node.clone());
                        }
                    }
                    Report::Source(node, fd, events) => {
                        break (node.clone(), Cause::Descriptor(fd, events));
                    }
                    Report::Alarm(fd) => self.timers.borrow_mut().note_fired(fd),
                    // Unless a hook has just deleted it, it was closed before it could be deleted.
                    Report::Stale => {
                        (any, has_stale_entry) =
                            (true, has_stale_entry || poller.deletions() == deletions)
                    }
                }
            };
            drop((poller, ready));
            any = true;
            result = result.and(self.tell(&node, cause));
            self.check_open()?;
        }
        if reports.len() >= CROWD {
            self.notice_crowd(&reports);
        }
        self.needs_another_poll.update(|needed| needed || any);
        let mut poller = self.poller.borrow_mut();
        poller.recycle(reports);
        if has_stale_entry {
            poller.rebuild()?;
        }
        result.map(|()| any)
    }

    /// Looks at another report each time, and so soon at one of the largest crowd.
    fn notice_crowd(&self, reports: &Reports) {
        let sample = &reports
            [(self.iteration.get().wrapping_mul(0x9e37_79b9) % reports.len() as u64) as usize];
        if let Report::Source(node, ..) = self.poller.borrow().look_up(sample) {
            self.ready
                .borrow_mut()
                .open_batch_early(self.priority(node));
        }
    }

    /// Whether a live source that has just run would be found ready by the next poll.
    pub(super) fn stays_ready(&self, node: &Node) -> bool {
        _ = self.read_mail();
        let mut is_any_ready = node.class().role == Role::Io && self.is_still_ready(node);
        self.each_watch(node, |watch| {
            is_any_ready |= is_ready(watch.fd, watch.events)
        });
        let is_due = |clock| node.timer.is_queued() && node.timer.time() <= self.time.read(clock);
        is_any_ready || node.has(Flags::PENDING) || self.clock(node).is_some_and(is_due)
    }

    /// Asks an I/O source's descriptor, and keeps an event that no other poll may find.
    fn is_still_ready(&self, node: &Node) -> bool {
        let found = events_now(node.watch().fd, node.watch().events);
        if found.contains(Events::PRI) {
            node.set_revents(found);
            self.mark_ready(node);
        }
        !found.is_empty()
    }
}
