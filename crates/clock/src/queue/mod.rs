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
mod timer;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use sdevent_prioq::smaller_capacity;

use self::far::{BLOCK, Far, grade_for};
use self::near::Near;
pub use self::timer::{Due, Timer, TimerStore};
use self::timer::{NEAR, NOT_QUEUED};
use crate::{Accuracy, NEVER};

/// Marks an accuracy of over 71 minutes, which the queue keeps aside.
const WIDE: NonZeroU32 = NonZeroU32::MAX;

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
    /// The same for all timers but one, so that a lone exact timer leaves no trace.
    usual_accuracy: NonZeroU32,
    wide_accuracies: BTreeMap<u32, Accuracy>,
    /// The place in a bucket of the last timer to be removed, or [`NOT_QUEUED`]. Timeouts mostly
    /// replace each other, so it is left for the next, and closed before the buckets are looked at.
    gap: u32,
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
            usual_accuracy: WIDE,
            wide_accuracies: BTreeMap::new(),
            gap: NOT_QUEUED,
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
    #[inline(always)]
    pub fn insert(&mut self, id: u32, timer: &Timer) {
        debug_assert!(!timer.is_queued());
        if timer.time() == NEVER {
            return;
        }
        let accuracy = timer.accuracy.get();
        if self.len == 0 {
            (self.least_accuracy, self.usual_accuracy) = (accuracy, WIDE);
        } else if accuracy < self.usual_accuracy {
            self.usual_accuracy = self.least_accuracy.max(accuracy);
            self.least_accuracy = self.least_accuracy.min(accuracy);
        }
        self.len += 1;
        self.peak = self.peak.max(self.len);
        let place = if self.far.fill(self.gap, id, timer.time(), self.now) {
            std::mem::replace(&mut self.gap, NOT_QUEUED)
        } else {
            self.far.insert_new(id, timer.time(), self.now)
        };
        timer.place.set(place);
    }

    /// Takes a timer out, if it is queued.
    #[inline(always)]
    pub fn remove(&mut self, timer: &Timer, store: &impl TimerStore) {
        if !timer.is_queued() {
            return;
        }
        self.close_gap(store);
        match timer.place.replace(NOT_QUEUED) {
            place @ NEAR.. => self.near.remove(place - NEAR),
            place => self.gap = place,
        }
        self.len -= 1;
        self.forget_if_most_exact(timer);
        self.trim(store);
    }

    #[inline(always)]
    fn forget_if_most_exact(&mut self, gone: &Timer) {
        if gone.accuracy.get() < self.usual_accuracy {
            self.least_accuracy = self.usual_accuracy;
        }
    }

    #[inline(always)]
    fn close_gap(&mut self, store: &impl TimerStore) {
        if self.gap != NOT_QUEUED {
            self.move_last_to_gap(store);
        }
    }

    #[inline(never)]
    fn move_last_to_gap(&mut self, store: &impl TimerStore) {
        let gap = std::mem::replace(&mut self.gap, NOT_QUEUED);
        if let Some(moved) = self.far.remove(gap) {
            store.timer(moved).place.set(gap);
        }
    }

    /// Moves a queued timer by a plain store, if that is enough. It always is
    /// for a later time.
    #[inline(always)]
    pub fn try_move(&self, timer: &Timer, time: u64) -> bool {
        let bound = match self.far.floor_at(timer.place.get()) {
            Some(floor) => floor,
            None if timer.is_queued() => timer.time(),
            None => return false,
        };
        let stays = bound <= time && time != NEVER;
        if stays {
            timer.time.set(time);
        }
        stays
    }

    /// Sets the accuracy of a timer that is not queued.
    #[inline(always)]
    pub fn set_accuracy(&mut self, id: u32, timer: &Timer, accuracy: Accuracy) {
        debug_assert!(!timer.is_queued());
        self.forget(id, timer);
        let narrow = u32::try_from(accuracy.as_micros()).ok();
        timer
            .accuracy
            .set(narrow.and_then(NonZeroU32::new).unwrap_or(WIDE));
        if timer.accuracy.get() == WIDE {
            self.keep_wide(id, Some(accuracy));
        }
    }

    /// A timer's accuracy.
    pub fn accuracy(&self, id: u32, timer: &Timer) -> Accuracy {
        match timer.accuracy.get() {
            WIDE => self.wide_accuracies[&id],
            narrow => Accuracy::from_micros(narrow.get().into()),
        }
    }

    /// Frees what is kept for a timer that is not queued and about to be dropped.
    #[inline(always)]
    pub fn forget(&mut self, id: u32, timer: &Timer) {
        if timer.accuracy.get() == WIDE {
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
    fn trim(&mut self, store: &impl TimerStore) {
        // Rebuilding visits every timer, so it waits until the queue has shrunk fourfold more.
        if smaller_capacity::<u32>(self.len * 4, self.peak).is_some() {
            self.rebuild(store);
        }
    }

    #[cold]
    fn rebuild(&mut self, store: &impl TimerStore) {
        self.close_gap(store);
        let mut old = std::mem::replace(self, Self::new(self.now));
        self.wide_accuracies = old.wide_accuracies;
        let mut requeue = |id| {
            let timer = store.timer(id);
            timer.place.set(NOT_QUEUED);
            self.insert(id, timer);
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
