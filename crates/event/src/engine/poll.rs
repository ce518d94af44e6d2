//! Learning which sources are ready, with as few system calls as the promises allow.
//!
//! The kernel's defences against speculation make each return after a system call a
//! misprediction, so the calls that lead to `epoll_wait` are all inlined.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use sdevent_clock::NEVER;

use super::callbacks::Unwinding;
use super::deadlines::HOLD_CLOCK;
use super::poller::{Report, Reports};
use super::state::{Core, MOST_JOINS, Node};
use super::timers::SLICE;
use crate::node::{Flags, Notice, Role};
use crate::sys::descriptor::epoll_wait;
use crate::sys::file::is_ready;
use crate::sys::{Inbox, Letter};
use crate::types::{Cause, Error, Result};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

/// So many reports make a poll worth avoiding.
const CROWD: usize = 16;

/// A hook that unwinds takes the rest of a poll's reports with it. A new set gives their edges again.
struct RepeatsReports<'a>(&'a Core);

impl Drop for RepeatsReports<'_> {
    #[cold]
    fn drop(&mut self) {
        if self.0.is_open() {
            // If it fails, the next poll tries again.
            _ = self.0.poller.borrow_mut().rebuild();
        }
    }
}

/// # Polling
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
        self.polled_above.set(Some(batch));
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
            .polled_above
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
    fn probe(&self) -> Result<bool> {
        Ok(self.poll_descriptors(AT_ONCE)?.0 || self.has_mail())
    }

    /// Returns whether a source's descriptor reported, and whether a signal interrupted the wait.
    #[inline(always)]
    fn poll_descriptors(&self, asked: Option<Duration>) -> Result<(bool, bool)> {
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
    fn finish_full_poll(&self) -> Result<()> {
        self.polled_above.set(None);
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

    /// Has a kind look for an event. A helper has no policy, so its error is the loop's.
    fn tell(&self, node: &Node, cause: Cause) -> Result<()> {
        let unwinding = (Unwinding(self, node), RepeatsReports(self));
        let told = self.notify(node, Notice::Event(cause));
        std::mem::forget(unwinding);
        match told {
            Err(error) if !node.class().is_helper && !node.has(Flags::REMOVED) => {
                self.give_up(node, error.into(), true);
                Ok(())
            }
            result => result,
        }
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
        let mut is_any_ready =
            node.class().role == Role::Io && is_ready(node.watch().fd, node.watch().events);
        self.each_watch(node, |watch| {
            is_any_ready |= is_ready(watch.fd, watch.events)
        });
        let is_due = |clock| node.timer.is_queued() && node.timer.time() <= self.time.read(clock);
        is_any_ready || node.has(Flags::PENDING) || self.clock(node).is_some_and(is_due)
    }
}

/// # Word from other threads
impl Core {
    /// What makes `node` hear of a wake from any thread.
    pub(crate) fn letter_to(&self, node: &Node) -> Result<Arc<Letter>> {
        let letter = Letter::new(self.open_inbox()?);
        letter.set_address(node.id());
        Ok(letter)
    }

    #[inline]
    pub(crate) fn open_inbox(&self) -> Result<&Arc<Inbox>> {
        self.inbox.get().map_or_else(|| self.open_new_inbox(), Ok)
    }

    #[cold]
    fn open_new_inbox(&self) -> Result<&Arc<Inbox>> {
        let inbox = Inbox::new()?;
        self.poller
            .borrow_mut()
            .add_alarm(inbox.as_fd().as_raw_fd())?;
        if self.is_embedded() {
            inbox.listen();
        }
        Ok(self.inbox.get_or_init(|| inbox))
    }

    #[inline]
    pub(crate) fn inbox(&self) -> Option<&Arc<Inbox>> {
        self.inbox.get()
    }

    #[inline(always)]
    pub(super) fn has_mail(&self) -> bool {
        self.inbox.get().is_some_and(|inbox| inbox.has_mail())
    }

    /// The source that a letter is for, unless it has been removed.
    #[inline]
    pub(crate) fn addressee(&self, letter: &Letter) -> Option<Node> {
        let (slot, serial) = letter.address();
        Node::at(self, slot).filter(|node| {
            node.serial as u32 == serial
                && !node.has(Flags::REMOVED)
                && node.class().role == Role::Open
        })
    }

    fn read_mail(&self) -> Result<()> {
        let letters = self.inbox.get().into_iter().flat_map(|inbox| inbox.take());
        let nodes = letters.filter_map(|letter| self.addressee(&letter));
        // An error does not keep the rest from being told.
        nodes
            .map(|node| self.tell(&node, Cause::Woken))
            .reduce(Result::and)
            .unwrap_or(Ok(()))
    }
}

/// # Sleeping
impl Core {
    /// Whether there is work that no descriptor would announce.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.ready.borrow().is_empty()
            || self.has_mail()
            || self.flushes.borrow().is_owed()
            || !self.checks.borrow().is_empty()
            || self.parked_priority.get().is_some()
            || self.poller.borrow().has_always_ready()
            || self.has_unreported_failures()
    }

    #[inline]
    pub(super) fn is_idle_for_good(&self) -> bool {
        self.exit_on_idle.get() && self.awake.get() == 0 && self.ready.borrow().is_empty()
    }

    /// Waits until a source may be ready. Returns whether a signal cut that short.
    /// `prepared` says that the public `prepare` has armed the timers.
    #[inline(always)]
    pub(super) fn sleep(&self, timeout: Option<Duration>, prepared: bool) -> Result<bool> {
        // A host may poll our descriptor after any call, so it needs the timers armed.
        let hosted = !prepared && self.is_embedded();
        if hosted {
            self.arm_for_host()?;
        }
        let armed = (prepared || hosted) && !self.is_behind.get();
        let mut timeout = timeout;
        if timeout == AT_ONCE || self.has_work() || self.is_idle_for_good() {
            self.skipped_arming.set(!armed);
            timeout = AT_ONCE;
        } else if !self.get_ready_to_sleep(armed)? {
            self.skipped_arming.set(!armed);
            return self.finish_full_poll().map(|()| false);
        } else {
            timeout = self.shorten(timeout)?;
        }
        let inbox = self.inbox.get().filter(|_| timeout != AT_ONCE);
        if inbox.is_some_and(|inbox| inbox.listen()) {
            timeout = AT_ONCE;
        }
        let polled = self.poll_descriptors(timeout);
        if let Some(inbox) = inbox.filter(|_| !self.is_embedded()) {
            inbox.stop_listening();
        }
        let (_, interrupted) = polled?;
        self.finish_full_poll().map(|()| interrupted)
    }

    /// Arms the timers and gives memory back. Returns `false` if a poll on the way found work.
    #[inline(always)]
    fn get_ready_to_sleep(&self, armed: bool) -> Result<bool> {
        if !armed && !self.is_armed() {
            // Arming costs more than a poll, and a busy loop would not have slept.
            let times = loop {
                if self.probe()? {
                    return Ok(false);
                }
                if let Ok(times) = self.wake_times(SLICE) {
                    break times;
                }
                if self.has_timer_come()? {
                    return Ok(false);
                }
            };
            if self.has_come(&times) {
                return Ok(false);
            }
            self.arm(&times)?;
        }
        while self.trim_pool() {
            if self.probe()? || self.has_timer_come()? {
                return Ok(false);
            }
        }
        self.ready.borrow_mut().shrink();
        self.poller.borrow_mut().shrink();
        Ok(true)
    }

    /// Keeps timers punctual between two slices of bookkeeping.
    #[cold]
    fn has_timer_come(&self) -> Result<bool> {
        self.finish_full_poll().map(|()| self.has_work())
    }

    /// Whether the wake-up times are known without sorting, and the kernel has them.
    fn is_armed(&self) -> bool {
        let has_clock = self.timers.borrow().is_open.contains(&true);
        let armed = !has_clock
            || self
                .wake_times(0)
                .is_ok_and(|times| self.timers.borrow().are_armed_for(&times));
        self.skipped_arming.update(|skipped| skipped && !armed);
        armed
    }

    /// Ends a wait in time for what no timerfd will announce.
    #[inline]
    fn shorten(&self, timeout: Option<Duration>) -> Result<Option<Duration>> {
        if self.time.is_simulated() {
            // It could wake nobody.
            self.spare_letter.take();
            let has_remote = self
                .inbox
                .get()
                .is_some_and(|inbox| Arc::strong_count(inbox) > 1);
            if self
                .wake_times(usize::MAX)
                .is_ok_and(|times| self.has_come(&times))
            {
                return Ok(AT_ONCE);
            } else if timeout.is_none() && !has_remote && !self.poller.borrow().has_watches() {
                return Err(Error::WouldHang);
            }
        } else if self.next_release() != NEVER && !self.timers.borrow().is_open[HOLD_CLOCK as usize]
        {
            let left = Duration::from_micros(
                self.next_release()
                    .saturating_sub(self.time.read(HOLD_CLOCK)),
            );
            return Ok(Some(timeout.map_or(left, |timeout| timeout.min(left))));
        }
        Ok(timeout)
    }
}

