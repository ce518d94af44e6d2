//! The timers of one instance, and when its thread must look at them.
//!
//! It takes no lock, reads no clock and drops no callback. The sorting is left
//! to the loop's [`TimerQueue`].
//!
//! Invariant: the [alarm](Timetable::take_alarm) is never too late for a timer.
//! It moves later only when the thread looks, so a timer that is stopped at once
//! leaves it in place, and the next one with the same delay wakes nobody.

mod fresh;
mod table;
#[cfg(test)]
mod tests;

use sdevent_clock::{Accuracy, Due, TimerQueue, Window};

use self::fresh::{Fresh, Unfiled};
use self::table::{Phase, Table};
use crate::id::{Name, Serial};

/// How many timers the queue may sort while the instance is locked: some tens of microseconds' work.
const SLICE: usize = 1024;

/// A table with room for no more timers than this keeps its memory.
const KEPT_TIMERS: usize = 1024;

/// The alarm of a thread that is at work on the instance, or must return to it at once.
pub(crate) const AT_ONCE: Window = Window::exactly(0);

/// The right to run a due timer once. Stopping or rescheduling the timer voids it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) serial: Serial,
    pub(crate) deadline: u64,
}

/// What the thread does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Run(Ticket),
    Sleep(Window),
}

pub(crate) struct Timetable<C> {
    fresh: Fresh<C>,
    table: Table<C>,
    queue: TimerQueue,
    /// Taken from the queue, last first. Some may have become void.
    due: Vec<Due>,
    last_serial: Serial,
    /// When the thread last looked.
    last_look: u64,
    alarm: Window,
    news: News,
}

/// Whether the thread knows the alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum News {
    None,
    Untold,
    OnItsWay,
}

