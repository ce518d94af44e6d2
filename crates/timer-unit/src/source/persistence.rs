//! When a unit with `Persistent=` reads and writes its stamp.
//!
//! Trouble with a stamp is a warning, and never stops the timer. In doubt, a run too many is better
//! than one too few.

use jiff::Timestamp;

use super::surroundings::Surroundings;
use crate::schedule::SMALL_STEP;
use crate::stamp::Stamp;
use crate::{TimerUnit, Trigger};

/// The name that `unit` keeps its stamp under, if it keeps one.
pub(super) fn stamp_name(unit: &TimerUnit) -> Option<String> {
    let has_calendar = || unit.triggers().iter().any(Trigger::is_calendar);
    (unit.settings.persistent && has_calendar()).then(|| unit.name().to_owned())
}

impl Surroundings {
    /// The time to catch up from, if there is one.
    pub(super) fn load_stamp(&self, name: &str, now: Timestamp) -> Option<Timestamp> {
        let stamp = self.stamp(name)?;
        let fault = match stamp.read() {
            // One that is a little ahead tells of a clock that has since been set back.
            Ok(Some(time)) if time.duration_since(now) <= SMALL_STEP => return Some(time),
            Ok(Some(time)) => format!("its time, {time}, is in the future"),
            Ok(None) => {
                // So that even the very first run is made up for if it is missed.
                self.save_stamp(name, now);
                return None;
            }
            Err(error) => error.to_string(),
        };
        let path = stamp.path().display();
        self.warn(name, format_args!("ignoring the stamp {path}: {fault}"));
        // Any time may have been missed. Unless that can be recorded, every start would catch up.
        let long_ago = Timestamp::UNIX_EPOCH;
        self.save_stamp(name, long_ago).then_some(long_ago)
    }

    /// Returns whether it could.
    pub(super) fn save_stamp(&self, name: &str, time: Timestamp) -> bool {
        self.stamp(name).is_some_and(|stamp| {
            let path = stamp.path().display();
            let warn = |error: &_| {
                self.warn(name, format_args!("cannot write the stamp {path}: {error}"));
            };
            stamp.write(time).inspect_err(warn).is_ok()
        })
    }

    fn stamp(&self, name: &str) -> Option<Stamp> {
        let stamp = self
            .state_dir
            .borrow()
            .as_ref()
            .map(|folder| Stamp::new(folder, name));
        if stamp.is_none() {
            self.warn(
                name,
                format_args!("no stamp is kept; set a state folder, or HOME"),
            );
        }
        stamp
    }
}
