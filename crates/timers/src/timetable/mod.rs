//! The timers of one instance, and when its thread must look at them.
//!
//! It takes no lock, reads no clock and drops no callback. The sorting is left
//! to the loop's [`TimerQueue`].
//!
//! Invariant: the [alarm](Timetable::take_alarm) is never too late for a timer.
//! It moves later only when the thread looks, so a timer that is stopped at once
//! leaves it in place, and the next one with the same delay wakes nobody.

mod newest;
mod table;
#[cfg(test)]
mod tests;

use sdevent_clock::{Accuracy, Due, TimerQueue, Window};

use self::newest::{NewTimer, Newest};
use self::table::{Phase, Table};
use crate::id::{Key, Serial};

/// How many timers the queue may sort while the instance is locked: some tens of microseconds' work.
const SLICE: usize = 1024;

/// The alarm of a thread that is at work on the instance, or must return to it at once.
pub(crate) const AT_ONCE: Window = Window::exactly(0);

/// One expiry of a timer. It no longer counts once the timer is stopped or rescheduled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DueTimer {
    pub(crate) serial: Serial,
    pub(crate) deadline: u64,
}

/// What the thread does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Run(DueTimer),
    Sleep(Window),
}

pub(crate) struct Timetable<C> {
    newest: Newest<C>,
    table: Table<C>,
    queue: TimerQueue,
    /// Taken from the queue, last first. Some may have been stopped or moved since.
    due: Vec<Due>,
    last_serial: Serial,
    /// When the thread last called [`next`](Self::next).
    last_checked: u64,
    alarm: Window,
    alarm_change: AlarmChange,
}

/// Whether the thread has yet to hear of an earlier alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum AlarmChange {
    None,
    Unsent,
    Sent,
}

