//! A unit's source as programs set it up and hold it.

use std::rc::{Rc, Weak};

use jiff::Timestamp;
use sdevent::kind::Defer;
use sdevent::{Enabled, Error, EventLoop, LoopHandle, OnError, Outcome, Priority, Source};

use super::entry::UnitState;
use super::job::Job;
use super::registry::Registry;
use super::watch;
use crate::schedule::Moment;
use crate::timer::TimerUnit;

/// A unit's place in the registry, which its source owns.
struct Membership {
    registry: Rc<Registry>,
    key: usize,
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.registry.remove(self.key);
    }
}

/// A unit that is not in its loop yet.
#[must_use = "a unit does nothing until `attach` gives it a handler"]
pub struct UnitBuilder<'a, S> {
    ev: &'a LoopHandle<S>,
    registry: &'a Rc<Registry>,
    start: Option<Moment>,
    unit: TimerUnit,
    priority: Priority,
    on_error: OnError,
}

impl<'a, S: 'static> UnitBuilder<'a, S> {
    pub(super) fn new(ev: &'a LoopHandle<S>, registry: &'a Rc<Registry>, unit: TimerUnit) -> Self {
        Self {
            ev,
            registry,
            start: None,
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

    /// Counts from `start`, so that units that start together also fall due together.
    pub(crate) fn counting_from(mut self, start: Moment) -> Self {
        self.start = Some(start);
        self
    }

    /// Starts the unit. `handler` runs at each elapse.
    ///
    /// If a `Condition…=` or `Assert…=` is not met, that is a warning and the unit is unloaded.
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
            ev,
            registry,
            start,
            unit,
            priority,
            on_error,
        } = self;
        let unit = prepared(unit, registry)?;
        let builder = ev.defer().description(unit.name()).enabled(Enabled::Off);
        let builder = builder.priority(priority).on_error(on_error);
        if let Err(unmet) = unit.conditions.test() {
            registry
                .warnings
                .warn(unit.name(), format_args!("not started: {unmet}"));
            let source = builder.attach(|_, _, _| Ok(()))?;
            source.handle().remove();
            return Ok(UnitSource {
                source,
                entry: Weak::new(),
            });
        }
        let key = registry.add(unit, start.unwrap_or_else(|| registry.now()));
        let owned = Rc::new(Membership {
            registry: registry.clone(),
            key,
        });
        let entry = Rc::downgrade(&owned);
        let source = builder.attach(move |state, cx, _| {
            let Membership { registry, key } = &*owned;
            let Some(run) = registry.elapse(*key) else {
                return Ok(());
            };
            let outcome = handler(state, cx, Job::new(registry, run));
            if outcome.is_err() && on_error == OnError::Disable {
                cx.source().remove();
            }
            outcome
        })?;
        registry.start(key, source.handle())?;
        Ok(UnitSource { source, entry })
    }
}

fn prepared(unit: TimerUnit, registry: &Rc<Registry>) -> sdevent::Result<TimerUnit> {
    let refusal = Error::InvalidArgument("the timer is a template, and needs an instance");
    if unit.keeps_stamp() {
        watch::stamps(registry)?;
    }
    unit.runnable().or(Err(refusal))
}

/// A calendar or timer unit in a loop. Dropping it stops the unit.
#[derive(Debug)]
#[must_use = "dropping a unit's source stops it; keep it, or call `float`"]
pub struct UnitSource {
    source: Source<Defer>,
    entry: Weak<Membership>,
}

impl UnitSource {
    /// Hands the unit to the loop.
    pub fn float(self) {
        self.source.float();
    }

    /// What the unit is doing.
    pub fn state(&self) -> UnitState {
        self.entry().map_or(UnitState::Unloaded, |entry| {
            entry.registry.state_of(entry.key)
        })
    }

    /// When it elapses next, with any random delay and before its accuracy. There is no such time
    /// while its job runs.
    pub fn next_elapse(&self) -> Option<Timestamp> {
        let entry = self.entry()?;
        entry.registry.next_elapse(entry.key)
    }

    /// When it would elapse next if its job were not running.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let entry = self.entry()?;
        entry.registry.next_due(entry.key)
    }

    /// Begins a run that the unit has not asked for, unless its job is running.
    pub(crate) fn begin_extra_run(&self) -> Option<Job> {
        let Membership { registry, key } = &*self.entry()?;
        Some(Job::new(registry, registry.begin_extra_run(*key)?))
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
        let Membership { registry, key } = &*self.entry().ok_or(Error::Stale)?;
        registry.reload(*key, prepared(unit, registry)?)
    }

    fn entry(&self) -> Option<Rc<Membership>> {
        self.entry.upgrade().filter(|_| self.source.exists())
    }
}
