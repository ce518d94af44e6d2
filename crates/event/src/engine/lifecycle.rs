//! How any source is added, turned on and off, moved and taken out.
//!
//! A source is *live* while it is neither off nor rate-limited. Only then is it
//! in epoll, a timer queue or the prepare queue, and only then can it be queued.

use super::timers::TimerDriver;
use super::{Data, Flags, Inner, WatchDriver};
use crate::sources::{child, inotify, pressure, signal, task};
use crate::sys::Callback;
use crate::{Enabled, Result, SourceId, SourceKind, SourceName};

/// The part of a source's life that depends on how it gets its events.
pub(crate) trait Driver {
    /// The source becomes live. On failure nothing has changed.
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()>;

    /// The source stops being live.
    fn stop(&self, inner: &mut Inner, index: u32);

    /// The source is about to move to `level`. On failure nothing has changed.
    fn move_to(&self, _inner: &mut Inner, _index: u32, _level: u32) -> Result<()> {
        Ok(())
    }

    /// The source, which is not live, is about to be removed.
    fn detach(&self, _inner: &mut Inner, _index: u32) {}
}

/// Evaluates `$action` with the source's driver. Each arm is a direct call,
/// which lets a timer's whole life be inlined.
macro_rules! with_driver {
    ($slot:expr, $driver:ident => $action:expr) => {
        match (&$slot.data, $slot.kind) {
            (Data::Timer(_), _) => {
                let $driver = TimerDriver;
                $action
            }
            (data, kind) => {
                let $driver = other_driver(data, kind);
                $action
            }
        }
    };
}

fn other_driver(data: &Data, kind: SourceKind) -> &'static dyn Driver {
    match (kind, data) {
        (SourceKind::Defer, _) => &task::DeferDriver,
        (SourceKind::Post, _) => &task::PostDriver,
        (SourceKind::Exit, _) => &task::ExitDriver,
        (SourceKind::Child, _) => &child::ChildDriver,
        (SourceKind::Inotify, _) => &inotify::InotifyDriver,
        (SourceKind::Pressure, _) => &pressure::PressureDriver,
        (SourceKind::Signal, Data::Watch(watch)) if watch.fd < 0 => &signal::SignalfdDriver,
        _ => &WatchDriver,
    }
}

impl Inner {
    /// Adds a source that is off.
    #[inline]
    pub(crate) fn insert(
        &mut self,
        kind: SourceKind,
        data: Data,
        priority: i64,
        callback: Callback,
    ) -> SourceId {
        let level = self.pending.join(priority, matches!(data, Data::Timer(_)));
        let (id, slot) = self.table.insert();
        slot.fill(kind, data, level, callback);
        id
    }

    /// Takes a source out of everything but the table.
    #[inline]
    pub(super) fn detach(&mut self, id: SourceId) {
        let index = id.index;
        if self.running == Some(id) {
            self.note_departure(index);
        }
        self.turn_off(index);
        let slot = &self.table[index];
        let (level, is_timer, limited) = (
            slot.level,
            matches!(slot.data, Data::Timer(_)),
            slot.flags.contains(Flags::LIMITED),
        );
        with_driver!(slot, driver => driver.detach(self, index));
        if limited {
            self.limited.remove(&mut self.table, index);
        }
        self.pending.leave(level, is_timer);
    }

    #[inline(never)]
    fn note_departure(&mut self, index: u32) {
        self.departed = Some((self.name(index), self.table[index].on_error()));
    }

