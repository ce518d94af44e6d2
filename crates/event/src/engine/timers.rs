//! The timers of all five clocks: queueing them, finding the due ones, and arming the kernel.

use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd};

use rustix::io::Errno;
use sdevent_clock::{BootOffset, Due, NEVER, TimerQueue, Timerfd, Unfinished, Window};

use super::{Data, Driver, Flags, Inner, List, Target};
use crate::sys::Callback;
use crate::sys::descriptor::above_stdio;
use crate::{Accuracy, ClockId, Enabled, Error, Events, Result, SourceId, SourceKind};

/// How many timers one step of catching up may move: a fraction of a millisecond's work.
const SLICE: usize = 8192;

/// When each clock must wake the loop, by `ClockId`.
pub(crate) type WakeTimes = [u64; ClockId::ALL.len()];

/// What a timer is made with.
#[derive(Clone, Copy)]
pub(crate) struct NewTimer {
    pub(crate) kind: SourceKind,
    pub(crate) clock: ClockId,
    pub(crate) time: u64,
    pub(crate) accuracy: Accuracy,
}

struct OneClock {
    queue: TimerQueue,
    /// `None` in a simulation.
    timerfd: Option<Timerfd>,
}

#[derive(Default)]
pub(super) struct Timers {
    /// Made at first use, and kept.
    clocks: [Option<Box<OneClock>>; ClockId::ALL.len()],
    any_open: bool,
    due: Vec<Due>,
    /// Due timers that a check for more urgent ones came across. They wait for
    /// the next full poll, so that descriptors still go before them.
    pub(super) held: List,
    /// No held timer is more urgent.
    held_priority: Option<i64>,
    /// A host was woken early, since the wake-up time was not known yet.
    behind: bool,
    /// The last iteration found nothing queued, yet did not arm.
    pub(super) skipped_arming: bool,
}

impl Timers {
    #[inline(always)]
    pub(super) fn queue(&mut self, clock: ClockId) -> &mut TimerQueue {
        &mut self.clocks[clock as usize]
            .as_mut()
            .expect("a timer opens its clock first")
            .queue
    }

    fn timerfds(&mut self) -> impl Iterator<Item = (usize, &mut Timerfd)> {
        self.clocks
            .iter_mut()
            .enumerate()
            .filter_map(|(at, clock)| Some((at, clock.as_mut()?.timerfd.as_mut()?)))
    }

    #[inline]
    pub(super) fn any_clock_is_open(&self) -> bool {
        self.any_open
    }

    pub(super) fn fired(&mut self, clock: ClockId) {
        if let Some(timerfd) = self.clocks[clock as usize]
            .as_mut()
            .and_then(|clock| clock.timerfd.as_mut())
        {
            timerfd.fired();
        }
    }

    /// A held timer has left its queue, so no timerfd will wake the loop for it.
    #[inline]
    pub(super) fn holds_any(&self) -> bool {
        self.held.first().is_some()
    }

    #[inline]
    pub(super) fn holds_one_below(&self, priority: i64) -> bool {
        self.held_priority.is_some_and(|held| held < priority)
    }

    fn hold_at(&mut self, priority: i64) {
        self.held_priority = Some(
            self.held_priority
                .map_or(priority, |held| held.min(priority)),
        );
    }

    pub(super) fn is_behind(&self) -> bool {
        self.behind
    }
}

pub(super) struct TimerDriver;

impl Driver for TimerDriver {
    #[inline]
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        if !inner.table[index].flags.contains(Flags::PENDING) {
            inner.queue_timer(index);
        }
        Ok(())
    }

    #[inline]
    fn stop(&self, inner: &mut Inner, index: u32) {
        let slot = &mut inner.table[index];
        if slot.flags.contains(Flags::PARKED) {
            slot.flags -= Flags::PARKED;
            inner.timers.held.remove(&mut inner.table, index);
        } else if slot.timer().is_queued() {
            inner
                .timers
                .queue(slot.clock)
                .remove(index, &mut inner.table);
        }
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        if inner.table[index].flags.contains(Flags::PARKED) {
            inner.timers.hold_at(inner.pending.priority(level));
        }
        Ok(())
    }

    #[inline]
    fn detach(&self, inner: &mut Inner, index: u32) {
        let slot = &mut inner.table[index];
        inner.timers.queue(slot.clock).forget(index, slot.timer());
    }
}

