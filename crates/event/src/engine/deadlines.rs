//! A source's deadline: queueing it, finding it due, and arming the kernel for it.

use std::os::fd::{AsFd, AsRawFd};

use rustix::io::Errno;
use sdevent_clock::{Accuracy, ClockId, Due, NEVER, ProgramClocks, Unfinished, Window};

use super::ready::Ready;
use super::state::{Core, Node, Parts};
use super::timers::{Lane, PerClock, clock_of};
use super::watchdog::Watchdog;
use crate::node::{Flags, Role};
use crate::sys::clock::{LibcClocks, Timerfd};
use crate::sys::descriptor::above_stdio;
use crate::types::{Error, Result};

/// The clock of rate limits and rests, which must end even if the machine sleeps through them.
pub(super) const HOLD_CLOCK: ClockId = ClockId::Boottime;

impl Core {
    #[inline]
    pub(crate) fn open_clock(&self, clock: ClockId) -> Result<()> {
        if self.timers.borrow().is_open[clock as usize] {
            return Ok(());
        }
        self.open_new_clock(clock)
    }

    #[cold]
    fn open_new_clock(&self, clock: ClockId) -> Result<()> {
        let mut timers = self.timers.borrow_mut();
        if !self.time.is_simulated() {
            // Reading the boot id takes a descriptor, and the timerfd may take the last.
            let offset = LibcClocks::boot_offset();
            let timerfd = Timerfd::open(clock, above_stdio).map_err(|errno| match errno {
                Errno::OPNOTSUPP => Error::UnsupportedClock(clock),
                Errno::PERM if clock.is_alarm() => Error::ClockNotPermitted(clock),
                _ => Error::os("timerfd_create")(errno),
            })?;
            self.poller
                .borrow_mut()
                .add_alarm(timerfd.as_fd().as_raw_fd())?;
            timers.timerfds[clock as usize] = Some(timerfd);
            self.time.set_boot_offset(offset);
        }
        timers.is_open[clock as usize] = true;
        Ok(())
    }

    /// Gives a source that has no lane a time on `clock`, and queues that if it is live.
    pub(crate) fn give_deadline(
        &self,
        node: &Node,
        clock: ClockId,
        time: u64,
        accuracy: Accuracy,
    ) -> Result<()> {
        self.join_lane(node, self.priority(node), (clock, time, accuracy), false)?;
        self.queue_deadline(node);
        Ok(())
    }

    /// As [`give_deadline`](Self::give_deadline), for a caller that knows whether it is to be queued.
    #[inline(always)]
    pub(super) fn join_lane(
        &self,
        node: &Node,
        priority: i64,
        deadline: (ClockId, u64, Accuracy),
        queue: bool,
    ) -> Result<()> {
        if let Some(lane) = self.timers.borrow_mut().own_lane(deadline.0, priority) {
            self.enter(node, lane, deadline, queue);
            return Ok(());
        }
        self.join_other_lane(node, priority, deadline, queue)
    }

    #[inline(never)]
    fn join_other_lane(
        &self,
        node: &Node,
        priority: i64,
        deadline: (ClockId, u64, Accuracy),
        queue: bool,
    ) -> Result<()> {
        self.open_clock(deadline.0)?;
        self.enter(
            node,
            self.timers
                .borrow_mut()
                .other_lane(deadline.0, priority, &self.time),
            deadline,
            queue,
        );
        Ok(())
    }

    #[inline(always)]
    fn enter(
        &self,
        node: &Node,
        (number, lane): (usize, &mut Lane),
        (_, time, accuracy): (ClockId, u64, Accuracy),
        queue: bool,
    ) {
        let (slot, timer) = (node.slot(), &node.timer);
        node.set_lane(number);
        timer.set_time(time);
        lane.members += 1;
        lane.queue.set_accuracy(slot, timer, accuracy);
        if queue {
            lane.queue.insert(slot, timer);
            self.need_attention_for(lane.priority);
        }
    }

    /// Undoes [`give_deadline`](Self::give_deadline), if that was done.
    #[inline(always)]
    pub(super) fn leave_lane(&self, node: &Node) {
        if let Some(lane) = self.timers.borrow_mut().lane(node.lane()) {
            lane.members -= 1;
            lane.queue.forget(node.slot(), &node.timer);
            lane.queue.remove(&node.timer, &self.headers());
        }
    }

