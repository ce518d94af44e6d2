//! The newest few timers, which are in neither the table nor the queue yet.
//!
//! A timeout is usually stopped moments after it was started. Sorting it in can
//! wait until newer timers push it out, or the thread looks.

use sdevent_clock::Accuracy;

use crate::id::{Key, Serial};

const PLACES: usize = 16;

pub(super) struct NewTimer<C> {
    pub(super) serial: Serial,
    pub(super) deadline: u64,
    pub(super) accuracy: Accuracy,
    pub(super) callback: C,
}

/// A timer's place follows from its number.
pub(super) struct Newest<C>([Option<NewTimer<C>>; PLACES]);

impl<C> Newest<C> {
    pub(super) fn new() -> Self {
        Self([const { None }; PLACES])
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().flatten().count()
    }

    /// Returns the timer that it pushes out.
    #[inline]
    pub(super) fn push(&mut self, timer: NewTimer<C>) -> Option<NewTimer<C>> {
        self.0[timer.serial.number() as usize % PLACES].replace(timer)
    }

    #[inline]
    pub(super) fn take(&mut self, key: Key) -> Option<NewTimer<C>> {
        self.0[key.number() as usize % PLACES].take_if(|timer| key.matches(timer.serial))
    }

    pub(super) fn take_any(&mut self) -> Option<NewTimer<C>> {
        self.0.iter_mut().find_map(Option::take)
    }
}