impl<C> Timetable<C> {
    pub(crate) fn new(now: u64) -> Self {
        Self {
            newest: Newest::new(),
            table: Table::new(),
            queue: TimerQueue::new(now),
            due: Vec::new(),
            last_serial: Serial(0),
            last_checked: now,
            alarm: Window::NEVER,
            alarm_change: AlarmChange::None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.newest.len() + self.table.len()
    }

    #[inline]
    pub(crate) fn add(&mut self, deadline: u64, accuracy: Accuracy, callback: C) -> Serial {
        let serial = self.next_serial();
        let timer = NewTimer {
            serial,
            deadline,
            accuracy,
            callback,
        };
        if let Some(older) = self.newest.push(timer) {
            self.insert(older);
        }
        self.bring_alarm_forward(deadline, accuracy);
        serial
    }

    /// Ends a timer. Returns its callback, unless it is unknown or that is running.
    #[inline]
    pub(crate) fn remove(&mut self, key: Key) -> Option<C> {
        match self.newest.take(key) {
            Some(timer) => Some(timer.callback),
            None => self.remove_from_table(key),
        }
    }

    /// Returns whether the timer is known.
    #[inline]
    pub(crate) fn reschedule(&mut self, serial: Serial, deadline: u64) -> bool {
        if let Some(timer) = self.newest.take(Key::Serial(serial)) {
            self.insert(timer);
        }
        let Some(slot) = self.table.find(Key::Serial(serial)) else {
            return false;
        };
        let entry = &mut self.table[slot];
        if entry.callback.is_none() {
            entry.phase = Phase::Rescheduled;
            entry.timer.set_time(deadline);
        } else {
            self.enqueue(slot, deadline);
        }
        true
    }

    /// For the thread, which must call again until it is told to sleep.
    pub(crate) fn next(&mut self, now: u64) -> Next {
        (self.alarm, self.last_checked) = (AT_ONCE, now);
        if self.due.is_empty() {
            while let Some(timer) = self.newest.take_any() {
                self.insert(timer);
            }
            let expired = self.queue.expire(now, SLICE, &self.table, &mut self.due);
            if self.due.is_empty() {
                let window = expired.and_then(|()| self.queue.window(SLICE, &self.table));
                self.alarm = window.unwrap_or(AT_ONCE);
            }
            self.due.reverse();
            for due in &self.due {
                self.table[due.id].phase = Phase::Due;
            }
        }
        while let Some(Due { time, rank, .. }) = self.due.pop() {
            let due_timer = DueTimer {
                serial: Serial(rank),
                deadline: time,
            };
            if self.slot_if_still_due(due_timer).is_some() {
                return Next::Run(due_timer);
            }
        }
        Next::Sleep(self.alarm)
    }

    /// Lends out the callback of a due timer, unless it has been stopped or moved.
    pub(crate) fn take_callback(&mut self, due_timer: DueTimer) -> Option<C> {
        let slot = self.slot_if_still_due(due_timer)?;
        let entry = &mut self.table[slot];
        entry.phase = Phase::Running;
        entry.callback.take()
    }

    /// Makes a timer that has run wait for `deadline`, or for the one it was given meanwhile.
    /// Returns the callback if the timer has been removed.
    pub(crate) fn put_back(&mut self, serial: Serial, deadline: u64, callback: C) -> Option<C> {
        let Some(slot) = self.table.find(Key::Serial(serial)) else {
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
    pub(crate) fn must_wake_thread(&mut self) -> bool {
        let unsent = self.alarm_change == AlarmChange::Unsent;
        if unsent {
            self.alarm_change = AlarmChange::Sent;
        }
        unsent
    }

    /// When the thread must call [`next`](Self::next).
    pub(crate) fn take_alarm(&mut self) -> Window {
        self.alarm_change = AlarmChange::None;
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
        let is_taken = |number| number == 0 || self.table.find(Key::Number(number)).is_some();
        while is_taken(self.last_serial.number()) {
            self.last_serial.0 += 1;
        }
    }

    #[inline(never)]
    fn insert(&mut self, new: NewTimer<C>) {
        let slot = self
            .table
            .insert(new.serial, new.deadline, Phase::Waiting, Some(new.callback));
        let entry = &mut self.table[slot];
        self.queue.set_accuracy(slot, &entry.timer, new.accuracy);
        self.queue.insert(slot, &entry.timer);
    }

    #[inline(never)]
    fn remove_from_table(&mut self, key: Key) -> Option<C> {
        let slot = self.table.find(key)?;
        self.queue.remove(&self.table[slot].timer, &self.table);
        let entry = self.table.remove(slot);
        self.queue.forget(slot, &entry.timer);
        if self.table.is_mostly_empty() {
            self.shrink();
        }
        entry.callback
    }

    fn slot_if_still_due(&self, due_timer: DueTimer) -> Option<u32> {
        let slot = self.table.find(Key::Serial(due_timer.serial))?;
        let entry = &self.table[slot];
        (entry.phase == Phase::Due && entry.timer.time() == due_timer.deadline).then_some(slot)
    }

    #[inline]
    fn enqueue(&mut self, slot: u32, deadline: u64) {
        if !self.queue.try_move(&self.table[slot].timer, deadline) {
            self.queue.remove(&self.table[slot].timer, &self.table);
            let timer = &self.table[slot].timer;
            timer.set_time(deadline);
            self.queue.insert(slot, timer);
        }
        let entry = &mut self.table[slot];
        entry.phase = Phase::Waiting;
        let accuracy = self.queue.accuracy(slot, &entry.timer);
        self.bring_alarm_forward(deadline, accuracy);
    }

    #[inline]
    fn bring_alarm_forward(&mut self, earliest: u64, accuracy: Accuracy) {
        let latest = earliest.saturating_add(accuracy.as_micros());
        // The tie-break gives an alarm even to a timer that may be endlessly late.
        if (latest, earliest) < (self.alarm.latest, self.alarm.earliest) {
            self.alarm = Window { earliest, latest };
            if self.alarm_change == AlarmChange::None {
                self.alarm_change = AlarmChange::Unsent;
            }
        }
    }

    /// Gives back the memory of a past peak.
    #[cold]
    fn shrink(&mut self) {
        let table = std::mem::replace(&mut self.table, Table::new());
        let queue = std::mem::replace(&mut self.queue, TimerQueue::new(self.last_checked));
        for (old_slot, old) in table.into_entries() {
            let slot = self
                .table
                .insert(old.serial, old.timer.time(), old.phase, old.callback);
            let timer = &self.table[slot].timer;
            self.queue
                .set_accuracy(slot, timer, queue.accuracy(old_slot, &old.timer));
            if old.timer.is_queued() {
                self.queue.insert(slot, timer);
            }
        }
    }
}
