//! The last dropped timer, whose slot and place in the queue are kept for the next.
//!
//! Programs often drop a timeout and add another, which this makes as cheap as
//! a move. The spare has no id and no handler, but still counts in its level
//! and its queue, so it is discarded before a queue is asked what is due.

use super::{Inner, NewTimer, Slot};
use crate::sys::Callback;
use crate::{Enabled, SourceId};

impl Inner {
    /// Removes a timer without flags that is not running, and returns its handler.
    #[inline(always)]
    pub(super) fn remove_plain_timer(&mut self, index: u32) -> Option<Callback> {
        let slot = &mut self.table[index];
        self.awake -= usize::from(slot.enabled != Enabled::Off);
        let handler = slot.callback.take();
        if self.spare.is_none() && slot.timer().is_unsorted() {
            slot.serial = 0;
            self.spare = Some(index);
        } else {
            // Many are going, and the spare must not hold their memory back.
            self.discard_timer(index);
            self.discard_spare();
        }
        handler
    }

    /// Makes the spare `new`, if a plain store can. The caller gives it a handler and turns it on.
    #[inline(always)]
    pub(super) fn revive_spare(
        &mut self,
        new: NewTimer,
        priority: i64,
    ) -> Option<(SourceId, &mut Slot)> {
        let index = self.spare?;
        let slot = &mut self.table[index];
        let fits = slot.clock == new.clock
            && self.pending.is_level_of(slot.level, priority)
            && slot.timer().has_accuracy(new.accuracy)
            && self
                .timers
                .queue(new.clock)
                .try_move(slot.timer(), new.time);
        if !fits {
            self.discard_spare();
            return None;
        }
        self.spare = None;
        Some(self.table.renew(index))
    }

    #[inline]
    pub(super) fn discard_spare_if_anything_is_due(&mut self) {
        if let Some(index) = self.spare {
            let clock = self.table[index].clock;
            if self.timers.queue(clock).may_be_due(self.time.now(clock)) {
                self.discard_spare();
            }
        }
    }

    #[inline]
    pub(super) fn discard_spare(&mut self) {
        if let Some(index) = self.spare.take() {
            self.discard_timer(index);
        }
    }

    #[inline(never)]
    fn discard_timer(&mut self, index: u32) {
        let slot = &mut self.table[index];
        let (level, queue) = (slot.level, self.timers.queue(slot.clock));
        queue.forget(index, slot.timer());
        queue.remove(index, &mut self.table);
        self.pending.leave(level, true);
        self.table.vacate(index);
    }
}