impl<C> Timetable<C> {
    pub(crate) fn new(now: u64) -> Self {
        Self {
            fresh: Fresh::new(),
            table: Table::new(),
            queue: TimerQueue::new(now),
            due: Vec::new(),
            last_serial: Serial(0),
            last_look: now,
            alarm: Window::NEVER,
            news: News::None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.fresh.len() + self.table.len()
    }

    #[inline]
    pub(crate) fn add(&mut self, deadline: u64, accuracy: Accuracy, callback: C) -> Serial {
        let serial = self.next_serial();
        let timer = Unfiled {
            serial,
            deadline,
            accuracy,
            callback,
        };
        if let Some(older) = self.fresh.push(timer) {
            self.file(older);
        }
        self.wake_in_time(deadline, accuracy);
        serial
    }

    /// Ends a timer. Returns its callback, unless it is unknown or that is running.
    #[inline]
    pub(crate) fn remove(&mut self, name: Name) -> Option<C> {
        match self.fresh.take(name) {
            Some(timer) => Some(timer.callback),
            None => self.remove_filed(name),
        }
    }

    /// Returns whether the timer is known.
    #[inline]
    pub(crate) fn reschedule(&mut self, serial: Serial, deadline: u64) -> bool {
        if let Some(timer) = self.fresh.take(Name::Serial(serial)) {
            self.file(timer);
        }
        let Some(slot) = self.table.find(Name::Serial(serial)) else {
            return false;
        };
        let entry = &mut self.table[slot];
        if entry.callback.is_none() {
            entry.phase = Phase::Rescheduled;
            self.queue.set_time(&mut entry.timer, deadline);
        } else {
            self.enqueue(slot, deadline);
        }
        true
    }

    /// For the thread, which must call again until it is told to sleep.
    pub(crate) fn next(&mut self, now: u64) -> Next {
        (self.alarm, self.last_look) = (AT_ONCE, now);
        if self.due.is_empty() {
            while let Some(timer) = self.fresh.take_any() {
                self.file(timer);
            }
            let expired = self
                .queue
                .expire(now, SLICE, &mut self.table, &mut self.due);
            if self.due.is_empty() {
                let window = expired.and_then(|()| self.queue.window(SLICE, &mut self.table));
                self.alarm = window.unwrap_or(AT_ONCE);
            }
            self.due.reverse();
            for due in &self.due {
                self.table[due.id].phase = Phase::Due;
            }
        }
        while let Some(Due { time, rank, .. }) = self.due.pop() {
            let ticket = Ticket {
                serial: Serial(rank),
                deadline: time,
            };
            if self.holder(ticket).is_some() {
                return Next::Run(ticket);
            }
        }
        Next::Sleep(self.alarm)
    }

    /// Lends out the callback of a due timer, unless the ticket is void.
    pub(crate) fn redeem(&mut self, ticket: Ticket) -> Option<C> {
        let slot = self.holder(ticket)?;
        let entry = &mut self.table[slot];
        entry.phase = Phase::Running;
        entry.callback.take()
    }

    /// Makes a timer that has run wait for `deadline`, or for the one it was given meanwhile.
    /// Returns the callback if the timer has been removed.
    pub(crate) fn put_back(&mut self, serial: Serial, deadline: u64, callback: C) -> Option<C> {
        let Some(slot) = self.table.find(Name::Serial(serial)) else {
            return Some(callback);
        };
        let entry = &mut self.table[slot];
        entry.callback = Some(callback);
        let given = (entry.phase == Phase::Rescheduled).then(|| entry.timer.time());
        self.enqueue(slot, given.unwrap_or(deadline));
        None
    }

    /// Whether the caller must tell the thread to [take the alarm](Self::take_alarm).
    /// It says so only once until the thread has.
    #[inline]
    pub(crate) fn take_news(&mut self) -> bool {
        let untold = self.news == News::Untold;
        if untold {
            self.news = News::OnItsWay;
        }
        untold
    }

    /// When the thread must call [`next`](Self::next).
    pub(crate) fn take_alarm(&mut self) -> Window {
        self.news = News::None;
        self.alarm
    }

    #[inline]
    fn next_serial(&mut self) -> Serial {
        self.last_serial.0 += 1;
        if self.last_serial.0 > Serial::LAST_NUMBER.into() {
            self.skip_taken_numbers();
        }
        self.last_serial
    }

    #[inline(never)]
    fn skip_taken_numbers(&mut self) {
        let is_taken = |number| number == 0 || self.table.find(Name::Number(number)).is_some();
        while is_taken(self.last_serial.number()) {
            self.last_serial.0 += 1;
        }
    }

    #[inline(never)]
    fn file(&mut self, new: Unfiled<C>) {
        let slot = self
            .table
            .insert(new.serial, new.deadline, Phase::Waiting, Some(new.callback));
        let entry = &mut self.table[slot];
        self.queue
            .set_accuracy(slot, &mut entry.timer, new.accuracy);
        entry.place = self.queue.insert(slot, &mut entry.timer);
    }

    #[inline(never)]
    fn remove_filed(&mut self, name: Name) -> Option<C> {
        let slot = self.table.find(name)?;
        self.queue.remove(slot, &mut self.table);
        let entry = self.table.remove(slot);
        self.queue.forget(slot, &entry.timer);
        let capacity = self.table.capacity();
        if capacity > KEPT_TIMERS && self.table.len() < capacity / 32 {
            self.pack();
        }
        entry.callback
    }

    fn holder(&self, ticket: Ticket) -> Option<u32> {
        let slot = self.table.find(Name::Serial(ticket.serial))?;
        let entry = &self.table[slot];
        (entry.phase == Phase::Due && entry.timer.time() == ticket.deadline).then_some(slot)
    }

    #[inline]
    fn enqueue(&mut self, slot: u32, deadline: u64) {
        if !self.queue.try_move(&mut self.table[slot].timer, deadline) {
            self.queue.remove(slot, &mut self.table);
            let timer = &mut self.table[slot].timer;
            self.queue.set_time(timer, deadline);
            self.table[slot].place = self.queue.insert(slot, timer);
        }
        let entry = &mut self.table[slot];
        entry.phase = Phase::Waiting;
        let accuracy = self.queue.accuracy(slot, &entry.timer);
        self.wake_in_time(deadline, accuracy);
    }

    #[inline]
    fn wake_in_time(&mut self, earliest: u64, accuracy: Accuracy) {
        let latest = earliest.saturating_add(accuracy.as_micros());
        // The tie-break gives an alarm even to a timer that may be endlessly late.
        if (latest, earliest) < (self.alarm.latest, self.alarm.earliest) {
            self.alarm = Window { earliest, latest };
            if self.news == News::None {
                self.news = News::Untold;
            }
        }
    }

    /// Gives back the memory of a past peak.
    #[cold]
    fn pack(&mut self) {
        let table = std::mem::replace(&mut self.table, Table::new());
        let queue = std::mem::replace(&mut self.queue, TimerQueue::new(self.last_look));
        for (old_slot, old) in table.into_entries() {
            let slot = self
                .table
                .insert(old.serial, old.timer.time(), old.phase, old.callback);
            let timer = &mut self.table[slot].timer;
            self.queue
                .set_accuracy(slot, timer, queue.accuracy(old_slot, &old.timer));
            if old.timer.is_queued() {
                self.table[slot].place = self.queue.insert(slot, timer);
            }
        }
    }
}
