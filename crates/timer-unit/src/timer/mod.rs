//! `.timer` units, as in `systemd.timer(5)`.
//!
//! `files` finds a unit's files, `syntax` splits each into lines, `reader` applies the lines, and
//! `settings` knows each key.

mod diagnostic;
mod files;
mod name;
mod reader;
mod settings;
mod syntax;
mod trigger;

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::diagnostic::Place;
pub use self::diagnostic::{Diagnostic, LoadError, Severity};
use self::reader::Reader;
pub use self::settings::Settings;
pub use self::trigger::{Origin, Trigger};
use crate::{Calendar, TimeSpan};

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
#[derive(Debug, Clone)]
pub struct TimerUnit {
    name: String,
    triggers: Vec<Trigger>,
    /// Where each trigger was written.
    places: Vec<Place>,
    warnings: Vec<Diagnostic>,
    /// Where a template left out a value for want of an instance.
    unfilled: Option<Place>,
    /// Everything but the triggers, for the program to read or override.
    pub settings: Settings,
}

impl TimerUnit {
    /// Reads the unit at `path` and the drop-ins beside it.
    ///
    /// If `NAME@INSTANCE.timer` does not exist, its template `NAME@.timer` is read. The template
    /// itself loads too, but may not be [runnable](Self::runnable).
    ///
    /// # Errors
    ///
    /// A file cannot be read or is over 1 MiB, a value is bad, or there is no trigger.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        files::load(path.as_ref())
    }

    /// Reads a unit called `name`, such as `backup.timer`, from `text`.
    ///
    /// # Errors
    ///
    /// The text is over 1 MiB, a value is bad, or there is no trigger.
    pub fn parse(name: &str, text: &str) -> Result<Self, LoadError> {
        let path = Path::new(name);
        let mut reader = Reader::new(path)?;
        reader.read(path, text.as_bytes());
        reader.finish()
    }

    /// The unit, if it can be run.
    ///
    /// # Errors
    ///
    /// It is a template, `NAME@.timer`, that uses its instance (`%i`) in a trigger or in `Unit=`.
    pub fn runnable(self) -> Result<Self, LoadError> {
        let problem = self.missing_instance(Severity::Error);
        problem.map_or(Ok(self), |problem| Err(LoadError(vec![problem])))
    }

    fn missing_instance(&self, severity: Severity) -> Option<Diagnostic> {
        let place = self.unfilled.as_ref()?;
        let instance = self.name.replacen('@', "@INSTANCE", 1);
        let message = format!("this value needs the template's instance; name `{instance}`");
        Some(place.report(severity, message))
    }

    /// A unit with one calendar trigger, named after it.
    pub(crate) fn of_calendar(calendar: Calendar, accuracy: TimeSpan) -> Self {
        let (name, mut settings) = (calendar.to_string(), Settings::new(String::new()));
        (settings.accuracy, settings.remain_after_elapse) = (accuracy, false);
        Self {
            places: vec![Place::file(Path::new(&name))],
            name,
            triggers: vec![Trigger::Calendar(calendar)],
            warnings: Vec::new(),
            unfilled: None,
            settings,
        }
    }

    /// The unit's name, such as `backup.timer`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The calendar and monotonic triggers, in the order written.
    pub fn triggers(&self) -> &[Trigger] {
        &self.triggers
    }

    /// What was ignored while reading, such as unknown keys.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Reports the triggers that cannot fire after `now`, and settings without effect.
    pub fn check(&self, now: Timestamp, local: &TimeZone) -> Vec<Diagnostic> {
        if let Some(problem) = self.missing_instance(Severity::Warning) {
            return vec![problem];
        }
        let settings = &self.settings;
        let starts_itself = settings.on_clock_change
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
