//! Adds units to a loop.

use std::path::PathBuf;
use std::rc::Rc;

use jiff::tz::TimeZone;
use sdevent::{Accuracy, EventLoop, LoopHandle};

use super::kind::{Unit, UnitBuilder};
use super::registry::Registry;
use super::watch;
use crate::calendar::Calendar;
use crate::schedule::Moment;
use crate::span::TimeSpan;
use crate::timer::TimerUnit;
use crate::warnings::{self, Warnings};
use crate::zone::{ZoneError, local_zone};

/// Why a [`Scheduler`] could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SchedulerError {
    /// The local zone is unknown.
    #[error(transparent)]
    Zone(#[from] ZoneError),
    /// The loop refused a source.
    #[error(transparent)]
    Loop(#[from] sdevent::Error),
}

/// Adds calendars and timer units to a loop, and watches the clock and the zone for all of them.
///
/// Its units keep running after it is dropped.
///
/// ```no_run
/// use std::process::Command;
/// use sdevent::{EventLoop, Exit, Outcome};
/// use sdevent_timer_unit::{Scheduler, TimerUnit};
///
/// fn main() -> Outcome<Exit> {
///     let ev = EventLoop::new()?;
///     let unit = TimerUnit::load("/etc/mydaemon/backup.timer")?;
///     let _backup = Scheduler::new(&ev)?.unit(unit).attach(|_, ev, job| {
///         // The unit does not elapse again until its job is dropped.
///         ev.spawn(&mut Command::new("backup")).once(move |_, _, _| Ok(drop(job)))?;
///         Ok(())
///     })?;
///     Ok(ev.run(&mut ())?)
/// }
/// ```
pub struct Scheduler<S = ()> {
    ev: LoopHandle<S>,
    registry: Rc<Registry>,
}

impl<S: 'static> Scheduler<S> {
    /// A scheduler that follows the [local zone](local_zone). `OnStartupSec=` counts from now.
    ///
    /// # Errors
    ///
    /// `TZ` names no zone, or the loop cannot watch the clock.
    pub fn new(ev: &EventLoop<S>) -> Result<Self, SchedulerError> {
        let scheduler = Self::with_zone(ev, local_zone()?)?;
        watch::local_zone(&scheduler.registry);
        Ok(scheduler)
    }

    /// A scheduler that takes `zone` for the local one.
    ///
    /// # Errors
    ///
    /// The loop cannot watch the clock.
    pub fn with_zone(ev: &EventLoop<S>, zone: TimeZone) -> sdevent::Result<Self> {
        let registry = Rc::new(Registry::new(ev.stateless(), zone));
        watch::clock(&registry)?;
        let ev = ev.handle();
        Ok(Self { ev, registry })
    }

    /// A source that runs at each time of `calendar`, and removes itself after the last.
    ///
    /// Times missed during a suspend, a step of the clock or a long [`Job`](crate::Job) make one run.
    pub fn calendar(&self, calendar: Calendar, accuracy: Accuracy) -> UnitBuilder<'_, S> {
        let accuracy = TimeSpan::from_micros(accuracy.as_micros());
        self.unit(TimerUnit::of_calendar(calendar, accuracy))
    }

    /// A source that runs each time `unit` elapses.
    ///
    /// If a `Condition…=` or `Assert…=` is not met, that is a warning and the unit is unloaded.
    ///
    /// # Errors
    ///
    /// From `attach`: the unit is not [runnable](TimerUnit::runnable), or the loop has finished or
    /// has no descriptor left for a clock.
    pub fn unit(&self, unit: TimerUnit) -> UnitBuilder<'_, S> {
        self.unit_from(unit, self.now())
    }

    /// Units that count from the same `start` also fall due together.
    pub(crate) fn unit_from(&self, unit: TimerUnit, start: Moment) -> UnitBuilder<'_, S> {
        let name = unit.name().to_owned();
        self.ev
            .try_add(Unit::new(&self.registry, unit, start))
            .description(name)
    }

    /// The zone of calendars that name none.
    pub fn zone(&self) -> TimeZone {
        self.registry.zone.borrow().clone()
    }

    /// Changes the zone, as if the machine's had changed.
    pub fn set_zone(&self, zone: TimeZone) {
        self.registry.set_zone(zone);
    }

    /// Sets the folder for the stamps of units with `Persistent=`. Do so before adding them.
    ///
    /// The default is `sdevent-timer` in `$XDG_STATE_HOME`, or in `~/.local/state`.
    pub fn set_state_dir(&self, folder: impl Into<PathBuf>) {
        self.registry.state.path.replace(Some(folder.into()));
    }

    /// Replaces what hears of trouble that units work around, such as a damaged stamp.
    /// The default writes one line to stderr.
    pub fn set_warning_hook(&self, hook: impl Fn(&str) + 'static) {
        self.warnings()
            .set_hook(move |subject, message| hook(&warnings::line(subject, message)));
    }

    pub(crate) fn warnings(&self) -> &Warnings {
        &self.registry.warnings
    }

    pub(crate) fn now(&self) -> Moment {
        self.registry.now()
    }
}

impl<S> std::fmt::Debug for Scheduler<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}