/// # Inside another loop
impl Core {
    #[inline]
    pub(crate) fn is_embedded(&self) -> bool {
        self.poller.borrow().host_set().is_some()
    }

    /// Arms the timers for a host's poll, or wakes it at once if there is more to sort.
    pub(super) fn arm_for_host(&self) -> Result<()> {
        // After a failed rebuild, nothing would wake the host.
        self.poller.borrow_mut().open()?;
        let times = self.wake_times(SLICE);
        self.arm(&times.unwrap_or_default())?;
        self.is_behind.set(times.is_err());
        self.listen_for_host();
        Ok(())
    }

    fn listen_for_host(&self) {
        if let Some(inbox) = self.inbox.get().filter(|inbox| inbox.listen()) {
            inbox.ring();
        }
    }

    pub(crate) fn host_fd(&self) -> Result<Rc<OwnedFd>> {
        self.check_exists()?;
        if let Some(fd) = self.poller.borrow().host_set() {
            return Ok(Rc::clone(fd));
        }
        // A host that arrives after an idle iteration expects that to have armed the timers.
        if self.skipped_arming.get() {
            self.arm_for_host()?;
        }
        self.listen_for_host();
        let fd = self.poller.borrow_mut().open_host_set();
        fd.inspect(|_| self.wake_c_host_if_needed())
    }

    pub(crate) fn lend_host_fd(&self) -> Result<BorrowedFd<'_>> {
        let fd = self.host_fd()?;
        if !self.wakes_host.get() {
            self.start_waking_host();
        }
        Ok(self.lent_host_fd.get_or_init(|| fd).as_fd())
    }
}