impl Inner {
    #[inline(always)]
    pub(crate) fn open_clock(&mut self, clock: ClockId) -> Result<()> {
        if self.timers.clocks[clock as usize].is_some() {
            Ok(())
        } else {
            self.make_clock(clock)
        }
    }

    #[cold]
    fn make_clock(&mut self, clock: ClockId) -> Result<()> {
        let mut timerfd = None;
        if !self.time.is_simulated() {
            // Reading the boot id takes a descriptor, and the timerfd may take the last.
            let offset = BootOffset::of_this_boot();
            let opened = Timerfd::open(clock, above_stdio).map_err(|errno| match errno {
                Errno::OPNOTSUPP => Error::UnsupportedClock(clock),
                Errno::PERM if clock.is_alarm() => Error::ClockNotPermitted(clock),
                _ => Error::os("timerfd_create")(errno),
            })?;
            // Edge-triggered, it never has to be read.
            self.poller.add(
                opened.as_fd().as_raw_fd(),
                Target::Clock(clock),
                Events::IN | Events::EDGE,
                None,
            )?;
            timerfd = Some(opened);
            self.time.set_boot_offset(offset);
        }
        self.timers.any_open = true;
        let queue = TimerQueue::new(self.time.read(clock));
        self.timers.clocks[clock as usize] = Some(Box::new(OneClock { queue, timerfd }));
        Ok(())
    }

    /// Adds a timer on a clock that is open.
    #[inline(always)]
    pub(crate) fn insert_timer(
        &mut self,
        new: NewTimer,
        priority: i64,
        enabled: Enabled,
        callback: Callback,
    ) -> SourceId {
        if enabled != Enabled::Off {
            self.awake += 1;
            if let Some((id, slot)) = self.revive_spare(new, priority) {
                (slot.kind, slot.enabled) = (new.kind, enabled);
                slot.callback = ManuallyDrop::new(Some(callback));
                return id;
            }
        }
        let level = self.pending.join(priority, true);
        let queue = self.timers.queue(new.clock);
        let (id, slot) = self.table.insert();
        let mut timer = sdevent_clock::Timer::new(new.time);
        queue.set_accuracy(id.index, &mut timer, new.accuracy);
        if enabled != Enabled::Off {
            slot.previous = queue.insert(id.index, &mut timer);
        }
        slot.fill(new.kind, Data::Timer(timer), level, callback);
        (slot.clock, slot.enabled) = (new.clock, enabled);
        id
    }

    #[inline]
    pub(super) fn queue_timer(&mut self, index: u32) {
        let slot = &mut self.table[index];
        if !slot.timer().is_queued() {
            slot.previous = self.timers.queue(slot.clock).insert(index, slot.timer());
        }
    }

    #[inline(always)]
    pub(crate) fn set_time(&mut self, index: u32, time: u64) {
        if !self.try_move(index, time) {
            self.requeue(index, move |queue, timer| queue.set_time(timer, time));
        }
    }

    /// Sets the time if a plain store can.
    #[inline(always)]
    pub(super) fn try_move(&mut self, index: u32, time: u64) -> bool {
        let slot = &mut self.table[index];
        self.timers.queue(slot.clock).try_move(slot.timer(), time)
    }

    pub(crate) fn set_accuracy(&mut self, index: u32, accuracy: Accuracy) {
        self.requeue(index, |queue, timer| {
            queue.set_accuracy(index, timer, accuracy)
        });
    }

    pub(crate) fn accuracy(&mut self, index: u32) -> Accuracy {
        let slot = &mut self.table[index];
        self.timers.queue(slot.clock).accuracy(index, slot.timer())
    }

    #[inline(never)]
    fn requeue(
        &mut self,
        index: u32,
        change: impl FnOnce(&mut TimerQueue, &mut sdevent_clock::Timer),
    ) {
        self.lower(index);
        TimerDriver.stop(self, index);
        let slot = &mut self.table[index];
        change(self.timers.queue(slot.clock), slot.timer());
        if slot.is_live() {
            self.queue_timer(index);
        }
    }

