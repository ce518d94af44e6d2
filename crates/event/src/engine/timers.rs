//! The timers of all five clocks: their queues, and the timerfds that wake the loop for them.
//!
//! Each clock has up to four *lanes*, each a queue for the timers of one priority if that can
//! be arranged. An urgent timer then never waits while a crowd of timeouts is being sorted.

use std::os::fd::{AsFd, AsRawFd, RawFd};

use sdevent_clock::{ClockId, Due, NEVER, TimerQueue, TimerStore, Unfinished, Window};

use crate::sys::clock::{Timekeeper, Timerfd};
use crate::types::{Error, Result};

/// How many timers one step of catching up may move: about a tenth of a millisecond's work.
pub(super) const SLICE: usize = 4096;

const LANES_PER_CLOCK: usize = 4;

/// Something for each clock, by `ClockId`.
pub(super) type PerClock<T> = [T; ClockId::ALL.len()];

pub(super) struct Lane {
    pub(super) clock: ClockId,
    /// No member is more urgent.
    pub(super) priority: i64,
    /// The sources whose deadline is kept here, queued or not.
    pub(super) members: usize,
    pub(super) queue: TimerQueue,
}

#[derive(Default)]
pub(super) struct Timers {
    pub(super) lanes: Vec<Lane>,
    /// Clocks are opened at first use, and stay open. A simulation has no timerfds.
    pub(super) is_open: PerClock<bool>,
    pub(super) timerfds: PerClock<Option<Timerfd>>,
}

impl Timers {
    /// Counts one more member in the lane that is for just this clock and priority, if there is one.
    #[inline(always)]
    pub(super) fn join_own_lane(&mut self, clock: ClockId, priority: i64) -> Option<usize> {
        let is_own = |lane: &Lane| lane.clock == clock && lane.priority == priority;
        let number = self.lanes.iter().position(is_own)?;
        self.lanes[number].members += 1;
        Some(number)
    }

    /// Counts one more member in an empty lane, a new one, or the nearest one.
    #[inline(never)]
    pub(super) fn join_other_lane(
        &mut self,
        clock: ClockId,
        priority: i64,
        time: &Timekeeper,
    ) -> usize {
        let lanes = || {
            self.lanes
                .iter()
                .enumerate()
                .filter(|(_, lane)| lane.clock == clock)
        };
        let empty = lanes().find(|(_, lane)| lane.members == 0);
        let nearest = || {
            lanes().min_by_key(|(_, lane)| {
                (lane.priority > priority, lane.priority.abs_diff(priority))
            })
        };
        let chosen = empty.or_else(|| nearest().filter(|_| lanes().count() == LANES_PER_CLOCK));
        let number = chosen.map(|(number, _)| number).unwrap_or_else(|| {
            let queue = TimerQueue::new(time.read(clock));
            self.lanes.push(Lane {
                clock,
                priority,
                members: 0,
                queue,
            });
            self.lanes.len() - 1
        });
        let lane = &mut self.lanes[number];
        if lane.members == 0 || priority < lane.priority {
            lane.priority = priority;
        }
        lane.members += 1;
        number
    }

    /// Whether any queued timer, due or not, may be more urgent than `priority`.
    #[inline]
    pub(super) fn has_more_urgent(&self, priority: i64) -> bool {
        self.lanes
            .iter()
            .any(|lane| lane.priority < priority && !lane.queue.is_empty())
    }

    /// Appends one slice of the due timers to `due`, longest overdue first, from the lanes more
    /// urgent than `batch`. Returns the priority of the most urgent lane that has more to do.
    #[inline]
    pub(super) fn expire(
        &mut self,
        batch: Option<i64>,
        time: &Timekeeper,
        store: &impl TimerStore,
        due: &mut Vec<Due>,
    ) -> Option<i64> {
        let (mut unfinished, mut lanes_due) = (None::<i64>, 0);
        for lane in &mut self.lanes {
            if lane.queue.is_empty() || batch.is_some_and(|batch| lane.priority >= batch) {
                continue;
            }
            let (now, start) = (time.now(lane.clock), due.len());
            if lane.queue.may_be_due(now) {
                if lane.queue.expire(now, SLICE, store, due).is_err() {
                    unfinished = Some(unfinished.unwrap_or(i64::MAX).min(lane.priority));
                }
                // Puts the deadlines of all clocks on one scale.
                due[start..]
                    .iter_mut()
                    .for_each(|timer| timer.time += NEVER - now);
                lanes_due += usize::from(due.len() > start);
            }
        }
        if lanes_due > 1 {
            due.sort_unstable_by_key(|timer| (timer.time, timer.rank));
        }
        unfinished
    }

    /// When each clock must wake the loop, unless finding out takes more than `budget`.
    pub(super) fn windows(
        &mut self,
        budget: usize,
        store: &impl TimerStore,
    ) -> Result<PerClock<Window>, Unfinished> {
        let mut windows = [Window::NEVER; _];
        for lane in self.lanes.iter_mut().filter(|lane| !lane.queue.is_empty()) {
            let window = &mut windows[lane.clock as usize];
            *window = window.merge(lane.queue.window(budget, store)?);
        }
        Ok(windows)
    }

    pub(super) fn are_armed_for(&self, times: &PerClock<u64>) -> bool {
        let mut timerfds = self.timerfds.iter().zip(times);
        timerfds.all(|(timerfd, &time)| {
            timerfd
                .as_ref()
                .is_none_or(|timerfd| timerfd.armed() == time)
        })
    }

    pub(super) fn arm(&mut self, times: &PerClock<u64>) -> Result<()> {
        let mut timerfds = self.timerfds.iter_mut().zip(times);
        timerfds
            .try_for_each(|(timerfd, &time)| {
                timerfd.as_mut().map_or(Ok(()), |timerfd| timerfd.arm(time))
            })
            .map_err(Error::os("timerfd_settime"))
    }

    /// Follows a report from `fd`, which may be a timerfd.
    pub(super) fn note_fired(&mut self, fd: RawFd) {
        let timerfds = self.timerfds.iter_mut().flatten();
        timerfds
            .filter(|timerfd| timerfd.as_fd().as_raw_fd() == fd)
            .for_each(Timerfd::fired);
    }
}
