//! A calendar or timer unit as a kind of source.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;
use sdevent::kind::{Control, HasMethods, Kind};
use sdevent::{Builder, Error, Handle, Outcome, Priority, Source, SourceKind};

use super::entry::UnitState;
use super::job::Job;
use super::registry::Registry;
use super::watch;
use crate::schedule::Moment;
use crate::timer::TimerUnit;

/// A unit that is not in its loop yet.
pub type UnitBuilder<'a, S> = Builder<'a, S, Unit>;

/// A unit in a loop. Dropping it stops the unit. [`UnitHandle`] has the methods of its own.
pub type UnitSource = Source<Unit>;

/// The kind of source that a [`Scheduler`](crate::Scheduler) adds. Its event is a [`Job`].
///
/// What falls due while it is off, paused or rate limited makes one run when that ends.
pub struct Unit {
    registry: Rc<Registry>,
    /// The unit and the moment that it counts from, until it is added.
    new: Cell<Option<Box<(TimerUnit, Moment)>>>,
    /// Its place in the registry. A unit whose condition is not met has none.
    key: Cell<Option<usize>>,
}

impl Unit {
    pub(super) fn new(
        registry: &Rc<Registry>,
        unit: TimerUnit,
        start: Moment,
    ) -> sdevent::Result<Self> {
        Ok(Self {
            new: Some(Box::new((prepared(unit, registry)?, start))).into(),
            registry: registry.clone(),
            key: None.into(),
        })
    }
}

fn prepared(unit: TimerUnit, registry: &Rc<Registry>) -> sdevent::Result<TimerUnit> {
    if unit.keeps_stamp() {
        watch::stamps(registry)?;
    }
    unit.runnable().or(Err(Error::InvalidArgument(
        "the timer is a template, and needs an instance",
    )))
}

impl Kind for Unit {
    type Event<'a> = Job;
    const KIND: SourceKind = SourceKind::Other("unit");

    fn added(&self, source: &Control<Self>) -> sdevent::Result<()> {
        let Some((unit, start)) = self.new.take().map(|new| *new) else {
            return Ok(());
        };
        if let Err(unmet) = unit.conditions.test() {
            self.registry
                .warnings
                .warn(unit.name(), format_args!("not started: {unmet}"));
            return Ok(());
        }
        let key = self.registry.add(unit, start, source.as_any().clone());
        self.key.set(Some(key));
        self.registry.arm(key)
    }

    fn attached(&self, source: &Control<Self>) {
        match self.key.get() {
            Some(key) => self.registry.unload_if_spent(key),
            None => source.remove(),
        }
    }

    fn started(&self, source: &Control<Self>) -> sdevent::Result<()> {
        if self
            .key
            .get()
            .is_some_and(|key| self.registry.is_ready(key))
        {
            source.mark_ready();
        }
        Ok(())
    }

    fn changing_priority(&self, _: &Control<Self>, to: Priority) -> sdevent::Result<()> {
        let follow = |key| {
            self.registry
                .with_entry(key, |entry| entry.alarm.follow_priority(to))
        };
        self.key.get().and_then(follow).unwrap_or(Ok(()))
    }

    fn dispatch(&self, _: &Control<Self>, handler: impl FnOnce(Job) -> Outcome) -> Outcome {
        let run = self.key.get().and_then(|key| self.registry.elapse(key));
        run.map_or(Ok(()), |run| handler(Job::new(&self.registry, run)))
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        self.key.get().inspect(|&key| self.registry.remove(key));
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unit").finish_non_exhaustive()
    }
}

/// What the source of a [`Unit`], or a handle to it, can do besides what every source can. It
/// needs no import.
pub trait UnitHandle {
    /// What the unit is doing.
    fn state(&self) -> UnitState;

    /// When it elapses next, with any random delay and before its accuracy. There is no such time
    /// while its job runs.
    fn next_elapse(&self) -> Option<Timestamp>;

    /// Takes a new version of the unit, without a run for what has already had one.
    ///
    /// Unchanged triggers go on where they were. A new `OnCalendar=` or `OnActiveSec=` counts from
    /// now.
    ///
    /// # Errors
    ///
    /// [`Error::Stale`] if the unit is unloaded; otherwise those of
    /// [adding one](crate::Scheduler::unit).
    fn reload(&self, unit: TimerUnit) -> sdevent::Result<()>;
}

impl HasMethods for Unit {
    type Methods = dyn UnitHandle;

    fn methods(handle: &Handle<Self>) -> &Self::Methods {
        handle
    }
}

impl UnitHandle for Handle<Unit> {
    fn state(&self) -> UnitState {
        with_entry(self, |registry, key| registry.state_of(key)).unwrap_or(UnitState::Unloaded)
    }

    fn next_elapse(&self) -> Option<Timestamp> {
        with_entry(self, |registry, key| registry.next_elapse(key)).ok()?
    }

    fn reload(&self, unit: TimerUnit) -> sdevent::Result<()> {
        with_entry(self, |registry, key| {
            registry.reload(key, prepared(unit, registry)?)
        })?
    }
}

/// When the unit would elapse next if its job were not running.
pub(crate) fn next_due(source: &UnitSource) -> Option<Timestamp> {
    with_entry(source, |registry, key| registry.next_due(key)).ok()?
}

/// Begins a run that the unit has not asked for, unless its job is running.
pub(crate) fn begin_extra_run(source: &UnitSource) -> Option<Job> {
    with_entry(source, |registry, key| {
        Some(Job::new(registry, registry.begin_extra_run(key)?))
    })
    .ok()?
}

fn with_entry<T>(
    source: &Handle<Unit>,
    action: impl FnOnce(&Rc<Registry>, usize) -> T,
) -> sdevent::Result<T> {
    let outcome =
        source.with_kind(|unit, _| unit.key.get().map(|key| action(&unit.registry, key)))?;
    outcome.ok_or(Error::Stale)
}
