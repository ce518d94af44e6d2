//! The timers of one clock.
//!
//! Most timers are postponed or cancelled and never fire, so the queue sorts
//! as late as it can. It knows only a lower bound of each deadline: the floor
//! of a bucket in [`far`], or a key in the heaps of [`near`]. Moving a timer
//! to any time above its bound is a plain store. The work that this puts off
//! is in [`catch_up`].

mod catch_up;
mod far;
mod near;
mod pool;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use self::far::{BLOCK, Far, grade_for};
use self::near::Near;
use crate::{Accuracy, NEVER};

/// Homes that are no bucket's number.
const NEAR: u32 = u32::MAX - 1;
const NOT_QUEUED: u32 = u32::MAX;

/// Marks an accuracy of over 71 minutes, which the queue keeps aside.
const WIDE: NonZeroU32 = NonZeroU32::MAX;

/// A queue that never held more timers than this keeps its memory.
const KEPT_TIMERS: usize = 16_384;

/// The part of a timer that its owner stores for the queue.
#[derive(Debug)]
pub struct Timer {
    time: u64,
    /// Its bucket's number, [`NEAR`] or [`NOT_QUEUED`].
    home: u32,
    accuracy: NonZeroU32,
}

impl Timer {
    /// An exact timer that is in no queue.
    #[inline]
    pub fn new(time: u64) -> Self {
        Self {
            time,
            home: NOT_QUEUED,
            accuracy: NonZeroU32::MIN,
        }
    }

    /// The deadline.
    #[inline]
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Whether it is in a queue.
    #[inline]
    pub fn is_queued(&self) -> bool {
        self.home != NOT_QUEUED
    }

    /// Whether it is in a queue that has not looked at its [rank](TimerStore::rank) yet.
    #[inline]
    pub fn is_unsorted(&self) -> bool {
        self.home < NEAR
    }

    /// Whether it is known, without asking its queue, to have this accuracy.
    #[inline]
    pub fn has_accuracy(&self, accuracy: Accuracy) -> bool {
        u64::from(self.accuracy.get()) == accuracy.as_micros() && self.accuracy != WIDE
    }
}

/// Where the owner of a [`TimerQueue`] keeps the timers, by id.
pub trait TimerStore {
    /// The timer `id`.
    fn timer(&mut self, id: u32) -> &mut Timer;

    /// A word that the queue keeps the timer's place in. The owner may use it
    /// for something else while the timer is not queued.
    fn place(&mut self, id: u32) -> &mut u32;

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
    fn order(&self) -> (u64, u64) {
        (self.time, self.rank)
    }
}

/// The budget ran out; calling again continues the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unfinished;

/// The timers of one clock, which tells which are due and when to wake up.
#[derive(Debug)]
pub struct TimerQueue {
    far: Far,
    near: Near,
    /// A recent reading of the clock. It only steers how coarse buckets are.
    now: u64,
    /// No queued timer has a smaller accuracy.
    least_accuracy: NonZeroU32,
    wide_accuracies: BTreeMap<u32, Accuracy>,
    len: usize,
    peak: usize,
}

impl TimerQueue {
    /// An empty queue for a clock that shows about `now`.
    pub fn new(now: u64) -> Self {
        Self {
            far: Far::new(),
            near: Near::default(),
            now,
            least_accuracy: WIDE,
            wide_accuracies: BTreeMap::new(),
            len: 0,
            peak: 0,
        }
    }

    /// Whether no timer is queued.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Queues a timer that is not queued. One that is never due stays out.
    /// Returns its [place](TimerStore::place), for the owner to store.
    #[inline(always)]
    #[must_use]
    pub fn insert(&mut self, id: u32, timer: &mut Timer) -> u32 {
        debug_assert!(!timer.is_queued());
        if timer.time == NEVER {
            return 0;
        }
        self.least_accuracy = if self.len == 0 {
            timer.accuracy
        } else {
            self.least_accuracy.min(timer.accuracy)
        };
        self.len += 1;
        self.peak = self.peak.max(self.len);
        let (home, place) = self.far.insert_new(id, timer.time, self.now);
        timer.home = home;
        place
    }

