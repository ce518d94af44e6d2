//! The newest few timers, which are in neither the table nor the queue yet.
//!
//! A timeout is usually stopped moments after it was started. Filing it can
//! wait until newer timers push it out, or the thread looks.

use sdevent_clock::Accuracy;

use crate::id::{Name, Serial};

const PLACES: usize = 16;

pub(super) struct Unfiled<C> {
    pub(super) serial: Serial,
    pub(super) deadline: u64,
    pub(super) accuracy: Accuracy,
    pub(super) callback: C,
}

/// A timer's place follows from its number.
pub(super) struct Fresh<C>([Option<Unfiled<C>>; PLACES]);

impl<C> Fresh<C> {
    pub(super) fn new() -> Self {
        Self([const { None }; PLACES])
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().flatten().count()
    }

    /// Returns the timer that it pushes out.
    #[inline]
    pub(super) fn push(&mut self, timer: Unfiled<C>) -> Option<Unfiled<C>> {
        self.0[timer.serial.number() as usize % PLACES].replace(timer)
    }

    #[inline]
    pub(super) fn take(&mut self, name: Name) -> Option<Unfiled<C>> {
        self.0[name.number() as usize % PLACES].take_if(|timer| name.fits(timer.serial))
    }

    pub(super) fn take_any(&mut self) -> Option<Unfiled<C>> {
        self.0.iter_mut().find_map(Option::take)
    }
}
