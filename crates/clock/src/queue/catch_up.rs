//! The sorting that the queue put off, done in slices of bounded work.

use super::far::BLOCK;
use super::timer::{Due, NEAR, NOT_QUEUED, TimerStore};
use super::{TimerQueue, Unfinished};
use crate::Window;

/// A bucket this small goes to the heaps instead of being split.
const HEAP_AT_MOST: u32 = 8;

/// A bucket this small has its due timers sorted instead of being split.
const SORT_AT_MOST: u32 = 512;

/// A heap operation, in the budget's unit of one timer moved between buckets.
const HEAP_COST: usize = 8;

impl TimerQueue {
    /// Whether [`expire`](Self::expire) would have anything to look at.
    #[inline]
    pub fn may_be_due(&mut self, now: u64) -> bool {
        self.now = now;
        self.floor().0 <= now
    }

    /// Takes out the timers that are due at `now`, and appends them to `due` by
    /// deadline and then rank.
    ///
    /// # Errors
    /// [`Unfinished`] after about `budget` timers' worth of work. Those appended
    /// so far come before all that remain.
    pub fn expire(
        &mut self,
        now: u64,
        mut budget: usize,
        store: &impl TimerStore,
        due: &mut Vec<Due>,
    ) -> Result<(), Unfinished> {
        self.close_gap(store);
        let start = due.len();
        let mut sorted = start;
        while self.may_be_due(now) && budget > 0 {
            match self.near.first() {
                Some(entry) if self.near.floor().0 < self.far.floor() => {
                    due.extend(self.leave_heaps(entry, store));
                    budget = budget.saturating_sub(HEAP_COST);
                }
                _ => self.open_first_bucket(&mut budget, store, Some(due)),
            }
            // Many short sorts are cheaper than one long one.
            let floor = self.floor();
            if due[sorted..]
                .iter()
                .rev()
                .all(|timer| timer.order() < floor)
            {
                Due::sort(&mut due[sorted..]);
                sorted = due.len();
            }
        }
        Due::sort(&mut due[sorted..]);
        // What an unopened bucket could still precede must wait for it.
        let floor = self.floor();
        while let Some(timer) = due[sorted..]
            .last()
            .copied()
            .filter(|timer| timer.order() >= floor)
        {
            due.pop();
            self.enter_heaps(timer.id, store);
        }
        self.len -= due.len() - start;
        if self.least_accuracy < self.usual_accuracy {
            due[start..]
                .iter()
                .for_each(|timer| self.forget_if_most_exact(store.timer(timer.id)));
        }
        self.trim(store);
        if self.may_be_due(now) {
            Err(Unfinished)
        } else {
            Ok(())
        }
    }

    /// The exact window in which to wake up.
    ///
    /// # Errors
    /// [`Unfinished`] after about `budget` timers' worth of work. A budget of
    /// zero asks whether the window is known already.
    pub fn window(
        &mut self,
        mut budget: usize,
        store: &impl TimerStore,
    ) -> Result<Window, Unfinished> {
        self.close_gap(store);
        loop {
            let postponed = self.near.tops().find(|&entry| {
                let entered = self.near.get(entry);
                store.timer(entered.id).time() != entered.time
            });
            let window = self.near.window();
            let floor = self.far.floor();
            let least_latest = floor.saturating_add(self.least_accuracy.get().into());
            if postponed.is_none() && floor >= window.earliest && least_latest >= window.latest {
                return Ok(window);
            }
            if budget == 0 {
                return Err(Unfinished);
            }
            if let Some(entry) = postponed {
                self.leave_heaps(entry, store);
                budget = budget.saturating_sub(HEAP_COST);
            } else {
                self.open_first_bucket(&mut budget, store, None);
            }
        }
    }

    /// No queued timer comes before this time and rank.
    #[inline]
    fn floor(&self) -> (u64, u64) {
        self.near.floor().min((self.far.floor(), 0))
    }

    /// Passes the timers of the first bucket on: to `due`, to finer buckets or
    /// to the heaps. Those that were postponed are filed afresh.
    fn open_first_bucket(
        &mut self,
        budget: &mut usize,
        store: &impl TimerStore,
        due: Option<&mut Vec<Due>>,
    ) {
        let Some((number, bucket)) = self.far.first() else {
            return;
        };
        let finest = bucket.grade == 0;
        let to_heaps = finest || bucket.len <= HEAP_AT_MOST;
        // For the window, one timer of a single microsecond may stand for all.
        let mut left = if finest && due.is_none() {
            1
        } else {
            bucket.len as usize
        };
        let mut due = due.filter(|_| bucket.len <= SORT_AT_MOST || finest && left <= *budget);
        let mut block = [0; BLOCK];
        while left > 0 && *budget > 0 {
            let ids = self.far.take_block(number, &mut block);
            // Loading first lets the cache misses overlap.
            let mut times = [0; BLOCK];
            for (time, &id) in times.iter_mut().zip(ids) {
                *time = store.timer(id).time();
            }
            let mut cost = ids.len();
            for (time, &id) in times.into_iter().zip(ids) {
                if !bucket.spans(time) {
                    self.file(id, time, self.grade(time), store);
                } else if let Some(due) = due.as_mut().filter(|_| time <= self.now) {
                    store.timer(id).place.set(NOT_QUEUED);
                    due.push(Due {
                        time,
                        rank: store.rank(id),
                        id,
                    });
                } else if to_heaps {
                    self.enter_heaps(id, store);
                    cost += HEAP_COST;
                } else {
                    let finer =
                        bucket
                            .grade
                            .saturating_sub(if bucket.len > SORT_AT_MOST { 2 } else { 1 });
                    self.file(id, time, finer, store);
                }
            }
            left = left.saturating_sub(ids.len());
            *budget = budget.saturating_sub(cost);
        }
    }

    #[inline(always)]
    fn file(&mut self, id: u32, time: u64, grade: u32, store: &impl TimerStore) {
        store.timer(id).place.set(self.far.insert(id, time, grade));
    }

    fn enter_heaps(&mut self, id: u32, store: &impl TimerStore) {
        let rank = store.rank(id);
        let timer = store.timer(id);
        let accuracy = self.accuracy(id, timer).as_micros();
        let entry = self.near.insert(
            Due {
                time: timer.time(),
                rank,
                id,
            },
            accuracy,
        );
        timer.place.set(NEAR + entry);
    }

    /// Returns the timer, unless it was postponed and so goes back to a bucket.
    fn leave_heaps(&mut self, entry: u32, store: &impl TimerStore) -> Option<Due> {
        let entered = self.near.get(entry);
        self.near.remove(entry);
        let timer = store.timer(entered.id);
        if timer.time() == entered.time {
            timer.place.set(NOT_QUEUED);
            return Some(entered);
        }
        let time = timer.time();
        self.file(entered.id, time, self.grade(time), store);
        None
    }
}