    /// Takes a timer out, if it is queued.
    #[inline(always)]
    pub fn remove(&mut self, id: u32, store: &mut impl TimerStore) {
        let home = std::mem::replace(&mut store.timer(id).home, NOT_QUEUED);
        let place = *store.place(id);
        if home < NEAR {
            // A store that waits for nothing, though that timer is unlikely to be in the cache.
            *store.place(self.far.remove(home, place)) = place;
        } else if home == NEAR {
            self.near.remove(place);
        } else {
            return;
        }
        self.len -= 1;
        self.trim(store);
    }

    /// Moves a queued timer by a plain store, if that is enough. It always is
    /// for a later time.
    #[inline(always)]
    pub fn try_move(&self, timer: &mut Timer, time: u64) -> bool {
        let bound = match self.far.floor_of(timer.home) {
            Some(floor) => floor,
            None if timer.is_queued() => timer.time,
            None => return false,
        };
        let stays = bound <= time && time != NEVER;
        if stays {
            timer.time = time;
        }
        stays
    }

    /// Sets the deadline of a timer that is not queued.
    #[inline]
    pub fn set_time(&self, timer: &mut Timer, time: u64) {
        debug_assert!(!timer.is_queued());
        timer.time = time;
    }

    /// Sets the accuracy of a timer that is not queued.
    #[inline(always)]
    pub fn set_accuracy(&mut self, id: u32, timer: &mut Timer, accuracy: Accuracy) {
        debug_assert!(!timer.is_queued());
        self.forget(id, timer);
        timer.accuracy = u32::try_from(accuracy.as_micros())
            .ok()
            .and_then(NonZeroU32::new)
            .unwrap_or(WIDE);
        if timer.accuracy == WIDE {
            self.keep_wide(id, Some(accuracy));
        }
    }

    /// A timer's accuracy.
    pub fn accuracy(&self, id: u32, timer: &Timer) -> Accuracy {
        match timer.accuracy {
            WIDE => self.wide_accuracies[&id],
            narrow => Accuracy::from_micros(narrow.get().into()),
        }
    }

    /// Frees what is kept for a timer that is not queued and about to be dropped.
    #[inline(always)]
    pub fn forget(&mut self, id: u32, timer: &Timer) {
        if timer.accuracy == WIDE {
            self.keep_wide(id, None);
        }
    }

    #[cold]
    fn keep_wide(&mut self, id: u32, accuracy: Option<Accuracy>) {
        match accuracy {
            Some(accuracy) => self.wide_accuracies.insert(id, accuracy),
            None => self.wide_accuracies.remove(&id),
        };
    }

    #[inline]
    fn grade(&self, time: u64) -> u32 {
        grade_for(time.abs_diff(self.now))
    }

    /// Gives memory back once few timers are left of a large peak.
    #[inline(always)]
    fn trim(&mut self, store: &mut impl TimerStore) {
        if self.len < self.peak / 32 && self.peak > KEPT_TIMERS {
            self.rebuild(store);
        }
    }

    #[cold]
    fn rebuild(&mut self, store: &mut impl TimerStore) {
        let mut old = std::mem::replace(self, Self::new(self.now));
        self.wide_accuracies = old.wide_accuracies;
        let mut requeue = |id| {
            let timer = store.timer(id);
            timer.home = NOT_QUEUED;
            *store.place(id) = self.insert(id, timer);
        };
        old.near.ids().for_each(&mut requeue);
        while let Some((bucket, _)) = old.far.first() {
            old.far
                .take_block(bucket, &mut [0; BLOCK])
                .iter()
                .copied()
                .for_each(&mut requeue);
        }
    }
}
