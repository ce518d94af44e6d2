//! Rate limits: counting runs, and resting the sources that have had too many.

use std::any::Any;
use std::rc::Rc;

use sdevent_clock::{NEVER, micros_rounded_up};
use sdevent_prioq::Heap;

use super::table::Table;
use super::{Core, Flags, Inner};
use crate::{ClockId, Enabled, RateLimit, Result, SourceKind};

/// A window must end even if the machine sleeps through it.
const CLOCK: ClockId = ClockId::Boottime;

pub(super) struct Limit {
    setting: RateLimit,
    window_end: u64,
    /// Runs in this window; 0 if none is open.
    count: u32,
    position: u32,
}

/// The limited sources by the end of their window: those that are off, then those that are not.
/// Only the latter are worth waking up for.
#[derive(Default)]
pub(super) struct Limited(pub(super) [Heap<(u64, u64), u32>; 2]);

fn limit(table: &mut Table, index: u32) -> &mut Limit {
    table
        .cold(index)
        .and_then(|cold| cold.limit.as_mut())
        .expect("the source has a rate limit")
}

fn track(table: &mut Table) -> impl FnMut(&u32, usize) {
    |&index, position| limit(table, index).position = position as u32
}

impl Limited {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Heap::is_empty)
    }

    pub(super) fn next_wake_up(&self) -> u64 {
        self.0[1].peek().map_or(NEVER, |(&(end, _), _)| end)
    }

    fn first_ended(&self, now: u64) -> Option<u32> {
        self.0
            .iter()
            .filter_map(Heap::peek)
            .min()
            .filter(|((end, _), _)| *end <= now)
            .map(|(_, &index)| index)
    }

    fn heap(&mut self, table: &Table, index: u32) -> &mut Heap<(u64, u64), u32> {
        &mut self.0[usize::from(table[index].enabled != Enabled::Off)]
    }

    fn insert(&mut self, table: &mut Table, index: u32) {
        table[index].flags |= Flags::LIMITED;
        let key = (limit(table, index).window_end, table[index].serial);
        self.heap(table, index).push(key, index, track(table));
    }

    pub(super) fn remove(&mut self, table: &mut Table, index: u32) {
        table[index].flags -= Flags::LIMITED;
        let position = limit(table, index).position as usize;
        self.heap(table, index).remove(position, track(table));
    }
}

impl Inner {
    pub(crate) fn ratelimit(&mut self, index: u32) -> Option<RateLimit> {
        self.table
            .cold(index)?
            .limit
            .as_ref()
            .map(|limit| limit.setting)
    }

    pub(crate) fn set_ratelimit(&mut self, index: u32, setting: Option<RateLimit>) -> Result<()> {
        self.table[index].refuse(&[SourceKind::Child, SourceKind::Post, SourceKind::Exit])?;
        let setting = setting.filter(|setting| !setting.interval.is_zero() && setting.burst > 0);
        if setting.is_some() {
            // A limit often trips because descriptors have run out, so open the clock now.
            self.open_clock(CLOCK)?;
        }
        self.leave_ratelimit(index)?;
        self.table[index]
            .flags
            .set(Flags::HAS_RATELIMIT, setting.is_some());
        self.table.warm(index).limit = setting.map(|setting| Limit {
            setting,
            window_end: 0,
            count: 0,
            position: 0,
        });
        Ok(())
    }

    /// Counts a run. Returns `false` if the source becomes limited instead.
    #[inline(never)]
    pub(super) fn admit(&mut self, index: u32) -> bool {
        let now = self.time.read(CLOCK);
        let limit = limit(&mut self.table, index);
        if limit.count == 0 || now > limit.window_end {
            limit.window_end = now.saturating_add(micros_rounded_up(limit.setting.interval));
            limit.count = 0;
        }
        if limit.count < limit.setting.burst {
            limit.count += 1;
            return true;
        }
        self.pending.undisturbed = false;
        self.limited.insert(&mut self.table, index);
        self.leave_live(index);
        false
    }

    #[cold]
    pub(super) fn set_enabled_while_limited(&mut self, index: u32, enabled: Enabled) {
        self.limited.remove(&mut self.table, index);
        self.table[index].enabled = enabled;
        self.limited.insert(&mut self.table, index);
    }

    /// Returns whether the source was limited. On failure it still is.
    pub(crate) fn leave_ratelimit(&mut self, index: u32) -> Result<bool> {
        if !self.table[index].flags.contains(Flags::LIMITED) {
            return Ok(false);
        }
        self.limited.remove(&mut self.table, index);
        if self.table[index].is_live() {
            self.go_live(index)
                .inspect_err(|_| self.limited.insert(&mut self.table, index))?;
        }
        limit(&mut self.table, index).count = 0;
        Ok(true)
    }
}

impl Core {
    /// Releases the sources whose window has ended. Returns whether an expiry callback ran.
    pub(super) fn release_limited(self: &Rc<Self>, state: &mut dyn Any) -> Result<bool> {
        let now = self.inner().time.now(CLOCK);
        let (mut released, mut called) = (false, false);
        loop {
            let mut inner = self.edit()?;
            let Some(index) = inner.limited.first_ended(now) else {
                // A timer that has just come back, or been set by a callback, may be due.
                while released && inner.expire_timers().is_err() {}
                return Ok(called);
            };
            released = true;
            inner.stirred = true;
            if let Err(error) = inner.leave_ratelimit(index) {
                inner.give_up(index, error);
                inner.leave_ratelimit(index)?;
            } else if let Some(hook) = inner.table.warm(index).expiry.clone() {
                let id = inner.table.id(index);
                // Timers are judged by when the poll ended, however long the callback takes.
                for clock in ClockId::ALL {
                    inner.time.now(clock);
                }
                drop(inner);
                self.run_hook(state, id, hook);
                called = true;
            }
        }
    }
}