    /// Moves a source's deadline to the lane that suits its priority and `clock`.
    pub(crate) fn change_lane(
        &self,
        node: &Node,
        clock: ClockId,
        accuracy: Accuracy,
    ) -> Result<()> {
        self.open_clock(clock)?;
        self.unqueue_deadline(node);
        self.leave_lane(node);
        self.wake_host();
        self.give_deadline(node, clock, node.timer.time(), accuracy)
    }

    /// Queues the deadline of a source that waits for it.
    #[inline]
    pub(super) fn queue_deadline(&self, node: &Node) {
        // A timer's event is its deadline, but an open kind may be pending for something else.
        let has_come =
            node.has(Flags::PARKED) || node.has(Flags::PENDING) && node.class().role == Role::Timer;
        if node.is_live()
            && !has_come
            && !node.timer.is_queued()
            && let Some(lane) = self.timers.borrow_mut().lane(node.lane())
        {
            lane.queue.insert(node.slot(), &node.timer);
            self.need_attention_for(lane.priority);
        }
    }

    #[inline]
    pub(super) fn unqueue_deadline(&self, node: &Node) {
        node.clear(Flags::PARKED);
        if node.timer.is_queued()
            && let Some(lane) = self.timers.borrow_mut().lane(node.lane())
        {
            lane.queue.remove(&node.timer, &self.headers());
        }
    }

    /// Moves a queued deadline by a plain store, if that is enough.
    #[inline(always)]
    pub(crate) fn try_move(&self, node: &Node, time: u64) -> bool {
        let mut timers = self.timers.borrow_mut();
        timers
            .lane(node.lane())
            .is_some_and(|lane| lane.queue.try_move(&node.timer, time))
    }

    /// Sets the time of a source that has a lane.
    #[inline(never)]
    pub(crate) fn set_time(&self, node: &Node, time: u64) {
        self.unqueue_deadline(node);
        node.clear(Flags::EXPIRED);
        node.timer.set_time(time);
        self.queue_deadline(node);
        self.wake_host();
    }

    /// As setting the time to never, but it leaves the timer queue.
    #[inline]
    pub(crate) fn clear_time(&self, node: &Node) {
        self.unqueue_deadline(node);
        node.clear(Flags::EXPIRED);
        node.timer.set_time(NEVER);
    }

    #[inline]
    pub(crate) fn clock(&self, node: &Node) -> Option<ClockId> {
        clock_of(node.lane())
    }

    /// The clock and accuracy of a source that has a lane.
    #[inline]
    pub(crate) fn timing(&self, node: &Node) -> Option<(ClockId, Accuracy)> {
        let accuracy = self
            .timers
            .borrow_mut()
            .lane(node.lane())?
            .queue
            .accuracy(node.slot(), &node.timer);
        Some((self.clock(node)?, accuracy))
    }

    /// Queues one slice of the due timers. Returns the most urgent priority that may have more.
    #[inline]
    pub(super) fn expire_timers(&self) -> Option<i64> {
        let (mut due, batch) = (self.due.take(), self.partial_poll_limit.get());
        let unfinished =
            self.timers
                .borrow_mut()
                .expire(batch, &self.time, &self.headers(), &mut due);
        if !due.is_empty() {
            self.queue_due_timers(&mut due, batch);
        }
        self.due.set(due);
        unfinished
    }

    #[inline(never)]
    fn queue_due_timers(&self, due: &mut Vec<Due>, batch: Option<i64>) {
        let (headers, mut ready) = (self.headers(), self.ready.borrow_mut());
        for node in due
            .iter()
            .filter_map(|timer| Node::among(&headers, timer.id))
        {
            match batch {
                Some(batch) if self.priority(&node) >= batch => self.park_timer(&node),
                _ => self.deadline_has_come(&mut ready, node),
            }
        }
        due.clear();
    }

    #[cold]
    fn park_timer(&self, node: &Node) {
        node.set(Flags::PARKED);
        self.parked_timers.borrow_mut().push(node.id());
        self.parked_priority
            .update(|parked| Some(parked.unwrap_or(i64::MAX).min(self.priority(node))));
    }

