//! Prepare callbacks: each live source's runs once in an iteration, before the poll.

use std::any::Any;
use std::rc::Rc;

use sdevent_prioq::Heap;

use super::pending::Pending;
use super::slot::Cold;
use super::table::Table;
use super::{Core, Hook, Inner};
use crate::{Result, SourceId, SourceKind, State};

pub(super) struct Prepare {
    hook: Hook,
    position: u32,
}

/// The live sources that have a callback: least recently prepared first, then by priority and age.
#[derive(Default)]
pub(super) struct Preparers(pub(super) Heap<(u64, i64, u64), u32>);

fn prepare(table: &mut Table, index: u32) -> Option<&mut Prepare> {
    table.cold(index)?.prepare.as_mut()
}

fn track(table: &mut Table) -> impl FnMut(&u32, usize) {
    |&index, position| {
        if let Some(prepare) = prepare(table, index) {
            prepare.position = position as u32;
        }
    }
}

impl Preparers {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Queues a source that has become live, if it has a callback.
    pub(super) fn insert(&mut self, table: &mut Table, pending: &Pending, index: u32) {
        if let Some(&mut Cold {
            prepare: Some(_),
            last_prepared,
            ..
        }) = table.cold(index)
        {
            let slot = &table[index];
            self.0.push(
                (last_prepared, pending.priority(slot.level), slot.serial),
                index,
                track(table),
            );
        }
    }

    /// Undoes [`insert`](Self::insert).
    pub(super) fn remove(&mut self, table: &mut Table, index: u32) {
        if let Some(&mut Prepare { position, .. }) = prepare(table, index) {
            self.0.remove(position as usize, track(table));
        }
    }

    /// The next callback that has not run in `iteration`, which now counts as having run.
    fn next(&mut self, table: &mut Table, iteration: u64) -> Option<(SourceId, Hook)> {
        let (&(_, priority, serial), &index) =
            self.0.peek().filter(|((last, ..), _)| *last < iteration)?;
        self.0
            .change(0, (iteration, priority, serial), track(table));
        let id = table.id(index);
        let cold = table.cold(index)?;
        cold.last_prepared = iteration;
        Some((id, Rc::clone(&cold.prepare.as_ref()?.hook)))
    }
}

impl Inner {
    /// Gives a source `hook`, and leaves its old one there.
    pub(crate) fn swap_prepare(&mut self, index: u32, hook: &mut Option<Hook>) -> Result<()> {
        self.table[index].refuse(&[SourceKind::Exit])?;
        let live = self.table[index].is_live();
        if live {
            self.preparers.remove(&mut self.table, index);
        }
        let cold = self.table.warm(index);
        let old = cold.prepare.take();
        cold.prepare = hook.take().map(|hook| Prepare { hook, position: 0 });
        *hook = old.map(|old| old.hook);
        if live {
            self.preparers.insert(&mut self.table, &self.pending, index);
        }
        Ok(())
    }
}

impl Core {
    /// Runs the callbacks, and then does what the kinds put off until the loop runs.
    #[inline(never)]
    pub(super) fn run_preparers(self: &Rc<Self>, state: &mut dyn Any) -> Result<()> {
        self.phase.set(State::Preparing);
        loop {
            let mut borrow = self.edit()?;
            let inner = &mut *borrow;
            let Some((id, hook)) = inner.preparers.next(&mut inner.table, inner.iteration) else {
                inner.send_pressure_triggers();
                inner.recover_pressure_events();
                inner.inotify.close_files();
                break;
            };
            drop(borrow);
            self.run_hook(state, id, hook);
        }
        self.report_failures();
        Ok(())
    }
}
