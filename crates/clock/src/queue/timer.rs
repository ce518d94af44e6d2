//! What the owner of a queue stores for each timer, and what it gets back.

use std::cell::Cell;
use std::num::NonZeroU32;

/// The place of a timer in the heaps is this plus its entry's number. Lower places are in buckets.
pub(super) const NEAR: u32 = 1 << 31;
pub(super) const NOT_QUEUED: u32 = u32::MAX;

/// The part of a timer that its owner stores for the queue.
#[derive(Debug)]
pub struct Timer {
    pub(super) time: Cell<u64>,
    pub(super) place: Cell<u32>,
    pub(super) accuracy: Cell<NonZeroU32>,
}

impl Timer {
    /// An exact timer that is in no queue.
    #[inline]
    pub fn new(time: u64) -> Self {
        Self {
            time: Cell::new(time),
            place: Cell::new(NOT_QUEUED),
            accuracy: Cell::new(NonZeroU32::MIN),
        }
    }

    /// The deadline.
    #[inline]
    pub fn time(&self) -> u64 {
        self.time.get()
    }

    /// Sets the deadline of a timer that is not queued.
    #[inline]
    pub fn set_time(&self, time: u64) {
        debug_assert!(!self.is_queued());
        self.time.set(time);
    }

    /// Whether it is in a queue.
    #[inline]
    pub fn is_queued(&self) -> bool {
        self.place.get() != NOT_QUEUED
    }
}

/// Where the owner of a queue keeps the timers, by id.
pub trait TimerStore {
    /// The timer `id`.
    fn timer(&self, id: u32) -> &Timer;

    /// Orders timers of equal deadline, lowest first. No two share a rank.
    fn rank(&self, id: u32) -> u64;
}

/// A timer whose time has come.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Due {
    /// Its deadline.
    pub time: u64,
    /// Its [rank](TimerStore::rank).
    pub rank: u64,
    /// Its id.
    pub id: u32,
}

impl Due {
    #[inline]
    pub(super) fn order(&self) -> (u64, u64) {
        (self.time, self.rank)
    }

    /// Puts timers in the order in which they run.
    pub fn sort(due: &mut [Self]) {
        due.sort_unstable_by_key(Self::order);
    }
}
