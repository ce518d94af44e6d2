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
    /// No member is more urgent.
    pub(super) priority: i64,
    /// The sources whose deadline is kept here, queued or not.
    pub(super) members: usize,
    pub(super) queue: TimerQueue,
}

#[derive(Default)]
pub(super) struct Timers {
    /// By number: each clock's lie side by side. There is a place for every number that a header can hold.
    lanes: [Option<Box<Lane>>; 32],
    /// A bit for each lane that has been made.
    made: u32,
    /// Clocks are opened at first use, and stay open. A simulation has no timerfds.
    pub(super) is_open: PerClock<bool>,
    pub(super) timerfds: PerClock<Option<Timerfd>>,
}

#[inline]
pub(super) fn clock_of(lane: usize) -> Option<ClockId> {
    ClockId::ALL.get(lane / LANES_PER_CLOCK).copied()
}

impl Timers {
    #[inline(always)]
    pub(super) fn lane(&mut self, number: usize) -> Option<&mut Lane> {
        self.lanes[number].as_deref_mut()
    }

    #[inline]
    pub(super) fn has_lanes(&self) -> bool {
        self.made != 0
    }

    /// The lanes that have a timer queued, with their clocks.
    #[inline(always)]
    fn each_busy_lane(&mut self, mut action: impl FnMut(ClockId, &mut Lane)) {
        let mut left = self.made;
        while left != 0 {
            let number = left.trailing_zeros() as usize;
            left &= left - 1;
            if let Some((clock, lane)) = clock_of(number)
                .zip(self.lane(number))
                .filter(|(_, lane)| !lane.queue.is_empty())
            {
                action(clock, lane);
            }
        }
    }

    /// The lane that is for just this clock and priority, if there is one.
    #[inline(always)]
    pub(super) fn own_lane(&mut self, clock: ClockId, priority: i64) -> Option<(usize, &mut Lane)> {
        let first = clock as usize * LANES_PER_CLOCK;
        let lanes = (first..).zip(&mut self.lanes[first..][..LANES_PER_CLOCK]);
        lanes
            .map_while(|(number, lane)| Some((number, lane.as_deref_mut()?)))
            .find(|(_, lane)| lane.priority == priority)
    }

    /// For a priority without one: an empty lane, a new one, or else the nearest.
    pub(super) fn other_lane(
        &mut self,
        clock: ClockId,
        priority: i64,
        time: &Timekeeper,
    ) -> (usize, &mut Lane) {
        let first = clock as usize * LANES_PER_CLOCK;
        let drawback = |&number: &usize| match &self.lanes[number] {
            Some(lane) if lane.members == 0 => (0, 0),
            None => (1, 0),
            Some(lane) => (
                2 + u8::from(lane.priority > priority),
                lane.priority.abs_diff(priority),
            ),
        };
        let number = (first..first + LANES_PER_CLOCK)
            .min_by_key(drawback)
            .unwrap_or(first);
        self.made |= 1 << number;
        let lane = self.lanes[number].get_or_insert_with(|| {
            Box::new(Lane {
                priority,
                members: 0,
                queue: TimerQueue::new(time.read(clock)),
            })
        });
        if lane.members == 0 || priority < lane.priority {
            lane.priority = priority;
        }
        (number, lane)
    }

    /// Whether any queued timer, due or not, may be more urgent than `priority`.
    #[inline]
    pub(super) fn has_more_urgent(&mut self, priority: i64) -> bool {
        let mut found = false;
        self.each_busy_lane(|_, lane| found |= lane.priority < priority);
        found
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
        self.each_busy_lane(|clock, lane| {
            if batch.is_some_and(|batch| lane.priority >= batch) {
                return;
            }
            let (now, start) = (time.now(clock), due.len());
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
        });
        if lanes_due > 1 {
            Due::sort(due);
        }
        unfinished
    }

    /// When each clock must wake the loop, unless finding out takes more than `budget`.
    pub(super) fn windows(
        &mut self,
        budget: usize,
        store: &impl TimerStore,
    ) -> Result<PerClock<Window>, Unfinished> {
        let (mut windows, mut finished) = ([Window::NEVER; _], Ok(()));
        self.each_busy_lane(|clock, lane| {
            let merged = &mut windows[clock as usize];
            finished = finished
                .and_then(|()| lane.queue.window(budget, store))
                .map(|window| *merged = merged.merge(window));
        });
        finished.map(|()| windows)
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