    #[inline]
    pub(crate) fn set_enabled(&mut self, index: u32, enabled: Enabled) -> Result<()> {
        let slot = &mut self.table[index];
        if enabled == Enabled::Off {
            self.turn_off(index);
        } else if slot.enabled != Enabled::Off {
            if std::mem::replace(&mut slot.enabled, enabled) != enabled && slot.is_io() {
                self.renew_watch(index);
            }
        } else {
            let counts = keeps_loop_awake(slot.kind);
            if slot.flags.contains(Flags::LIMITED) {
                self.set_enabled_while_limited(index, enabled);
            } else {
                slot.enabled = enabled;
                self.go_live(index)
                    .inspect_err(|_| self.table[index].enabled = Enabled::Off)?;
            }
            self.awake += usize::from(counts);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn turn_off(&mut self, index: u32) {
        let slot = &mut self.table[index];
        slot.flags -= Flags::PENDING;
        if slot.enabled == Enabled::Off {
            return;
        }
        self.awake -= usize::from(keeps_loop_awake(slot.kind));
        if slot.flags.contains(Flags::LIMITED) {
            self.set_enabled_while_limited(index, Enabled::Off);
        } else {
            slot.enabled = Enabled::Off;
            self.leave_live(index);
        }
    }

    /// Follows a change that made the slot live. On failure the caller undoes that change.
    #[inline]
    pub(super) fn go_live(&mut self, index: u32) -> Result<()> {
        with_driver!(self.table[index], driver => driver.start(self, index))?;
        let flags = self.table[index].flags;
        if flags.contains(Flags::PENDING) {
            self.raise(index);
        }
        if flags.contains(Flags::COLD) {
            self.preparers.insert(&mut self.table, &self.pending, index);
        }
        Ok(())
    }

    /// Follows a change that made the slot no longer live.
    #[inline]
    pub(super) fn leave_live(&mut self, index: u32) {
        let flags = self.table[index].flags;
        if flags.contains(Flags::QUEUED) {
            self.pending.remove(&mut self.table, index);
        }
        if flags.contains(Flags::COLD) {
            self.preparers.remove(&mut self.table, index);
        }
        with_driver!(self.table[index], driver => driver.stop(self, index));
    }

    /// Gives a source an event, and queues it if it is live.
    #[inline(always)]
    pub(crate) fn raise(&mut self, index: u32) {
        let slot = &mut self.table[index];
        if slot.is_live() && !slot.flags.contains(Flags::QUEUED) {
            self.pending.push(&mut self.table, index);
        } else {
            slot.flags |= Flags::PENDING;
        }
    }

    /// Takes a source's event away.
    #[inline]
    pub(crate) fn lower(&mut self, index: u32) {
        let slot = &mut self.table[index];
        slot.flags -= Flags::PENDING;
        if slot.flags.contains(Flags::QUEUED) {
            self.pending.remove(&mut self.table, index);
        }
    }

    #[inline]
    pub(crate) fn priority(&self, index: u32) -> i64 {
        self.pending.priority(self.table[index].level)
    }

    pub(crate) fn set_priority(&mut self, index: u32, priority: i64) -> Result<()> {
        if priority == self.priority(index) {
            return Ok(());
        }
        let is_timer = matches!(self.table[index].data, Data::Timer(_));
        let level = self.pending.join(priority, is_timer);
        with_driver!(self.table[index], driver => driver.move_to(self, index, level))
            .inspect_err(|_| self.pending.leave(level, is_timer))?;

        let slot = &self.table[index];
        let queued = slot.flags.contains(Flags::QUEUED);
        let prepares = slot.flags.contains(Flags::COLD) && slot.is_live();
        if queued {
            self.pending.remove(&mut self.table, index);
        }
        let old = std::mem::replace(&mut self.table[index].level, level);
        self.pending.leave(old, is_timer);
        if queued {
            self.pending.push(&mut self.table, index);
        }
        if prepares {
            self.preparers.remove(&mut self.table, index);
            self.preparers.insert(&mut self.table, &self.pending, index);
        }
        // A poll that skipped this source has now skipped too much.
        self.polled_below = self.polled_below.map(|_| i64::MIN);
        Ok(())
    }

    pub(crate) fn name(&mut self, index: u32) -> SourceName {
        let description = self
            .table
            .cold(index)
            .map(|cold| cold.description.clone())
            .filter(|text| !text.is_empty());
        SourceName {
            id: self.table.id(index),
            kind: self.table[index].kind,
            description,
        }
    }
}

#[inline]
fn keeps_loop_awake(kind: SourceKind) -> bool {
    !matches!(kind, SourceKind::Post | SourceKind::Exit)
}
