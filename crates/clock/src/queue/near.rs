//! The earliest and latest heaps, for timers that can affect the wake-up.
//!
//! Keys are the times at which timers entered. One that was postponed since
//! is found out when it reaches the top of either heap.

use sdevent_prioq::Heap;

use super::pool::Pool;
use super::timer::Due;
use crate::{NEVER, Window};

#[derive(Debug, Default)]
struct Entry {
    timer: Due,
    earliest_position: u32,
    latest_position: u32,
}

#[derive(Debug, Default)]
pub(super) struct Near {
    entries: Pool<Entry>,
    earliest: Heap<(u64, u64), u32>,
    latest: Heap<u64, u32>,
}

impl Near {
    /// Returns the entry's number.
    pub(super) fn insert(&mut self, timer: Due, accuracy: u64) -> u32 {
        let number = self.entries.insert(Entry {
            timer,
            ..Entry::default()
        });
        self.earliest
            .push(timer.order(), number, track_earliest(&mut self.entries));
        self.latest.push(
            timer.time.saturating_add(accuracy),
            number,
            track_latest(&mut self.entries),
        );
        number
    }

    #[inline(never)]
    pub(super) fn remove(&mut self, number: u32) {
        let Entry {
            earliest_position,
            latest_position,
            ..
        } = self.entries[number];
        self.earliest.remove(
            earliest_position as usize,
            track_earliest(&mut self.entries),
        );
        self.latest
            .remove(latest_position as usize, track_latest(&mut self.entries));
        self.entries.release(number);
    }

    /// The timer as it was when it entered.
    pub(super) fn get(&self, number: u32) -> Due {
        self.entries[number].timer
    }

    /// The entry at the top of the earliest heap.
    pub(super) fn first(&self) -> Option<u32> {
        self.earliest.peek().map(|(_, &number)| number)
    }

    /// The entries at the top of either heap.
    pub(super) fn tops(&self) -> impl Iterator<Item = u32> {
        self.first()
            .into_iter()
            .chain(self.latest.peek().map(|(_, &number)| number))
    }

    /// No timer here comes before this time and rank.
    #[inline]
    pub(super) fn floor(&self) -> (u64, u64) {
        self.earliest.peek().map_or((NEVER, 0), |(&order, _)| order)
    }

    pub(super) fn window(&self) -> Window {
        Window {
            earliest: self.floor().0,
            latest: self.latest.peek().map_or(NEVER, |(&time, _)| time),
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        self.earliest.iter().map(|(_, &number)| self.get(number).id)
    }
}

fn track_earliest(entries: &mut Pool<Entry>) -> impl FnMut(&u32, usize) {
    |&number, position| entries[number].earliest_position = position as u32
}

fn track_latest(entries: &mut Pool<Entry>) -> impl FnMut(&u32, usize) {
    |&number, position| entries[number].latest_position = position as u32
}
