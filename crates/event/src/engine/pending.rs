//! The sources that are waiting to run: one queue for each priority in use.
//!
//! A *batch* is the sources of one priority that were queued when the first of
//! them ran. They are always the front of their queue. While a batch is open,
//! nothing that a poll could find at its priority or below can run next, so
//! only more urgent sources need checking.

use sdevent_prioq::Heap;
use slab::Slab;

use super::hash::NumberMap;
use super::table::{NIL, Table};
use super::{Flags, List};

/// The level of priority 0, which always exists.
const NORMAL: u32 = 0;

pub(super) struct Level {
    pub(super) priority: i64,
    pub(super) queue: List,
    /// The last member of the open batch, or [`NIL`].
    pub(super) batch_end: u32,
    pub(super) sources: u32,
    pub(super) timers: u32,
    busy_position: u32,
    timed_position: u32,
}

impl Level {
    fn new(priority: i64) -> Self {
        Self {
            priority,
            queue: List::default(),
            batch_end: NIL,
            sources: 0,
            timers: 0,
            busy_position: 0,
            timed_position: 0,
        }
    }
}

pub(crate) struct Pending {
    pub(super) levels: Slab<Level>,
    by_priority: NumberMap<i64, u32>,
    /// The levels whose queue is not empty.
    pub(super) busy: Heap<i64, u32>,
    /// The levels that have timers.
    pub(super) timed: Heap<i64, u32>,
    /// The levels whose batch may be open, most urgent last.
    batches: Vec<(u32, i64)>,
    /// A batch is open, and there is nothing to check before its next member runs.
    /// The end of a batch clears it, as does any change from outside the engine.
    pub(super) undisturbed: bool,
}

impl Default for Pending {
    fn default() -> Self {
        let mut levels = Slab::new();
        levels.insert(Level::new(0));
        Self {
            levels,
            by_priority: NumberMap::default(),
            busy: Heap::new(),
            timed: Heap::new(),
            batches: Vec::new(),
            undisturbed: false,
        }
    }
}

impl Pending {
    /// Counts one more source at `priority`, and returns its level.
    #[inline(always)]
    pub(super) fn join(&mut self, priority: i64, is_timer: bool) -> u32 {
        let number = if priority == 0 {
            NORMAL
        } else {
            self.level_of(priority)
        };
        let level = &mut self.levels[number as usize];
        level.sources += 1;
        level.timers += u32::from(is_timer);
        if is_timer && level.timers == 1 {
            self.mark_timed(number);
        }
        number
    }

    #[inline(never)]
    fn level_of(&mut self, priority: i64) -> u32 {
        *self
            .by_priority
            .entry(priority)
            .or_insert_with(|| self.levels.insert(Level::new(priority)) as u32)
    }

    /// Undoes [`join`](Self::join), for a source that is not queued.
    #[inline(always)]
    pub(super) fn leave(&mut self, number: u32, is_timer: bool) {
        let level = &mut self.levels[number as usize];
        level.sources -= 1;
        level.timers -= u32::from(is_timer);
        let (untimed, unused) = (
            is_timer && level.timers == 0,
            level.sources == 0 && number != NORMAL,
        );
        if untimed {
            self.mark_untimed(number);
        }
        if unused {
            self.drop_level(number);
        }
    }

    #[inline(never)]
    fn drop_level(&mut self, number: u32) {
        let level = self.levels.remove(number as usize);
        self.by_priority.remove(&level.priority);
        if self.levels.len() == 64 && self.levels.capacity() > 4096 {
            self.levels.shrink_to_fit();
            self.by_priority.shrink_to_fit();
        }
    }

    #[inline]
    pub(crate) fn priority(&self, level: u32) -> i64 {
        self.levels[level as usize].priority
    }

    #[inline(always)]
    pub(super) fn is_level_of(&self, level: u32, priority: i64) -> bool {
        if priority == 0 {
            level == NORMAL
        } else {
            self.priority(level) == priority
        }
    }

    /// The priority of the source that would run next.
    #[inline]
    pub(crate) fn first_priority(&self) -> Option<i64> {
        self.busy.peek().map(|(&priority, _)| priority)
    }

