//! A timer that has been read.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::settings::{DEFAULT_ACCURACY, Settings};
use super::trigger::Trigger;
use crate::calendar::Calendar;
use crate::condition::Conditions;
use crate::span::TimeSpan;
use crate::unit_file::diagnostic::{Diagnostic, LoadError, Place, Severity};

/// When to run a job: the `[Timer]` section of a unit.
///
/// ```
/// use sdevent_timer_unit::TimerUnit;
///
/// let unit = TimerUnit::parse("backup.timer", "[Timer]\nOnCalendar=daily\nPersistent=yes")?;
/// assert_eq!(unit.triggers()[0].to_string(), "OnCalendar=*-*-* 00:00:00");
/// assert!(unit.settings.persistent);
/// assert_eq!(unit.settings.unit, "backup.service");
/// # Ok::<(), sdevent_timer_unit::LoadError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TimerUnit {
    name: String,
    pub(super) triggers: Vec<Trigger>,
    /// Where each trigger was written.
    pub(super) places: Vec<Place>,
    pub(super) warnings: Vec<Diagnostic>,
    /// Where a template left out a value for want of an instance.
    pub(super) unfilled: Option<Place>,
    /// It has an `AccuracySec=` line.
    pub(crate) names_accuracy: bool,
    /// It `Requires=` its own service, which therefore starts when it does.
    pub(crate) starts_job: bool,
    pub(crate) conditions: Conditions,
    /// Everything but the triggers, for the program to read or override.
    pub settings: Settings,
}

impl TimerUnit {
    pub(super) fn without_triggers(name: String, job: String) -> Self {
        Self {
            name,
            triggers: Vec::with_capacity(1),
            places: Vec::with_capacity(1),
            warnings: Vec::new(),
            unfilled: None,
            names_accuracy: false,
            starts_job: false,
            conditions: Conditions::default(),
            settings: Settings::new(job),
        }
    }

    pub(super) fn add_trigger(&mut self, trigger: Trigger, place: Place) {
        self.triggers.push(trigger);
        self.places.push(place);
    }

    /// Whether neither its files nor the program have chosen an accuracy.
    pub(crate) fn has_default_accuracy(&self) -> bool {
        !self.names_accuracy && self.settings.accuracy == DEFAULT_ACCURACY
    }

    pub(crate) fn keeps_stamp(&self) -> bool {
        self.settings.persistent && self.triggers.iter().any(Trigger::is_calendar)
    }

    /// The unit, if it can be run.
    ///
    /// # Errors
    ///
    /// It is a template, `NAME@.timer`, that uses its instance (`%i`) in a trigger or in `Unit=`.
    pub fn runnable(self) -> Result<Self, LoadError> {
        let problem = self.missing_instance(Severity::Error);
        problem.map_or(Ok(self), |problem| Err(LoadError::new(vec![problem])))
    }

    fn missing_instance(&self, severity: Severity) -> Option<Diagnostic> {
        let place = self.unfilled.as_ref()?;
        let instance = self.name.replacen('@', "@INSTANCE", 1);
        let message = format!("this value needs the template's instance; name `{instance}`");
        Some(place.report(severity, message))
    }

    /// A unit with one calendar trigger, named after it.
    pub(crate) fn of_calendar(calendar: Calendar, accuracy: TimeSpan) -> Self {
        let mut unit = Self::without_triggers(calendar.to_string(), String::new());
        (unit.settings.accuracy, unit.settings.remain_after_elapse) = (accuracy, false);
        unit.add_trigger(
            Trigger::Calendar(calendar),
            Place::file(Path::new(&unit.name)),
        );
        unit
    }

    /// The unit's name, such as `backup.timer`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The calendar and monotonic triggers, in the order written.
    pub fn triggers(&self) -> &[Trigger] {
        &self.triggers
    }

    /// What was ignored while reading, such as unknown keys and ordering.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Reports the triggers that cannot fire after `now`, and settings without effect.
    pub fn check(&self, now: Timestamp, local: &TimeZone) -> Vec<Diagnostic> {
        if let Some(problem) = self.missing_instance(Severity::Warning) {
            return vec![problem];
        }
        let settings = &self.settings;
        let starts_itself = self.starts_job
            || settings.on_clock_change
            || settings.on_timezone_change
            || !self.triggers.iter().all(Trigger::follows_job);
        let mut found = Vec::new();
        for (trigger, place) in self.triggers.iter().zip(&self.places) {
            let (severity, reason) = match trigger {
                Trigger::Calendar(calendar) if calendar.next_after(now, local).is_none() => {
                    (Severity::Error, why_never(calendar, local))
                }
                _ if settings.randomized_delay == TimeSpan::INFINITY => {
                    (Severity::Error, "`RandomizedDelaySec=` has no end")
                }
                Trigger::Monotonic(_, TimeSpan::INFINITY) => (Severity::Error, "it waits for ever"),
                // Not an error, since another timer with the same `Unit=` may start the job.
                _ if !starts_itself => (
                    Severity::Warning,
                    "it counts from a run, and nothing here starts the first; add `OnActiveSec=0`",
                ),
                _ => continue,
            };
            found.push(place.report(severity, format!("`{trigger}` can never fire: {reason}")));
        }

        let has_calendar = self.triggers.iter().any(Trigger::is_calendar);
        if let (false, Some(place)) = (has_calendar, self.places.first()) {
            found.extend(settings.needing_a_calendar().map(|key| {
                let message = format!("`{key}=` has no effect without `OnCalendar=`");
                place.whole_file().report(Severity::Warning, message)
            }));
        }
        found
    }
}

fn why_never(calendar: &Calendar, local: &TimeZone) -> &'static str {
    match calendar.next_after(Timestamp::MIN, local) {
        Some(_) => "its last time is in the past",
        None => "no such date exists",
    }
}
