//! A unit's source as programs set it up and hold it.

use std::rc::{Rc, Weak};

use jiff::Timestamp;
use sdevent::kind::Defer;
use sdevent::{Enabled, Error, EventLoop, OnError, Outcome, Priority, Source};

use super::entry::Entry;
use super::{Job, Scheduler};
use crate::TimerUnit;

/// A unit that is not in its loop yet.
#[derive(Debug)]
#[must_use = "a unit does nothing until `attach` gives it a handler"]
pub struct UnitBuilder<'a, S> {
    scheduler: &'a Scheduler<S>,
    unit: TimerUnit,
    priority: Priority,
    on_error: OnError,
}

impl<'a, S: 'static> UnitBuilder<'a, S> {
    pub(super) fn new(scheduler: &'a Scheduler<S>, unit: TimerUnit) -> Self {
        Self {
            scheduler,
            unit,
            priority: Priority::NORMAL,
            on_error: OnError::Continue,
        }
    }

    /// Sets the priority, which is otherwise [`Priority::NORMAL`].
    pub fn priority(mut self, priority: impl Into<Priority>) -> Self {
        self.priority = priority.into();
        self
    }

    /// Sets what happens when the handler fails. [`OnError::Disable`] unloads the unit.
    ///
    /// Unlike the loop's own sources, a unit has [`OnError::Continue`] by default: one failed
    /// backup must not be the last.
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.on_error = on_error;
        self
    }

    /// Starts the unit. `handler` runs at each elapse.
    ///
    /// # Errors
    ///
    /// The unit is not [runnable](TimerUnit::runnable), or the loop has finished or has no
    /// descriptor left for a clock.
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &EventLoop<S>, Job) -> Outcome + 'static,
    ) -> sdevent::Result<UnitSource> {
        let Self {
            scheduler,
            unit,
            priority,
            on_error,
        } = self;
        let unit = runnable(unit)?;
        let builder = scheduler
            .ev
            .defer()
            .description(unit.name())
            .enabled(Enabled::Off);
        let entry = Entry::new(&scheduler.surroundings, unit);
        let owned = entry.clone();
        let source =
            builder
                .priority(priority)
                .on_error(on_error)
                .attach(move |state, cx, _| {
                    let outcome = handler(state, cx, owned.elapse());
                    if outcome.is_err() && on_error == OnError::Disable {
                        cx.source().remove();
                    }
                    outcome
                })?;
        entry.start(source.handle())?;
        let entry = Rc::downgrade(&entry);
        Ok(UnitSource { source, entry })
    }
}

fn runnable(unit: TimerUnit) -> sdevent::Result<TimerUnit> {
    let refusal = Error::InvalidArgument("the timer is a template, and needs an instance");
    unit.runnable().or(Err(refusal))
}

/// What a unit is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitState {
    /// It is waiting for a time or an event.
    Waiting,
    /// Its [`Job`] has not ended.
    Running,
    /// It cannot elapse again, unless the clock is set back or the unit is reloaded.
    Elapsed,
    /// It has left the loop, as one with `RemainAfterElapse=no` does when it has elapsed.
    Unloaded,
}

/// A calendar or timer unit in a loop. Dropping it stops the unit.
#[derive(Debug)]
#[must_use = "dropping a unit's source stops it; keep it, or call `float`"]
pub struct UnitSource {
    source: Source<Defer>,
    entry: Weak<Entry>,
}

impl UnitSource {
    /// Hands the unit to the loop.
    pub fn float(self) {
        self.source.float();
    }

    /// What the unit is doing.
    pub fn state(&self) -> UnitState {
        self.entry()
            .map_or(UnitState::Unloaded, |entry| entry.unit_state())
    }

    /// When it elapses next, with any random delay and before its accuracy. There is no such time
    /// while its job runs.
    pub fn next_elapse(&self) -> Option<Timestamp> {
        self.entry()?.next_elapse()
    }

    /// Takes a new version of the unit, without a run for what has already had one.
    ///
    /// Unchanged triggers go on where they were. A new `OnCalendar=` or `OnActiveSec=` counts from
    /// now.
    ///
    /// # Errors
    ///
    /// [`Error::Stale`] if the unit is unloaded; otherwise as [`UnitBuilder::attach`].
    pub fn reload(&self, unit: TimerUnit) -> sdevent::Result<()> {
        self.entry().ok_or(Error::Stale)?.reload(runnable(unit)?)
    }

    fn entry(&self) -> Option<Rc<Entry>> {
        self.entry.upgrade().filter(|_| self.source.exists())
    }
}