    /// Only a live source's deadline is queued or parked.
    #[inline(always)]
    fn deadline_has_come(&self, ready: &mut Ready<Parts>, node: Node) {
        if node.class().role == Role::Open {
            node.set(Flags::EXPIRED);
        }
        if !node.has(Flags::QUEUED) {
            self.enqueue(ready, node);
        }
    }

    #[cold]
    pub(super) fn release_parked_timers(&self) {
        self.parked_priority.set(None);
        let parked = self
            .parked_timers
            .take()
            .into_iter()
            .filter_map(|id| self.find(id));
        parked
            .filter(|node| node.take(Flags::PARKED))
            .for_each(|node| self.deadline_has_come(&mut self.ready.borrow_mut(), node));
    }

    /// When the first source that is held back and active is released.
    pub(super) fn next_release(&self) -> u64 {
        self.held_back.borrow()[1]
            .first_key_value()
            .map_or(NEVER, |(&(end, _), _)| end)
    }

    /// When each clock must wake the loop, unless finding out takes more than `budget`.
    pub(crate) fn wake_times(&self, budget: usize) -> Result<PerClock<u64>, Unfinished> {
        let mut windows = self.timers.borrow_mut().windows(budget, &self.headers())?;
        let holds = &mut windows[HOLD_CLOCK as usize];
        *holds = holds.merge(Window::exactly(self.next_release()));
        let wake_time = |window: Window| {
            if window == Window::NEVER {
                NEVER
            } else {
                self.time.sleep_between(window)
            }
        };
        let mut times = windows.map(wake_time);
        if let Some(watchdog) = &*self.watchdog.borrow() {
            let time = &mut times[ClockId::Monotonic as usize];
            *time = wake_time(watchdog.window()).min(*time);
        }
        Ok(times)
    }

    pub(super) fn has_come(&self, times: &PerClock<u64>) -> bool {
        let mut clocks = ClockId::ALL.into_iter().zip(times);
        clocks.any(|(clock, &time)| time != NEVER && time <= self.time.read(clock))
    }

    pub(super) fn arm(&self, times: &PerClock<u64>) -> Result<()> {
        self.timers.borrow_mut().arm(times)?;
        self.is_behind.set(false);
        self.skipped_arming.set(false);
        Ok(())
    }

    /// A host waits without our timeout, so the clock that wakes it is opened before descriptors run out.
    #[cold]
    pub(super) fn start_waking_host(&self) {
        self.wakes_host.set(self.open_clock(HOLD_CLOCK).is_ok());
    }

    /// A loop that has only C's sources opens no more descriptors than upstream's.
    #[cold]
    pub(super) fn wake_c_host_if_needed(&self) {
        if self.may_rest.get() && self.poller.borrow().host_set().is_some() {
            self.start_waking_host();
        }
    }

    /// Follows a change that the program may have made while its host waits for the loop.
    #[inline(always)]
    pub(crate) fn wake_host(&self) {
        if self.wakes_host.get() && !self.is_running.get() {
            self.wake_host_now();
        }
    }

    #[cold]
    fn wake_host_now(&self) {
        // A C signal handler may ask for an exit at any moment.
        if let Ok(mut timers) = self.timers.try_borrow_mut()
            && self.is_open()
        {
            self.is_behind.set(true);
            _ = timers.arm(&PerClock::default());
        }
    }

    pub(crate) fn has_watchdog(&self) -> bool {
        self.next_ping.get().is_some()
    }

    pub(crate) fn set_watchdog(&self, watchdog: Option<Watchdog>) -> Result<()> {
        if watchdog.is_some() {
            self.open_clock(ClockId::Monotonic)?;
        }
        self.watchdog.replace(watchdog);
        self.ping(self.time.read(ClockId::Monotonic));
        self.need_attention();
        self.wake_host();
        Ok(())
    }

    #[inline(always)]
    pub(super) fn feed_watchdog(&self) {
        if self
            .next_ping
            .get()
            .is_some_and(|due| self.time.has_reached(due))
        {
            self.ping(self.time.now(ClockId::Monotonic));
        }
    }

    #[cold]
    fn ping(&self, now: u64) {
        self.next_ping.set(
            self.watchdog
                .borrow_mut()
                .as_mut()
                .map(|watchdog| watchdog.ping(now)),
        );
    }
}