    /// Queues one slice of the due timers, longest overdue first.
    #[inline]
    pub(super) fn expire_timers(&mut self) -> Result<(), Unfinished> {
        self.discard_spare_if_anything_is_due();
        let (mut result, mut clocks_due) = (Ok(()), 0);
        for (id, clock) in ClockId::ALL.into_iter().zip(&mut self.timers.clocks) {
            let Some(clock) = clock.as_mut().filter(|clock| !clock.queue.is_empty()) else {
                continue;
            };
            let now = self.time.now(id);
            if clock.queue.may_be_due(now) {
                let start = self.timers.due.len();
                result = result.and(clock.queue.expire(
                    now,
                    SLICE,
                    &mut self.table,
                    &mut self.timers.due,
                ));
                // As if every clock showed the end of time, so that deadlines compare across them.
                self.timers.due[start..]
                    .iter_mut()
                    .for_each(|timer| timer.time += NEVER - now);
                clocks_due += 1;
            }
        }
        if clocks_due > 0 {
            self.queue_due_timers(clocks_due > 1);
        }
        result
    }

    fn queue_due_timers(&mut self, merge: bool) {
        let mut due = std::mem::take(&mut self.timers.due);
        if merge {
            due.sort_unstable_by_key(|timer| (timer.time, timer.rank));
        }
        for Due { id: index, .. } in due.drain(..) {
            if self
                .polled_below
                .is_some_and(|below| self.priority(index) >= below)
            {
                self.timers.hold_at(self.priority(index));
                self.table[index].flags |= Flags::PARKED;
                self.timers.held.push(&mut self.table, index);
            } else {
                self.raise(index);
            }
        }
        self.timers.due = due;
    }

    #[inline]
    pub(super) fn release_held_timers(&mut self) {
        self.timers.held_priority = None;
        while let Some(index) = self.timers.held.first() {
            TimerDriver.stop(self, index);
            self.raise(index);
        }
    }

    /// The wake-up times, after at most one slice of sorting.
    pub(super) fn wake_times(&mut self) -> Result<WakeTimes, Unfinished> {
        self.wake_times_within(SLICE)
    }

    pub(crate) fn wake_times_within(&mut self, budget: usize) -> Result<WakeTimes, Unfinished> {
        self.discard_spare();
        let mut times = [NEVER; ClockId::ALL.len()];
        for (id, clock) in ClockId::ALL.into_iter().zip(&mut self.timers.clocks) {
            let Some(clock) = clock else { continue };
            let mut window = clock.queue.window(budget, &mut self.table)?;
            if id == ClockId::Boottime {
                window = window.merge(Window::exactly(self.limited.next_wake_up()));
            }
            times[id as usize] = self.time.sleep_between(window);
        }
        if let Some(watchdog) = &self.watchdog {
            let time = &mut times[ClockId::Monotonic as usize];
            *time = self.time.sleep_between(watchdog.window()).min(*time);
        }
        Ok(times)
    }

    /// Whether the wake-up times are known without sorting, and the kernel has them.
    pub(super) fn timers_are_armed(&mut self) -> bool {
        let armed = self.wake_times_within(0).is_ok_and(|times| {
            self.timers
                .timerfds()
                .all(|(at, fd)| fd.armed() == times[at])
        });
        self.timers.skipped_arming &= !armed;
        armed
    }

    pub(super) fn has_come(&self, times: &WakeTimes) -> bool {
        ClockId::ALL
            .into_iter()
            .zip(times)
            .any(|(clock, &time)| time != NEVER && time <= self.time.read(clock))
    }

    /// A simulation has no timerfd to say so.
    pub(super) fn has_come_in_simulation(&mut self) -> bool {
        self.wake_times_within(usize::MAX)
            .is_ok_and(|times| self.has_come(&times))
    }

    pub(super) fn arm(&mut self, times: &WakeTimes) -> Result<()> {
        self.timers
            .timerfds()
            .try_for_each(|(at, timerfd)| timerfd.arm(times[at]))
            .map_err(Error::os("timerfd_settime"))?;
        (self.timers.behind, self.timers.skipped_arming) = (false, false);
        Ok(())
    }

    /// Arms the timers for a host's poll, or wakes it at once if there is more to sort.
    pub(super) fn arm_for_host(&mut self) -> Result<()> {
        // After a failed rebuild, nothing would wake the host.
        self.poller.open()?;
        let times = self.wake_times();
        self.arm(&times.unwrap_or_default())?;
        self.timers.behind = times.is_err();
        Ok(())
    }

    /// A host that arrives after an idle iteration expects that to have armed the timers.
    pub(super) fn arm_if_skipped(&mut self) -> Result<()> {
        if self.timers.skipped_arming {
            self.arm_for_host()
        } else {
            Ok(())
        }
    }
}