    /// The same, if it has equals waiting behind it.
    #[inline]
    pub(super) fn next_batch(&self) -> Option<i64> {
        let (&priority, &number) = self.busy.peek()?;
        let queue = &self.levels[number as usize].queue;
        (queue.first() != Some(queue.last())).then_some(priority)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.busy.is_empty()
    }

    /// Whether any timer, due or not, is more urgent than `priority`.
    #[inline]
    pub(super) fn has_timer_below(&self, priority: i64) -> bool {
        self.timed
            .peek()
            .is_some_and(|(&timed, _)| timed < priority)
    }

    /// The priority of the most urgent open batch.
    #[inline]
    pub(super) fn open_batch(&mut self) -> Option<i64> {
        while let Some(&(number, priority)) = self.batches.last() {
            let level = self.levels.get(number as usize);
            if level.is_some_and(|level| level.batch_end != NIL && level.priority == priority) {
                return Some(priority);
            }
            self.batches.pop();
        }
        None
    }

    #[inline(always)]
    pub(super) fn push(&mut self, table: &mut Table, index: u32) {
        let slot = &mut table[index];
        slot.flags |= Flags::QUEUED | Flags::PENDING;
        let number = slot.level;
        let level = &mut self.levels[number as usize];
        let was_empty = level.queue.first().is_none();
        level.queue.push(table, index);
        if was_empty && self.busy.is_empty() {
            level.busy_position = 0;
            self.busy.push(level.priority, number, |_, _| {});
        } else if was_empty {
            self.mark_busy(number);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, table: &mut Table, index: u32) {
        let slot = &mut table[index];
        slot.flags -= Flags::QUEUED;
        let number = slot.level;
        let level = &mut self.levels[number as usize];
        if level.batch_end == index {
            level.batch_end = slot.previous;
        }
        level.queue.remove(table, index);
        if level.queue.first().is_none() {
            self.mark_idle(number);
        }
    }

    /// Takes out the source to run next. Its waiting equals become a batch, unless they are one.
    #[inline(always)]
    pub(super) fn pop(&mut self, table: &mut Table) -> Option<u32> {
        let (&priority, &number) = self.busy.peek()?;
        let level = &mut self.levels[number as usize];
        let last = level.queue.last();
        let first = level.queue.pop(table)?;
        table[first].flags -= Flags::QUEUED;
        if first == last || first == level.batch_end {
            level.batch_end = NIL;
            self.undisturbed = false;
            if first == last && self.busy.len() == 1 {
                self.busy.pop(|_, _| {});
            } else if first == last {
                self.mark_idle(number);
            }
        } else if level.batch_end == NIL {
            self.start_batch(number, priority, last);
        }
        Some(first)
    }

    // What follows is kept out of line, so that the paths above stay short.

    #[inline(never)]
    fn start_batch(&mut self, number: u32, priority: i64, last: u32) {
        self.open_batch();
        self.batches.push((number, priority));
        self.levels[number as usize].batch_end = last;
    }

    #[inline(never)]
    fn mark_busy(&mut self, number: u32) {
        self.busy
            .push(self.priority(number), number, track_busy(&mut self.levels));
    }

    #[inline(never)]
    fn mark_idle(&mut self, number: u32) {
        let position = self.levels[number as usize].busy_position as usize;
        self.busy.remove(position, track_busy(&mut self.levels));
    }

    #[inline(never)]
    fn mark_timed(&mut self, number: u32) {
        self.timed
            .push(self.priority(number), number, track_timed(&mut self.levels));
    }

    #[inline(never)]
    fn mark_untimed(&mut self, number: u32) {
        let position = self.levels[number as usize].timed_position as usize;
        self.timed.remove(position, track_timed(&mut self.levels));
    }
}

fn track_busy(levels: &mut Slab<Level>) -> impl FnMut(&u32, usize) {
    |&number, position| levels[number as usize].busy_position = position as u32
}

fn track_timed(levels: &mut Slab<Level>) -> impl FnMut(&u32, usize) {
    |&number, position| levels[number as usize].timed_position = position as u32
}
